#ifndef LITEGPU_COMMON_LOWERING_BOUNDED_SHAPES_H_
#define LITEGPU_COMMON_LOWERING_BOUNDED_SHAPES_H_

#include <map>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"
#include "common/builder/ops/size.h"

namespace litegpu {

// The bounded tensors of a lowering: those with a size that depends on data. Such a tensor has the
// largest size that each axis can have. Its elements come first along each, and its padding holds
// anything, so only an op's `propagate` function may read it.
class BoundedShapes {
 public:
  explicit BoundedShapes(GraphBuilder& builder) : environment_(builder) {}

  // Runs an op's `propagate` function.
  absl::Status Propagating(absl::FunctionRef<absl::Status()> propagate);

  // Null unless the tensor is bounded.
  const Sizes* Of(int tensor) const;
  // With no size that depends on data, the tensor is no longer bounded.
  void Set(int tensor, const Sizes& sizes);
  // Whether it is bounded, and no `propagate` function is running.
  bool Hides(int tensor) const { return !propagating_ && Of(tensor) != nullptr; }

  ShapeEnvironment& environment() { return environment_; }

 private:
  ShapeEnvironment environment_;
  std::map<int, Sizes> sizes_;
  bool propagating_ = false;
};

absl::Status CannotPropagate();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_LOWERING_BOUNDED_SHAPES_H_
