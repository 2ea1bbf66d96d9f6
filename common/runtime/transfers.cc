#include "common/runtime/transfers.h"

#include <cstring>

namespace litegpu {

Transfers::Transfers(const Graph& graph, const PlanArena& arena, Commands& commands)
    : checks_(graph.checks) {
  const auto exact = [&](ValueId value) {
    Range range = arena.RangeOf(value);
    range.bytes = graph.values[value].bytes();
    return range;
  };
  std::vector<std::optional<size_t>> input_of(graph.values.size());
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const ValueId value = graph.inputs[i];
    input_of[value] = i;
    if (arena.RangeOf(value).buffer == nullptr || graph.values[value].resident) continue;
    commands.inputs.push_back(exact(value));
    uploads_.push_back({i, commands.inputs.back().bytes});
  }
  for (const ValueId value : graph.Results()) {
    const bool resident = graph.values[value].resident.has_value();
    const bool checked = results_.size() >= graph.outputs.size();
    Result& result =
        results_.emplace_back(Result{graph.values[value], std::nullopt, input_of[value]});
    if (resident ? checked || result.value.mirrored : arena.IsWritten(value)) {
      result.download = commands.outputs.size();
      commands.outputs.push_back(exact(value));
    }
  }
}

void Transfers::CopyIn(std::span<const std::byte* const> inputs, Recording& recording) const {
  for (size_t slot = 0; slot < uploads_.size(); ++slot)
    std::memcpy(recording.Input(slot), inputs[uploads_[slot].input], uploads_[slot].bytes);
}

absl::Status Transfers::CheckAndCopyOut(std::span<const std::byte* const> inputs,
                                        Recording& recording,
                                        std::span<std::byte* const> outputs) const {
  const auto data_of = [&](const Result& result) -> const std::byte* {
    if (result.value.constant != nullptr) return result.value.constant->data();
    if (result.download) return recording.Output(*result.download);
    return result.input ? inputs[*result.input] : nullptr;
  };
  for (size_t i = 0; i < checks_.size(); ++i) {
    const Result& checked = results_[outputs.size() + i];
    RETURN_IF_ERROR(RunCheck(checks_[i], checked.value, data_of(checked)));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::byte* data = data_of(results_[i]);
    const Value& value = results_[i].value;
    if (data != nullptr && value.count > 0 && (!value.resident || value.mirrored))
      std::memmove(outputs[i], data, value.bytes());
  }
  return absl::OkStatus();
}

}  // namespace litegpu
