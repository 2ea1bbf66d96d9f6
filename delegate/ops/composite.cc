// A composite means what its decomposition computes, so that is what is lowered. The model's file
// has the order of the decomposition's inputs and outputs. For a model with no constant, which
// leads to no file, this finds out which is which.

#include "delegate/ops/composite.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace litegpu {

namespace {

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

// The decomposition's tensor for each result. Their numbers follow the order in which they are
// computed, which need not be that of the results.
absl::StatusOr<std::vector<int>> MatchResults(const NodeContext& node, const Subgraph& body) {
  if (std::ssize(body.outputs) != node.output_count()) return UncertainOrder("results");
  std::vector<int> ports;
  for (int i = 0; i < node.output_count(); ++i) {
    std::vector<int> fitting = body.outputs;
    std::erase_if(fitting, [&](int port) {
      return node.output_count() == 1 ? body.tensors[port].type != node.OutputInfo(i).type
                                      : !AreAlike(body.tensors[port], node.OutputInfo(i));
    });
    if (fitting.size() != 1 || std::ranges::count(ports, fitting.front()) > 0)
      return UncertainOrder("results");
    ports.push_back(fitting.front());
  }
  return ports;
}

absl::StatusOr<Subgraph::Ports> PortsOf(const NodeContext& node, const Subgraph& body) {
  if (!body.ports) {
    Subgraph::Ports ports;
    ASSIGN_OR_RETURN(ports.arguments, MatchOperands(node, body));
    ASSIGN_OR_RETURN(ports.results, MatchResults(node, body));
    return ports;
  }
  if (std::ssize(body.ports->arguments) != node.input_count() ||
      std::ssize(body.ports->results) != node.output_count())
    return Unsupported("its decomposition has another number of operands or results");
  return *body.ports;
}

}  // namespace

absl::Status LowerComposite(NodeContext& node, const CompositeOptions&) {
  if (node.node().bodies.empty()) return Unsupported("its decomposition cannot be read");
  const Subgraph& body = *node.node().bodies.front();
  ASSIGN_OR_RETURN(const Subgraph::Ports ports, PortsOf(node, body));
  Lowering inner(node.builder(), body, node.lowering().capabilities(), nullptr);
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.Has(i) && ports.arguments[i] != Node::kAbsent)
      inner.Set(ports.arguments[i], node.Raw(i));
  }
  for (const int index : body.order) {
    const absl::Status status = WithContext(
        absl::StrCat("in its decomposition, ", NodeLabel(body, index)), inner.Lower(index));
    RETURN_IF_ERROR(IsUnknownValue(status) ? Unsupported(status.message()) : status);
  }
  for (int i = 0; i < node.output_count(); ++i)
    RETURN_IF_ERROR(node.Set(inner.Get(ports.results[i]), i));
  return absl::OkStatus();
}

}  // namespace litegpu
