#include "common/lowering/bounded_shapes.h"

#include <algorithm>
#include <utility>

namespace litegpu {

absl::Status CannotPropagate() {
  return WithCause(Cause::kUnknownValue, Invalid("the size of an input depends on data"));
}

absl::Status BoundedShapes::Propagating(absl::FunctionRef<absl::Status()> propagate) {
  const bool outer = std::exchange(propagating_, true);
  absl::Status status = propagate();
  propagating_ = outer;
  return status;
}

const Sizes* BoundedShapes::Of(int tensor) const {
  const auto found = sizes_.find(tensor);
  return found != sizes_.end() ? &found->second : nullptr;
}

void BoundedShapes::Set(int tensor, const Sizes& sizes) {
  if (std::ranges::all_of(sizes, &Size::IsConstant)) {
    sizes_.erase(tensor);
  } else {
    sizes_[tensor] = sizes;
  }
}

}  // namespace litegpu
