#ifndef LITEGPU_DELEGATE_MODEL_DENSIFY_H_
#define LITEGPU_DELEGATE_MODEL_DENSIFY_H_

#include "common/base/status.h"
#include "delegate/model/nodes.h"

namespace litegpu {

// The dense elements of a sparse constant. Malformed indices are an error.
absl::StatusOr<ConstantPtr> Densify(const TensorInfo& tensor);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_MODEL_DENSIFY_H_
