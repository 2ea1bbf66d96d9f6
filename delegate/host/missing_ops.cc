#include "delegate/host/missing_ops.h"

#include <set>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "delegate/host/kernel_calls.h"
#include "delegate/host/subgraph_facts.h"
#include "delegate/host/tensors.h"
#include "delegate/ops/table.h"

namespace litegpu::host {

namespace {

std::vector<int> UnresolvedNodes(Context& context) {
  std::vector<int> nodes = ExecutionPlan(context);
  std::erase_if(nodes, [&](int index) {
    const auto [node, registration] = NodeAt(context, index);
    return !IsUnresolved(*registration);
  });
  return nodes;
}

}  // namespace

absl::Status ListMissingOpsOnFailure(Context& context, std::span<const std::string> reasons) {
  const std::vector<int> own = UnresolvedNodes(context);
  if (own.empty()) return absl::OkStatus();
  std::set<std::string> missing;
  const auto add = [&](Context& subgraph) {
    for (const int index : UnresolvedNodes(subgraph)) {
      const auto [node, registration] = NodeAt(subgraph, index);
      const absl::string_view op = absl::NullSafeStringView(registration->custom_name);
      // Of an op that we know, only its own subgraph can tell whether we take it.
      if (FindOp(op) == nullptr) {
        missing.insert(absl::Utf8SafeCEscape(op));
      } else if (&subgraph == &context) {
        missing.insert(absl::StrCat(op, " (", reasons[index], ")"));
      }
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add(context));
  RETURN_IF_ERROR(ForEachSubgraph(context, add));
  const std::string message = absl::StrCat(
      "litegpu: neither LiteRT nor litegpu has a kernel for these unresolved custom ops: ",
      absl::StrJoin(missing, ", "));
  for (const int index : own) {
    const auto [node, registration] = NodeAt(context, index);
    ExplainUnresolved(*node, *registration, message);
  }
  return absl::OkStatus();
}

}  // namespace litegpu::host
