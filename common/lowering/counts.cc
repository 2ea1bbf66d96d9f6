#include "common/lowering/counts.h"

#include <algorithm>
#include <utility>

namespace litegpu {

absl::Status CannotCarry() {
  return WithCause(Cause::kUnknownValue, Invalid("the size of an input depends on data"));
}

absl::Status Counts::Carrying(absl::FunctionRef<absl::Status()> carry) {
  const bool outer = std::exchange(carrying_, true);
  absl::Status status = carry();
  carrying_ = outer;
  return status;
}

const Sizes* Counts::Of(int tensor) const {
  const auto found = sizes_.find(tensor);
  return found != sizes_.end() ? &found->second : nullptr;
}

void Counts::Set(int tensor, const Sizes& sizes) {
  if (std::ranges::all_of(sizes, &Size::IsConstant)) {
    sizes_.erase(tensor);
  } else {
    sizes_[tensor] = sizes;
  }
}

}  // namespace litegpu
