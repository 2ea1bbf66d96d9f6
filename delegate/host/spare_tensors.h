#ifndef LITEGPU_DELEGATE_HOST_SPARE_TENSORS_H_
#define LITEGPU_DELEGATE_HOST_SPARE_TENSORS_H_

#include "absl/functional/function_ref.h"
#include "delegate/host/abi.h"

namespace litegpu::host {

// The host's kernels add tensors while they hold pointers into the array of tensors, which must
// then not move. The host reserves room before each of its own nodes, but the many kernels within
// one node of ours would use that up. So tensors are added ahead, and kernels are handed those.
class SpareTensors {
 public:
  explicit SpareTensors(Context& context) : context_(context) {}

  // Calls one function of a kernel. The array may move before that begins.
  int During(absl::FunctionRef<int()> call);

 private:
  static Status Take(Context* context, int count, int* first);

  Context& context_;
  decltype(Context::add_tensors) add_tensors_ = nullptr;  // The host's.
  int next_ = 0;
  int end_ = 0;
};

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_SPARE_TENSORS_H_
