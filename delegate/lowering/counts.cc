#include "delegate/lowering/counts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "delegate/lowering/node_context.h"
#include "delegate/lowering/op_spec.h"

namespace litegpu {

absl::Status CannotCarry() {
  return WithCause(Cause::kUnknownValue, Invalid("the size of an input depends on data"));
}

absl::Status Counts::Lower(NodeContext& node) {
  const OpSpec& op = *node.node().spec;
  if (std::ranges::none_of(node.node().inputs, [&](int tensor) { return Of(tensor) != nullptr; })) {
    absl::Status status = op.lower(node);
    // A value that decides a shape may follow from a count.
    if (!IsUnknownValue(status) || !op.carry || book_.empty()) return status;
  }
  if (!op.carry) return CannotCarry();
  const bool outer = std::exchange(carrying_, true);
  absl::Status status = (*op.carry)(node);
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
