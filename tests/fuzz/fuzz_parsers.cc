// A libFuzzer target for each parser; LITEGPU_FUZZ names the one to run.
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "common/options/options.h"
#include "common/runtime/program_cache.h"
#include "common/tuning/results.h"
#include "delegate/model/densify.h"
#include "delegate/model/flex_options.h"
#include "delegate/model/option_fields.h"
#include "delegate/ops/table.h"
#include "fuzzer/FuzzedDataProvider.h"

namespace litegpu {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

void FuzzOptions(FuzzedDataProvider& data) {
  std::vector<std::pair<std::string, std::string>> list;
  for (absl::string_view line : absl::StrSplit(data.ConsumeRemainingBytesAsString(), '\n'))
    list.push_back(absl::StrSplit(line, absl::MaxSplits('=', 1)));
  ParseOptions(list).IgnoreError();
}

void FuzzCustomOptions(FuzzedDataProvider& data) {
  const OpSpec& op = Ops()[data.ConsumeIntegralInRange<size_t>(0, Ops().size() - 1)];
  const std::vector<uint8_t> bytes = data.ConsumeRemainingBytes<uint8_t>();
  Node node;
  const OptionFields fields = op.lower.NewOptions(node);
  if (op.op.custom()) ReadFields(fields, std::as_bytes(std::span(bytes))).IgnoreError();
  if (const auto attributes = ReadFlexOptions(std::as_bytes(std::span(bytes))); attributes.ok())
    SetFields(fields, *attributes, OtherNames::kIgnore).IgnoreError();
}

void FuzzNodeDef(FuzzedDataProvider& data) {
  ReadNodeDef(data.ConsumeRemainingBytesAsString()).IgnoreError();
}

void FuzzSparse(FuzzedDataProvider& data) {
  const auto list = [&](int most_count, int most) {
    std::vector<int> values(data.ConsumeIntegralInRange(0, most_count));
    for (int& value : values) value = data.ConsumeIntegralInRange(-1, most);
    return values;
  };
  const std::vector<int> shape = list(4, 12);
  Sparsity sparsity = {list(6, 6), list(2, 4), {}};
  for (const int size : list(6, 12))
    sparsity.levels.push_back({data.ConsumeBool(), size, list(20, 30), list(30, 12)});
  const std::vector<uint8_t> bytes = data.ConsumeRemainingBytes<uint8_t>();
  Densify({.type = DataType::kFloat16,
           .shape = Shape(shape.begin(), shape.end()),
           .constant = std::make_shared<Constant>(std::as_bytes(std::span(bytes))),
           .sparsity = sparsity})
      .IgnoreError();
}

void FuzzCacheEntry(FuzzedDataProvider& data) {
  const std::string entry = data.ConsumeRemainingBytesAsString();
  const std::optional<std::string> program = ProgramCache::Decode({1, 2}, entry);
  Require(!program || ProgramCache::Encode({1, 2}, *program) == entry);
  Require(entry.empty() ||
          ProgramCache::Decode({1, 2}, ProgramCache::Encode({1, 2}, entry)) == entry);
}

void FuzzTuningFile(FuzzedDataProvider& data) {
  const absl::StatusOr<TuningResults> results =
      TuningResults::Parse(data.ConsumeRemainingBytesAsString());
  if (!results.ok()) return;
  results->Suggest({"vulkan", "cpu_lanes"}, {"map", {1, 2, 3}});
  Require(TuningResults::Parse(results->ToJson())->ToJson() == results->ToJson());
}

}  // namespace

}  // namespace litegpu

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const auto kParser =
      std::map<std::string, void (*)(FuzzedDataProvider&)>{
          {"options", litegpu::FuzzOptions},        {"custom_options", litegpu::FuzzCustomOptions},
          {"node_def", litegpu::FuzzNodeDef},       {"sparse", litegpu::FuzzSparse},
          {"cache_entry", litegpu::FuzzCacheEntry}, {"tuning_file", litegpu::FuzzTuningFile}}
          .at(std::getenv("LITEGPU_FUZZ"));
  FuzzedDataProvider data(bytes, size);
  kParser(data);
  return 0;
}
