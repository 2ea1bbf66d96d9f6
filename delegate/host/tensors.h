#ifndef LITEGPU_DELEGATE_HOST_TENSORS_H_
#define LITEGPU_DELEGATE_HOST_TENSORS_H_

// Small services on the host's tensors, arrays and nodes.

#include <memory>
#include <span>
#include <vector>

#include "common/shape/shape.h"
#include "delegate/host/abi.h"

namespace litegpu::host {

struct FreeArray {
  void operator()(IntArray* array) const;
  // Null for the C library's.
  decltype(ArrayAllocator::free) free = nullptr;
};
using OwnedArray = std::unique_ptr<IntArray, FreeArray>;

// One that the host only borrows.
OwnedArray MakeArray(std::span<const int> values);
// One that the host may free, from its own allocator.
OwnedArray MakeArray(const Context& context, std::span<const int> values);
// Takes over one that the host may have made.
OwnedArray OwnArray(const Context& context, IntArray* array);

// Empty for null.
std::vector<int> ToVector(const IntArray* array);

Shape ShapeOf(const Tensor& tensor);

inline bool InArena(const Tensor& tensor) {
  return tensor.allocation == Allocation::kArena ||
         tensor.allocation == Allocation::kPersistentArena;
}

inline bool IsEmptyAndDynamic(const Tensor& tensor) {
  return tensor.allocation == Allocation::kDynamic && tensor.bytes == 0;
}

// Does nothing if the tensor has this shape and, unless it is in the arena, memory.
absl::Status Resize(Context& context, int tensor, const Shape& shape);

// Takes the tensor out of the arena, so that it can be sized during inference.
void MakeDynamic(Tensor& tensor);

// These two work only during a delegate's `prepare`.
std::vector<int> ExecutionPlan(Context& context);
struct NodeEntry {
  Node* node = nullptr;
  Registration* registration = nullptr;
};
// For an index up to the highest in the execution plan, which the host never refuses.
NodeEntry NodeAt(Context& context, int index);

// The partitions that claiming `nodes` would make. They last until the next call.
absl::StatusOr<std::span<const DelegateParams>> Preview(Context& context,
                                                        std::span<const int> nodes);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_TENSORS_H_
