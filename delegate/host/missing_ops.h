#ifndef LITEGPU_DELEGATE_HOST_MISSING_OPS_H_
#define LITEGPU_DELEGATE_HOST_MISSING_OPS_H_

#include <span>
#include <string>

#include "common/base/status.h"
#include "delegate/host/abi.h"

namespace litegpu::host {

// The host stops at the first op that has no kernel. This makes its error name all of the model's,
// once our kernels are in place. `reasons` says, by node, why we have left it.
absl::Status ListMissingOpsOnFailure(Context& context, std::span<const std::string> reasons);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_MISSING_OPS_H_
