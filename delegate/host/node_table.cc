#include "delegate/host/node_table.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "delegate/host/kernel_calls.h"
#include "delegate/ops/variables.h"

namespace litegpu::host {

namespace {

struct VarHandleParams {
  const char* container;
  const char* shared_name;
};

void ForEachNode(Context& context,
                 absl::FunctionRef<void(const Node&, const Registration&, bool replaced)> visit) {
  IntArray* plan = nullptr;
  if (context.get_execution_plan(&context, &plan) != kOk || plan->size == 0) return;
  const std::set<int> running(plan->items().begin(), plan->items().end());
  // A delegate's nodes are appended to the table.
  for (int index = 0; index <= *running.rbegin(); ++index) {
    Node* node = nullptr;
    Registration* registration = nullptr;
    if (context.get_node(&context, index, &node, &registration) == kOk)
      visit(*node, *registration, !running.contains(index));
  }
}

}  // namespace

bool LacksAnyKernel(Context& context) {
  bool found = false;
  ForEachNode(context, [&](const Node&, const Registration& registration, bool replaced) {
    found |= !replaced && LacksKernel(context, registration);
  });
  return found;
}

bool MayUseVariables(Context& context) {
  bool found = false;
  ForEachNode(context, [&](const Node&, const Registration& registration, bool) {
    for (const OpCode& op : {builtin::kVarHandle, builtin::kWhile, builtin::kIf, kUpdateKvCache}) {
      found |= registration.builtin_code == op.number &&
               (!op.custom() || absl::NullSafeStringView(registration.custom_name) == op.name);
    }
  });
  return found;
}

std::vector<VariableName> VariablesInUse(Context& context) {
  std::vector<VariableName> names;
  const auto prepared = [&](int handle) {
    return handle >= 0 && context.tensors[handle].allocation == Allocation::kPersistentArena;
  };
  ForEachNode(context, [&](const Node& node, const Registration& registration, bool replaced) {
    const auto* params = static_cast<const VarHandleParams*>(node.builtin_options);
    if (registration.builtin_code != builtin::kVarHandle.number || params == nullptr) return;
    if (replaced || std::ranges::any_of(node.outputs->items(), prepared)) {
      names.push_back({std::string(absl::NullSafeStringView(params->container)),
                       std::string(absl::NullSafeStringView(params->shared_name))});
    }
  });
  return names;
}

}  // namespace litegpu::host
