#include "common/options/options.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/os/os.h"

namespace litegpu {

namespace {

template <typename T>
absl::Status Choose(absl::string_view key, absl::string_view value,
                    const std::vector<std::pair<absl::string_view, T>>& choices, T& chosen) {
  std::vector<absl::string_view> names;
  for (const auto& [name, meaning] : choices) {
    if (absl::EqualsIgnoreCase(name, value)) {
      chosen = meaning;
      return absl::OkStatus();
    }
    names.push_back(name);
  }
  return Invalid("option ", key, " has the unknown value '", absl::CHexEscape(value),
                 "'; valid: ", absl::StrJoin(names, ", "));
}

absl::Status ChooseTruth(absl::string_view key, absl::string_view value, bool& chosen) {
  return Choose<bool>(key, value, {{"false", false}, {"true", true}, {"0", false}, {"1", true}},
                      chosen);
}

absl::Status ChooseProfile(absl::string_view key, absl::string_view value,
                           absl::string_view word_for_none, const Profile*& chosen) {
  std::vector<std::pair<absl::string_view, const Profile*>> choices = {{word_for_none, nullptr}};
  for (const char* name : {"desktop", "mobile"}) choices.emplace_back(name, FindProfile(name));
  for (const Profile& profile : Profiles()) choices.emplace_back(profile.name, &profile);
  return Choose(key, value, choices, chosen);
}

absl::Status ChooseFeatures(absl::string_view key, absl::string_view value,
                            std::vector<Feature>& chosen) {
  std::vector<std::pair<absl::string_view, std::optional<Feature>>> choices = {
      {"none", std::nullopt}};
  for (size_t i = 0; i < kFeatureNames.size(); ++i)
    choices.emplace_back(kFeatureNames[i], static_cast<Feature>(i));
  chosen.clear();
  for (const absl::string_view word : absl::StrSplit(value, ',')) {
    std::optional<Feature> feature;
    RETURN_IF_ERROR(Choose(key, absl::StripAsciiWhitespace(word), choices, feature));
    if (feature) chosen.push_back(*feature);
  }
  return absl::OkStatus();
}

std::filesystem::path DefaultCacheDir() {
  const std::filesystem::path cache = os::CacheFolder();
  return cache.empty() ? cache : cache / "litegpu";
}

std::filesystem::path CacheDir(absl::string_view value) {
  if (absl::EqualsIgnoreCase(value, "none")) return {};
  if (const std::filesystem::path path = std::string(value);
      !path.empty() && *path.begin() == "~") {
    const std::filesystem::path home = os::HomeFolder();
    return home.empty() ? home
                        : std::filesystem::path(absl::StrCat(home.string(), value.substr(1)));
  }
  // The process may change its folder later.
  std::error_code ignored;
  return std::filesystem::absolute(std::string(value), ignored);
}

absl::Status SetOption(const std::string& key, absl::string_view value, Options& options) {
  if (key == "backend")
    return Choose<std::optional<Api>>(
        key, value, {{"auto", std::nullopt}, {"vulkan", Api::kVulkan}, {"opencl", Api::kOpenCl}},
        options.backend);
  if (key == "precision")
    return Choose<bool>(key, value, {{"fp32", false}, {"fp16", true}}, options.fp16);
  if (key == "fallback")
    return Choose<bool>(key, value, {{"cpu", true}, {"error", false}}, options.fall_back);
  if (key == "placement")
    return Choose<bool>(key, value, {{"profitable", false}, {"all", true}}, options.place_all);
  if (key == "sizes")
    return Choose<bool>(key, value, {{"auto", false}, {"fixed", true}}, options.fixed_sizes);
  if (key == "prepare") return ChooseTruth(key, value, options.prepare);
  if (key == "tuning") {
    using enum TuningOptions::Mode;
    return Choose<TuningOptions::Mode>(
        key, value, {{"stored", kStored}, {"search", kSearch}, {"off", kOff}}, options.tuning.mode);
  }
  if (key == "defaults") {
    RETURN_IF_ERROR(ChooseProfile(key, value, "auto", options.imitated));
    if (options.imitated != nullptr) options.defaults = options.imitated->vulkan.device_class;
    return absl::OkStatus();
  }
  if (key == "target") return ChooseProfile(key, value, "none", options.target);
  if (key == "disable") return ChooseFeatures(key, value, options.disabled);
  if (key == "auto_cast") return ChooseTruth(key, value, options.auto_cast);
  if (key == "progress") return ChooseTruth(key, value, options.progress);
  if (key == "log") {
    return Choose<LogLevel>(key, value,
                            {{"warning", LogLevel::kWarning},
                             {"error", LogLevel::kError},
                             {"info", LogLevel::kInfo},
                             {"debug", LogLevel::kDebug}},
                            options.log);
  }
  if (key == "device") {
    if (value.empty())
      return Invalid("option device is empty; valid: gpu, any, an index, part of a name");
    options.device = absl::AsciiStrToLower(value);
  } else if (key == "tuning_seconds") {
    if (!absl::SimpleAtod(value, &options.tuning.seconds) || !(options.tuning.seconds > 0))
      return Invalid("option tuning_seconds is '", absl::CHexEscape(value),
                     "'; valid: a positive number");
  } else if (key == "cache_dir") {
    if (value.empty()) return Invalid("option cache_dir is empty; valid: a path, none");
    options.cache_dir = CacheDir(value);
  } else {
    return Invalid(
        "unknown option '", absl::CHexEscape(key),
        "'; valid: backend, device, precision, fallback, placement, sizes, tuning, "
        "tuning_seconds, defaults, target, disable, auto_cast, cache_dir, prepare, log, progress");
  }
  return absl::OkStatus();
}

absl::Status SetOptions(OptionList list, Options& options) {
  for (const auto& [key, value] : list) {
    RETURN_IF_ERROR(SetOption(
        absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripAsciiWhitespace(key)), {{"-", "_"}}),
        absl::StripAsciiWhitespace(value), options));
  }
  return absl::OkStatus();
}

// `text` has words of the form key=value, in which quotes protect spaces.
absl::Status SetOptionsFromText(absl::string_view text, Options& options) {
  std::vector<std::string> words(1);
  std::optional<char> quote;
  for (const char letter : text) {
    if (letter == quote) {
      quote.reset();
    } else if (!quote && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (!quote && absl::ascii_isspace(letter)) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  if (quote) return Invalid("a quote is not closed");
  std::vector<std::pair<std::string, std::string>> list;
  for (const std::string& word : words) {
    if (word.empty()) continue;
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      return Invalid("'", absl::CHexEscape(word), "' is not of the form key=value");
    list.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return SetOptions(list, options);
}

}  // namespace

absl::StatusOr<Options> ParseOptions(OptionList list) {
  Options options;
  options.cache_dir = DefaultCacheDir();
  if (const std::optional<std::string> text = os::Variable("LITEGPU_OPTIONS"))
    RETURN_IF_ERROR(WithContext("LITEGPU_OPTIONS", SetOptionsFromText(*text, options)));
  RETURN_IF_ERROR(SetOptions(list, options));
  if (options.prepare && options.cache_dir.empty())
    return Invalid("option prepare needs a cache_dir");
  if (!options.cache_dir.empty()) options.tuning.file = options.cache_dir / "tuning.json";
  return options;
}

}  // namespace litegpu
