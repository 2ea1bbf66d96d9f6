#ifndef LITEGPU_COMMON_KERNELS_SHARED_CHOICES_H_
#define LITEGPU_COMMON_KERNELS_SHARED_CHOICES_H_

#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/codegen/dispatch.h"
#include "common/kernels/base/variant.h"

namespace litegpu {

// The default choices that earlier ops have taken. A later op takes one of them in place of its
// own if that saves a program and is nearly as good.
class SharedChoices {
 public:
  // Gives an op's one dispatch under a choice, if it fits.
  using Emitter = absl::FunctionRef<std::optional<Dispatch>(const Choice&)>;

  // `dispatch` is what the op's default `choice` gives. Both may be replaced.
  void Share(Choice& choice, Dispatch& dispatch, const DeviceInfo& device, Emitter emit);

 private:
  struct Taken {
    Choice choice;
    Digest family;
    // Of the dispatch that it was the default for.
    double loop_multiply_adds;
  };

  // By what no choice changes: the kernel and its formulas.
  std::map<Digest, std::vector<Taken>> taken_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_SHARED_CHOICES_H_
