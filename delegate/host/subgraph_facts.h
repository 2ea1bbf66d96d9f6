#ifndef LITEGPU_DELEGATE_HOST_SUBGRAPH_FACTS_H_
#define LITEGPU_DELEGATE_HOST_SUBGRAPH_FACTS_H_

// What can be told, during a delegate's `prepare`, of how a subgraph will be run.

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"
#include "delegate/host/abi.h"
#include "delegate/ops/variable_uses.h"

namespace litegpu::host {

// Among the subgraphs of its model.
std::optional<int> IndexOf(Context& context);

// It tells one interpreter from another.
const Context* FirstSubgraph(Context& context);

// Opens each subgraph of the model in turn, until `visit` fails.
absl::Status ForEachSubgraph(Context& context, absl::FunctionRef<absl::Status(Context&)> visit);

// The op of the node that runs the subgraph, such as WHILE for a loop's body or condition.
// A signature has none.
std::optional<OpCode> CallerOf(Context& context);
inline bool RunsOnce(Context& context) {
  const std::optional<OpCode> caller = CallerOf(context);
  return caller && caller->number == builtin::kCallOnce.number;
}

// Those that may have a value elsewhere: a delegate has taken their handle's node, or the host has
// prepared it.
std::vector<VariableName> VariablesInUse(Context& context);

// Sets each tensor's `dynamic_shape`.
void MarkDynamicShapes(const Context& context, Subgraph& subgraph);

// A tensor whose contents are in a file of their own, which a CompiledModel has not loaded. Only a
// host that marks a model's inputs and outputs lets us tell it from an input.
std::optional<int> UnloadedWeights(const Context& context, const Subgraph& subgraph);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_SUBGRAPH_FACTS_H_
