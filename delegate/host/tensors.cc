#include "delegate/host/tensors.h"

#include <algorithm>
#include <new>

namespace litegpu::host {

OwnedArray MakeArray(std::span<const int> values) {
  OwnedArray array(static_cast<IntArray*>(std::malloc(sizeof(IntArray) + values.size_bytes())));
  if (array == nullptr) throw std::bad_alloc();
  array->size = static_cast<int>(values.size());
  std::ranges::copy(values, array->items().begin());
  return array;
}

std::vector<int> ToVector(const IntArray* array) {
  if (array == nullptr) return {};
  return {array->items().begin(), array->items().end()};
}

Shape ShapeOf(const Tensor& tensor) {
  if (tensor.dims == nullptr) return {};
  return {tensor.dims->items().begin(), tensor.dims->items().end()};
}

absl::Status Resize(Context& context, int tensor, const Shape& shape) {
  Tensor& target = context.tensors[tensor];
  const bool own_memory = target.allocation == Allocation::kDynamic ||
                          target.allocation == Allocation::kPersistentReadOnly;
  if (target.dims != nullptr && ShapeOf(target) == shape && (!own_memory || target.data != nullptr))
    return absl::OkStatus();
  if (context.resize_tensor(&context, &target,
                            MakeArray(std::vector<int>(shape.begin(), shape.end())).release()) !=
      kOk) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the host cannot size tensor ", tensor, " as ", ToString(shape)));
  }
  return absl::OkStatus();
}

void MakeDynamic(Tensor& tensor) {
  if (!InArena(tensor)) return;
  tensor.allocation = Allocation::kDynamic;
  tensor.data = nullptr;
}

std::vector<int> ExecutionPlan(Context& context) {
  IntArray* plan = nullptr;
  return ToVector(context.get_execution_plan(&context, &plan) == kOk ? plan : nullptr);
}

NodeEntry NodeAt(Context& context, int index) {
  NodeEntry entry;
  context.get_node(&context, index, &entry.node, &entry.registration);
  return entry;
}

absl::StatusOr<std::span<const DelegateParams>> Preview(Context& context,
                                                        std::span<const int> nodes) {
  DelegateParams* partitions = nullptr;
  int count = 0;
  if (!nodes.empty() &&
      context.preview_partitions(&context, MakeArray(nodes).get(), &partitions, &count) != kOk) {
    return absl::InternalError("the host cannot partition the graph");
  }
  return std::span<const DelegateParams>(partitions, count);
}

}  // namespace litegpu::host
