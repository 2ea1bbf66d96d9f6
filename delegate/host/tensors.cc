#include "delegate/host/tensors.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "common/os/os.h"

namespace litegpu::host {

namespace {

// Null members stand for the C library's, which is all that a host without its own can be using.
ArrayAllocator AllocatorOf(const Context& context) {
  const auto* after = reinterpret_cast<const std::byte*>(&context + 1);
  const auto* known = reinterpret_cast<const void*>(context.resize_tensor);
  void* const create = os::OptionalFunctionAt(after + offsetof(ArrayAllocator, create), known);
  void* const free = os::OptionalFunctionAt(after + offsetof(ArrayAllocator, free), known);
  if (create == nullptr || free == nullptr) return {};
  return {reinterpret_cast<decltype(ArrayAllocator::create)>(create),
          reinterpret_cast<decltype(ArrayAllocator::free)>(free)};
}

OwnedArray MakeArrayWith(const ArrayAllocator& allocator, std::span<const int> values) {
  const int size = static_cast<int>(values.size());
  OwnedArray array(
      allocator.create != nullptr
          ? allocator.create(size)
          : static_cast<IntArray*>(std::malloc(sizeof(IntArray) + values.size_bytes())),
      {allocator.free});
  if (array == nullptr) throw std::bad_alloc();
  array->size = size;
  std::ranges::copy(values, array->items().begin());
  return array;
}

}  // namespace

void FreeArray::operator()(IntArray* array) const {
  free != nullptr ? free(array) : std::free(array);
}

OwnedArray MakeArray(std::span<const int> values) { return MakeArrayWith({}, values); }

OwnedArray MakeArray(const Context& context, std::span<const int> values) {
  return MakeArrayWith(AllocatorOf(context), values);
}

OwnedArray OwnArray(const Context& context, IntArray* array) {
  return {array, {AllocatorOf(context).free}};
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
  OwnedArray dims = MakeArray(context, std::vector<int>(shape.begin(), shape.end()));
  if (context.resize_tensor(&context, &target, dims.release()) != kOk) {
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
