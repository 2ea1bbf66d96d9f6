// Horizontal fusion: dispatches that do not depend on each other become one, each of whose groups
// runs one of them. It works on their finished programs, so it holds for every kernel.

#ifndef LITEGPU_COMMON_CODEGEN_HORIZONTAL_FUSION_H_
#define LITEGPU_COMMON_CODEGEN_HORIZONTAL_FUSION_H_

#include <vector>

#include "common/codegen/dispatch.h"
#include "common/codegen/target.h"

namespace litegpu {

// Fuses those of `independent` that fit together and gain from it.
std::vector<Dispatch> FuseHorizontally(std::vector<Dispatch> independent, const Target& target);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_HORIZONTAL_FUSION_H_
