#ifndef LITEGPU_COMMON_LOWERING_COUNTS_H_
#define LITEGPU_COMMON_LOWERING_COUNTS_H_

#include <map>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"
#include "common/builder/ops/size.h"

namespace litegpu {

// The counted tensors of a lowering: those with a size that depends on data. Such a tensor has the
// largest size that each axis can have. Its elements come first along each, and its padding holds
// anything, so only an op's `carry` function may read it.
class Counts {
 public:
  explicit Counts(GraphBuilder& builder) : book_(builder) {}

  // Runs an op's `carry` function.
  absl::Status Carrying(absl::FunctionRef<absl::Status()> carry);

  // Null unless the tensor is counted.
  const Sizes* Of(int tensor) const;
  // With no size that depends on data, the tensor is no longer counted.
  void Set(int tensor, const Sizes& sizes);
  // Whether it is counted, and no `carry` function is running.
  bool Hides(int tensor) const { return !carrying_ && Of(tensor) != nullptr; }

  SizeBook& book() { return book_; }

 private:
  SizeBook book_;
  std::map<int, Sizes> sizes_;
  bool carrying_ = false;
};

absl::Status CannotCarry();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_LOWERING_COUNTS_H_
