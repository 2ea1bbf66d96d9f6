#ifndef LITEGPU_DELEGATE_OPS_FAMILIES_H_
#define LITEGPU_DELEGATE_OPS_FAMILIES_H_

// The ops of each file in this folder, and what those files all use.

#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"
#include "delegate/lowering/node_context.h"
#include "delegate/lowering/registry.h"

namespace litegpu {

using OpList = std::vector<OpSpec>;

OpList ActivationOps();
OpList ArithmeticOps();
OpList ConversionOps();
OpList FlexOps();
OpList ImageOps();
OpList IndexingOps();
OpList LayoutOps();
OpList LinearOps();
OpList LogicOps();
OpList MediaPipeOps();
OpList RecurrentOps();
OpList ReductionOps();
OpList ShapeOps();
OpList SignalOps();
OpList SlicingOps();
OpList StableHloOps();

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_FAMILIES_H_
