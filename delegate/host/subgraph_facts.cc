#include "delegate/host/subgraph_facts.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "delegate/host/tensors.h"

namespace litegpu::host {

namespace {

// Where the options of an op name the subgraphs that it runs.
struct CallingOp {
  OpCode op;
  size_t first_word;
  size_t words;
};

constexpr CallingOp kCallingOps[] = {{builtin::kWhile, 0, 2},
                                     {builtin::kIf, 0, 2},
                                     {builtin::kCallOnce, 0, 1},
                                     {builtin::kStablehloComposite, 2, 1}};

// NOLINTNEXTLINE(cert-dcl50-cpp): the host gives this signature.
void IgnoreError(Context* /*context*/, const char* /*format*/, ...) {}

// Opens another subgraph of the same model for reading.
class OtherSubgraph {
 public:
  OtherSubgraph(Context& own, int index) : own_(own), index_(index) {
    // Only an error tells how many subgraphs there are, and the host would print it.
    const auto report_error = std::exchange(own.report_error, IgnoreError);
    if (own.acquire_subgraph == nullptr || own.acquire_subgraph(&own, index, &context_) != kOk)
      context_ = nullptr;
    own.report_error = report_error;
  }
  OtherSubgraph(const OtherSubgraph&) = delete;
  OtherSubgraph& operator=(const OtherSubgraph&) = delete;
  ~OtherSubgraph() {
    if (context_ != nullptr) own_.release_subgraph(&own_, index_);
  }

  // Null if there is no such subgraph.
  Context* context() const { return context_; }

 private:
  Context& own_;
  int index_;
  Context* context_ = nullptr;
};

// The op of one of its nodes that runs the subgraph `callee`.
std::optional<OpCode> CallerIn(Context& context, int callee) {
  for (const int index : ExecutionPlan(context)) {
    const auto [node, registration] = NodeAt(context, index);
    for (const auto& [op, first_word, words] : kCallingOps) {
      if (registration->builtin_code != op.number || node->builtin_options == nullptr) continue;
      const auto* options = static_cast<const int32_t*>(node->builtin_options);
      if (std::ranges::count(std::span(options + first_word, words), callee) > 0) return op;
    }
  }
  return std::nullopt;
}

bool HasDynamicDimension(const Tensor& tensor) {
  return tensor.dims_signature != nullptr &&
         std::ranges::count(tensor.dims_signature->items(), -1) > 0;
}

}  // namespace

std::optional<int> IndexOf(Context& context) {
  for (int index = 0;; ++index) {
    const OtherSubgraph other(context, index);
    if (other.context() == &context) return index;
    if (other.context() == nullptr) return std::nullopt;
  }
}

const Context* FirstSubgraph(Context& context) { return OtherSubgraph(context, 0).context(); }

absl::Status ForEachSubgraph(Context& context, absl::FunctionRef<absl::Status(Context&)> visit) {
  for (int index = 0;; ++index) {
    const OtherSubgraph other(context, index);
    if (other.context() == nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(visit(*other.context()));
  }
}

std::optional<OpCode> CallerOf(Context& context) {
  const int own = IndexOf(context).value_or(0);
  for (int index = 0; own > 0; ++index) {
    const OtherSubgraph other(context, index);
    if (other.context() == nullptr) break;
    if (const std::optional<OpCode> caller = CallerIn(*other.context(), own)) return caller;
  }
  return std::nullopt;
}

std::vector<VariableName> VariablesInUse(Context& context) {
  struct VarHandleParams {
    const char* container;
    const char* shared_name;
  };
  const auto prepared = [&](int handle) {
    return handle >= 0 && context.tensors[handle].allocation == Allocation::kPersistentArena;
  };
  const std::vector<int> order = ExecutionPlan(context);
  std::vector<VariableName> names;
  // The table keeps the nodes that a delegate has replaced, before that one's own.
  for (int index = order.empty() ? -1 : std::ranges::max(order); index >= 0; --index) {
    const auto [node, registration] = NodeAt(context, index);
    const auto* params = static_cast<const VarHandleParams*>(node->builtin_options);
    if (registration->builtin_code != builtin::kVarHandle.number || params == nullptr) continue;
    if (std::ranges::count(order, index) == 0 ||
        std::ranges::any_of(node->outputs->items(), prepared)) {
      names.push_back({std::string(absl::NullSafeStringView(params->container)),
                       std::string(absl::NullSafeStringView(params->shared_name))});
    }
  }
  return names;
}

std::optional<int> UnloadedWeights(const Context& context, const Subgraph& subgraph) {
  const auto is_marked = [&](int tensor) {
    return context.tensors[tensor].allocation == Allocation::kNonCpu;
  };
  if (std::ranges::none_of(subgraph.inputs, is_marked)) return std::nullopt;
  for (const int tensor : subgraph.inputs) {
    const Tensor& input = context.tensors[tensor];
    if (input.allocation == Allocation::kArena && input.bytes > 0) return tensor;
  }
  return std::nullopt;
}

void MarkDynamicShapes(const Context& context, Subgraph& subgraph) {
  for (size_t i = 0; i < subgraph.tensors.size(); ++i)
    subgraph.tensors[i].dynamic_shape = HasDynamicDimension(context.tensors[i]);
  // The converter marks every such tensor. Other tools may mark only the inputs.
  if (std::ranges::any_of(subgraph.order, [&](int node) {
        return subgraph.AnyDynamic(subgraph.nodes[node].outputs);
      }))
    return;
  for (const int node : subgraph.order) {
    if (!subgraph.AnyDynamic(subgraph.nodes[node].inputs)) continue;
    for (const int tensor : subgraph.nodes[node].outputs) {
      if (tensor >= 0) subgraph.tensors[tensor].dynamic_shape = true;
    }
  }
}

}  // namespace litegpu::host
