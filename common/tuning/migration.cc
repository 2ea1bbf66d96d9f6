#include "common/tuning/migration.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace litegpu {

namespace {

std::optional<int> Take(NamedValues& parameters, const char* name) {
  const auto node = parameters.extract(name);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

// On a GPU, threads along x now always take columns, and the source is read as widely as it can be.
void MigrateGpuProduct(NamedValues& parameters) {
  constexpr int kMostAcross = 32;
  Take(parameters, "source_width");
  if (Take(parameters, "rows_first") != 1) return;
  std::swap(parameters["group_x"], parameters["group_y"]);
  parameters["group_x"] = std::min(parameters["group_x"], kMostAcross);
}

}  // namespace

// In format 1, CPU drivers shared the GPUs' variants.
void MigrateFromFormat1(const DeviceKey& device, TuningResult& result) {
  const bool vectors = absl::StartsWith(device.device_class, "cpu_vector");
  const bool lanes = device.device_class == "cpu_lanes";
  NamedValues& parameters = result.parameters;
  if (result.variant == "gemm_register") {
    if (vectors || lanes) {
      result.variant = vectors ? "cpu_gemm" : "lanes_gemm";
    } else {
      MigrateGpuProduct(parameters);
    }
  } else if (result.variant == "depthwise" && (vectors || lanes)) {
    result.variant = "cpu_depthwise";
  } else if (result.variant == "attention" && vectors && parameters["lanes"] == 1) {
    result.variant = "cpu_attention";
    Take(parameters, "lanes");
  } else if (result.variant == "gemm_matrix_unit") {
    if (const auto count = Take(parameters, "subgroup_count")) parameters["subgroup_rows"] = *count;
  }
}

void MigrateFromFormat2(TuningResult& result) {
  const auto rename = [&](const char* from, const char* to) {
    if (const auto value = Take(result.parameters, from)) result.parameters[to] = *value;
  };
  rename("bake", "specialize");
  rename("block_depth", "block_k");
  if (absl::StrContains(result.variant, "gemm")) rename("splits", "split_k");
}

Problem Migrated(Problem problem) {
  std::vector<absl::string_view> words = absl::StrSplit(problem.kind, ", ");
  if (words.front() != "normed products" && words.front() != "normed gate") return problem;
  words.front() = "normed products";
  const auto are_weights = [](absl::string_view a, absl::string_view b) {
    return absl::EndsWith(a, " constant") && absl::EndsWith(b, " constant");
  };
  words.erase(std::ranges::unique(words, are_weights).begin(), words.end());
  problem.kind = absl::StrJoin(words, ", ");
  return problem;
}

}  // namespace litegpu
