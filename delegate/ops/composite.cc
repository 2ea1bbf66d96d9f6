// A composite means what its decomposition computes, so that is what is lowered. The host lists
// neither the inputs nor the outputs of a subgraph in order, and this file finds out which is
// which.

#include "delegate/ops/composite.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace litegpu {

namespace {

// For litert-torch's composites with several results: for each result but the last, an operand that
// it depends on and no later result does.
std::vector<int> TellingOperands(absl::string_view name) {
  if (name == "odml.cache_update") return {0};                // Keys, values.
  if (name == "odml.fused_sdpa_cache_update") return {0, 1};  // Attention, keys, values.
  if (name == "odml.qkv_norm_rope") return {2, 3};            // Queries, keys, values.
  if (name == "odml.short_conv_step") return {2};             // Output, state.
  return {};
}

absl::Status UncertainOrder(absl::string_view ports) {
  return Unsupported("the order of its decomposition's ", ports,
                     " is not certain; the decomposition is delegated by itself");
}

bool AreAlike(const TensorInfo& a, const TensorInfo& b) {
  return a.type == b.type && a.shape == b.shape;
}

// The operand that the input `port` stands for. Converters name it by its position; failing that,
// no other operand may look like it.
std::optional<int> OperandOf(const NodeContext& node, const TensorInfo& port) {
  std::vector<int> alike;
  for (int i = 0; i < node.input_count(); ++i) {
    if (!node.Has(i) || node.Info(i).type != port.type) continue;
    if (node.input_count() == 1 || absl::EndsWith(port.name, absl::StrCat("arg", i)) ||
        absl::EndsWith(port.name, absl::StrCat("args_", i, ":0")))
      return i;
    if (AreAlike(port, node.Info(i))) alike.push_back(i);
  }
  // Stored shapes can be placeholders, so they decide only if each operand finds its own input.
  const bool all_used = std::ssize(node.node().bodies.front()->inputs) == node.input_count();
  return all_used && alike.size() == 1 ? std::optional(alike.front()) : std::nullopt;
}

// The decomposition's tensor for each operand, or kAbsent for one that it does not read.
absl::StatusOr<std::vector<int>> MatchOperands(const NodeContext& node, const Subgraph& body) {
  std::vector<int> ports(node.input_count(), Node::kAbsent);
  for (const int port : body.inputs) {
    const std::optional<int> operand = OperandOf(node, body.tensors[port]);
    if (!operand || ports[*operand] != Node::kAbsent) return UncertainOrder("operands");
    ports[*operand] = port;
  }
  return ports;
}

std::set<int> ComputedFrom(const Subgraph& body, int port) {
  std::set<int> reached = {port};
  for (const int index : body.plan) {
    const Node& step = body.nodes[index];
    if (std::ranges::any_of(step.inputs, [&](int tensor) { return reached.contains(tensor); }))
      reached.insert(step.outputs.begin(), step.outputs.end());
  }
  return reached;
}

// The decomposition's tensor for each result. Their numbers follow the order in which they are
// computed, which need not be that of the results.
absl::StatusOr<std::vector<int>> MatchResults(const NodeContext& node, const Subgraph& body,
                                              const std::vector<int>& operands,
                                              const std::vector<int>& telling) {
  if (std::ssize(body.outputs) != node.output_count()) return UncertainOrder("results");
  std::vector<int> unmatched = body.outputs;
  std::vector<int> ports;
  for (int i = 0; i < node.output_count(); ++i) {
    std::vector<int> fitting = unmatched;
    std::erase_if(fitting, [&](int port) {
      return node.output_count() == 1 ? body.tensors[port].type != node.OutputInfo(i).type
                                      : !AreAlike(body.tensors[port], node.OutputInfo(i));
    });
    if (fitting.size() > 1 && i < std::ssize(telling) && telling[i] < std::ssize(operands) &&
        operands[telling[i]] != Node::kAbsent) {
      const std::set<int> reached = ComputedFrom(body, operands[telling[i]]);
      std::erase_if(fitting, [&](int port) { return !reached.contains(port); });
    }
    if (fitting.size() != 1) return UncertainOrder("results");
    ports.push_back(fitting.front());
    std::erase(unmatched, fitting.front());
  }
  return ports;
}

}  // namespace

absl::Status LowerComposite(NodeContext& node, const CompositeOptions& options) {
  if (node.node().bodies.empty()) return Unsupported("its decomposition cannot be read");
  const Subgraph& body = *node.node().bodies.front();
  ASSIGN_OR_RETURN(const std::vector<int> operands, MatchOperands(node, body));
  ASSIGN_OR_RETURN(const std::vector<int> results,
                   MatchResults(node, body, operands, TellingOperands(options.name.value)));
  const std::vector<int> constant_producers = ConstantProducers(body);
  Lowering inner(node.builder(), body, constant_producers, node.lowering().capabilities(), nullptr);
  for (int i = 0; i < node.input_count(); ++i) {
    if (operands[i] != Node::kAbsent) inner.Set(operands[i], node.Raw(i));
  }
  for (const int index : body.plan) {
    const absl::Status status = WithContext(
        absl::StrCat("in its decomposition, ", NodeLabel(body, index)), inner.Lower(index));
    RETURN_IF_ERROR(IsUnknownValue(status) ? Unsupported(status.message()) : status);
  }
  for (int i = 0; i < node.output_count(); ++i) RETURN_IF_ERROR(node.Set(inner.Get(results[i]), i));
  return absl::OkStatus();
}

}  // namespace litegpu
