#ifndef LITEGPU_DELEGATE_HOST_EMPTY_OUTPUTS_H_
#define LITEGPU_DELEGATE_HOST_EMPTY_OUTPUTS_H_

#include <cstddef>
#include <map>
#include <span>

#include "delegate/host/abi.h"

namespace litegpu::host {

// The host gives even an empty dynamic tensor some memory, and then refuses to read it from
// Python unless its pointer is null. Only the host may free that memory, so the pointer is
// put aside between calls.
class EmptyOutputs {
 public:
  void Hide(Context& context, std::span<const int> outputs);
  // To be called before the tensors are next sized, and before the host frees them.
  void Restore(Context& context);

 private:
  std::map<int, std::byte*> hidden_;
};

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_EMPTY_OUTPUTS_H_
