#include "common/tuning/results.h"

#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/embedded.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/kernels/catalog.h"
#include "common/tuning/migration.h"
#include "nlohmann/json.hpp"

namespace litegpu {
namespace {

using Json = nlohmann::json;

constexpr int64_t kMostFileBytes = int64_t{64} << 20;
// A problem whose sizes differ by more is better served by the defaults.
constexpr double kMostDistance = 2;

// 0 for the same device and driver, up to 3 for only the same class.
std::optional<int> Remoteness(const DeviceKey& a, const DeviceKey& b) {
  // Which class a GPU is put in may change; what was measured on it still holds.
  const auto is_gpu = [](const DeviceKey& key) {
    return !absl::StartsWith(key.device_class, "cpu");
  };
  const bool same_gpu = is_gpu(a) && is_gpu(b) && a.vendor == b.vendor && a.name == b.name;
  if (a.backend != b.backend || (a.device_class != b.device_class && !same_gpu))
    return std::nullopt;
  if (a.vendor != b.vendor) return 3;
  if (a.name != b.name) return 2;
  return a.driver == b.driver ? 0 : 1;
}

// The library would walk a deeply nested value by recursion.
bool IsShallow(int depth, Json::parse_event_t, Json&) {
  constexpr int kDeepest = 16;
  return depth <= kDeepest;
}

const Json::array_t& ListAt(const Json& object, const char* key) {
  return object.at(key).get_ref<const Json::array_t&>();
}

template <typename Integer>
absl::StatusOr<Integer> WholeNumber(const Json& number) {
  if (!number.is_number_integer() || !std::in_range<Integer>(number.get<int64_t>()))
    return Invalid("a size or parameter is not a whole number");
  return number.get<Integer>();
}

absl::Status ReadDevice(const Json& device, int format, TuningResults& results) {
  DeviceKey key = {device.at("backend"), device.at("class"), 0, device.at("name"),
                   device.at("driver")};
  ASSIGN_OR_RETURN(key.vendor, WholeNumber<int64_t>(device.at("vendor")));
  std::vector<std::pair<Problem, TuningResult>> current;
  std::vector<std::pair<Problem, TuningResult>> renamed;
  for (const Json& entry : ListAt(device, "results")) {
    Problem problem = {entry.at("problem"), {}};
    for (const Json& size : ListAt(entry, "sizes")) {
      ASSIGN_OR_RETURN(problem.sizes.emplace_back(), WholeNumber<int64_t>(size));
    }
    TuningResult result = {entry.at("variant"), {}, entry.at("microseconds"), entry.at("finished")};
    for (const auto& [name, value] : entry.at("parameters").get_ref<const Json::object_t&>()) {
      ASSIGN_OR_RETURN(result.parameters[name], WholeNumber<int>(value));
    }
    if (format == 1) MigrateFromFormat1(key, result);
    if (format <= 2) MigrateFromFormat2(result);
    (Migrated(problem).kind == problem.kind ? current : renamed).emplace_back(problem, result);
  }
  for (auto& [problem, result] : current) results.Set(key, problem, std::move(result));
  // One whose new name is taken keeps its old one, so that none is lost.
  for (auto& [problem, result] : renamed) {
    const bool is_free = results.Find(key, Migrated(problem)) == nullptr;
    results.Set(key, is_free ? Migrated(problem) : problem, std::move(result));
  }
  return absl::OkStatus();
}

std::string Line(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

DeviceKey DeviceKey::Of(const DeviceInfo& info) {
  // A CPU's best tiles depend on its vectors.
  const std::string lanes =
      info.device_class == DeviceClass::kCpuVector ? absl::StrCat(info.traits.vector_width) : "";
  return {std::string(Name(info.api)), absl::StrCat(Name(info.device_class), lanes), info.vendor_id,
          info.name, info.driver};
}

std::optional<Choice> TuningResult::AsChoice() const {
  const Variant* found = FindVariant(variant);
  if (found == nullptr) return std::nullopt;
  const absl::StatusOr<Choice> choice = Choice{found, found->plain}.With(parameters);
  return choice.ok() ? std::optional(*choice) : std::nullopt;
}

absl::StatusOr<TuningResults> TuningResults::Parse(absl::string_view text) {
  try {
    const Json file = Json::parse(text, IsShallow);
    const Json& format = file.at("format");
    if (format != 1 && format != 2 && format != kFormat)
      return Invalid("it has format ", format.dump(), ", and this litegpu reads formats 1 to ",
                     kFormat);
    TuningResults results;
    for (const Json& device : ListAt(file, "devices"))
      RETURN_IF_ERROR(ReadDevice(device, format.get<int>(), results));
    return results;
  } catch (const Json::exception& error) {
    return Invalid("it is damaged: ", absl::CHexEscape(error.what()));
  }
}

const TuningResults& TuningResults::Shipped() {
  static const TuningResults& shipped = *[] {
    auto* all = new TuningResults();
    for (const EmbeddedFile& file : EmbeddedFiles()) {
      if (absl::StartsWith(file.path, "data/tuning/"))
        all->Merge(Parse(file.text).value_or(TuningResults()));
    }
    return all;
  }();
  return shipped;
}

// One result to a line, so that files are easy to read and to compare.
std::string TuningResults::ToJson() const {
  std::vector<std::string> devices;
  for (const auto& [device, results] : devices_) {
    std::vector<std::string> lines;
    for (const auto& [problem, result] : results) {
      lines.push_back(Line({{"problem", problem.kind},
                            {"sizes", problem.sizes},
                            {"variant", result.variant},
                            {"parameters", result.parameters},
                            {"microseconds", result.microseconds},
                            {"finished", result.finished}}));
    }
    std::string head = Line({{"backend", device.backend},
                             {"class", device.device_class},
                             {"vendor", device.vendor},
                             {"name", device.name},
                             {"driver", device.driver}});
    head.pop_back();
    devices.push_back(
        absl::StrCat("\n ", head, ",\"results\":[\n  ", absl::StrJoin(lines, ",\n  "), "\n ]}"));
  }
  return absl::StrCat("{\"format\":", kFormat, ",\"devices\":[", absl::StrJoin(devices, ","),
                      "\n]}\n");
}

const TuningResult* TuningResults::Find(const DeviceKey& device, const Problem& problem) const {
  const auto results = devices_.find(device);
  if (results == devices_.end()) return nullptr;
  const auto result = results->second.find(problem);
  return result != results->second.end() ? &result->second : nullptr;
}

std::optional<Choice> TuningResults::Suggest(const DeviceKey& device,
                                             const Problem& problem) const {
  std::optional<Choice> best;
  std::pair<int, double> best_rank;
  for (const auto& [other, results] : devices_) {
    const std::optional<int> remoteness = Remoteness(device, other);
    if (!remoteness) continue;
    for (auto entry = results.lower_bound({problem.kind, {}});
         entry != results.end() && entry->first.kind == problem.kind; ++entry) {
      const std::pair rank(*remoteness, problem.DistanceTo(entry->first));
      if (rank.second > kMostDistance || (best && rank >= best_rank)) continue;
      if (std::optional<Choice> choice = entry->second.AsChoice()) {
        best = std::move(choice);
        best_rank = rank;
      }
    }
  }
  return best;
}

bool TuningResults::Knows(const DeviceKey& device) const {
  return std::ranges::any_of(
      devices_, [&](const auto& entry) { return Remoteness(device, entry.first).value_or(2) < 2; });
}

void TuningResults::Set(const DeviceKey& device, const Problem& problem, TuningResult result) {
  devices_[device][problem] = std::move(result);
}

void TuningResults::Merge(const TuningResults& other) {
  const auto merit = [](const TuningResult& result) {
    return std::tuple(result.AsChoice().has_value(), result.finished, -result.microseconds);
  };
  for (const auto& [device, results] : other.devices_) {
    for (const auto& [problem, result] : results) {
      const TuningResult* held = Find(device, problem);
      if (held == nullptr || merit(result) > merit(*held)) Set(device, problem, result);
    }
  }
}

size_t TuningResults::size() const {
  size_t count = 0;
  for (const auto& [device, results] : devices_) count += results.size();
  return count;
}

TuningResults::Fit TuningResults::FitFor(const DeviceKey& device) const {
  Fit fit;
  for (const auto& [other, results] : devices_) {
    const std::optional<int> remoteness = Remoteness(device, other);
    for (const auto& [problem, result] : results) {
      if (remoteness && result.AsChoice()) ++(other == device ? fit.exact : fit.similar);
    }
  }
  return fit;
}

absl::Status TuningResults::CheckBackends() const {
  for (const auto& [device, results] : devices_) {
    if (device.backend != Name(Api::kVulkan) && device.backend != Name(Api::kOpenCl)) {
      return Invalid("it has the unknown backend '", absl::CHexEscape(device.backend),
                     "'; valid: vulkan, opencl");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TuningResults> LoadResults(const std::filesystem::path& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMostFileBytes);
  if (absl::IsNotFound(text.status())) return TuningResults();
  RETURN_IF_ERROR(text.status());
  absl::StatusOr<TuningResults> results = TuningResults::Parse(*text);
  RETURN_IF_ERROR(WithContext(
      absl::StrCat("the tuning file '", absl::Utf8SafeCEscape(path.string()), "' is not used"),
      results.status()));
  return results;
}

absl::Status UpdateResults(const std::filesystem::path& path,
                           absl::FunctionRef<void(TuningResults&)> change) {
  return WithFolderLocked(path.parent_path(), [&]() -> absl::Status {
    ASSIGN_OR_RETURN(TuningResults results, LoadResults(path));
    change(results);
    return WriteFileAtomically(path, results.ToJson());
  });
}

}  // namespace litegpu
