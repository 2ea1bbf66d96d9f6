#include "common/partition/size_samples.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"

namespace litegpu {

namespace {

const PlanKey::Input* FindInput(const PlanKey::Inputs& inputs, int tensor) {
  const auto found = std::ranges::find(inputs, tensor, &PlanKey::Input::tensor);
  return found != inputs.end() ? &*found : nullptr;
}

// The second size with `factor` times the elements, along the axes on which the first differs.
// Odd sizes show which alignments are chance.
std::optional<PlanKey::Inputs> Scaled(const SizeSamples& samples, double factor, bool odd) {
  constexpr double kLeast = 2;
  PlanKey::Inputs scaled = samples.second;
  for (PlanKey::Input& input : scaled) {
    const PlanKey::Input* before = FindInput(samples.first, input.tensor);
    if (before == nullptr || before->shape.size() != input.shape.size() || !input.value.empty())
      continue;
    std::vector<int64_t*> varying;
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] != before->shape[axis]) varying.push_back(&input.shape[axis]);
    }
    for (int64_t* size : varying) {
      // A power of two keeps the multiples that the model may need.
      const double each =
          std::exp2(std::trunc(std::log2(factor) / static_cast<double>(varying.size())));
      *size = static_cast<int64_t>(std::max(static_cast<double>(*size) * each, kLeast));
      if (odd && static_cast<double>(*size) > kLeast) *size |= 1;
    }
    if (!CheckShape(input.shape).ok()) return std::nullopt;
  }
  return scaled != samples.second ? std::optional(std::move(scaled)) : std::nullopt;
}

nlohmann::json InputsJson(const PlanKey::Inputs& inputs) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [tensor, shape, value] : inputs)
    list.push_back(
        {{"tensor", tensor}, {"shape", std::vector(shape.begin(), shape.end())}, {"value", value}});
  return list;
}

PlanKey::Inputs InputsFromJson(const nlohmann::json& list) {
  PlanKey::Inputs inputs;
  for (const nlohmann::json& input : list) {
    const std::vector<int64_t> shape = input.at("shape");
    inputs.push_back({input.at("tensor"),
                      {shape.begin(), shape.end()},
                      input.at("value").get<std::vector<std::byte>>()});
  }
  return inputs;
}

}  // namespace

std::optional<SizeSamples> SizeSamples::Parse(absl::string_view text) {
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    return SizeSamples{InputsFromJson(json.at("first")), InputsFromJson(json.at("second"))};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string SizeSamples::ToText() const {
  return nlohmann::json{{"first", InputsJson(first)}, {"second", InputsJson(second)}}.dump();
}

std::vector<Graph> SizeSamples::Lower(const Partition& partition, size_t begin,
                                      const Capabilities& capabilities, bool largest_first) const {
  std::vector<Graph> graphs;
  const auto add = [&](const std::optional<PlanKey::Inputs>& inputs) {
    if (!inputs) return false;
    absl::StatusOr<Stage> stage = LowerStage(partition, begin, capabilities, [&](int tensor) {
      const PlanKey::Input* input = FindInput(*inputs, tensor);
      if (input == nullptr) return InputValue{partition.subgraph->tensors[tensor].shape};
      return InputValue{input->shape, input->value.empty() ? nullptr : input->value.data()};
    });
    if (stage.ok()) graphs.push_back(std::move(stage->graph));
    return stage.ok();
  };
  const auto add_scaled = [&](std::initializer_list<double> factors) {
    return std::ranges::any_of(factors, [&](double factor) {
      return add(Scaled(*this, factor, /*odd=*/true)) || add(Scaled(*this, factor, /*odd=*/false));
    });
  };
  add(second);
  if (add_scaled({32, 16, 8, 2}) && largest_first) std::ranges::reverse(graphs);
  add_scaled({4});
  add_scaled({1. / 128, 1. / 16, 1. / 4, 1. / 2});
  add(first);
  return graphs;
}

Digest StageKey(const Partition& partition, size_t begin) {
  const Subgraph& subgraph = *partition.subgraph;
  std::string text = absl::StrCat("sizes from ", begin);
  for (const int index : partition.nodes) {
    const Node& node = subgraph.nodes[index];
    absl::StrAppend(&text, "\n", node.op);
    for (const int tensor : node.inputs) {
      if (tensor == Node::kAbsent) continue;
      const TensorInfo& info = subgraph.tensors[tensor];
      absl::StrAppend(&text, " ", tensor, Name(info.type),
                      info.constant != nullptr ? ToString(info.shape) : "");
    }
  }
  return DigestOf(text);
}

}  // namespace litegpu
