#ifndef LITEGPU_COMMON_CODEGEN_SHARED_PROGRAMS_H_
#define LITEGPU_COMMON_CODEGEN_SHARED_PROGRAMS_H_

#include <span>

#include "common/codegen/dispatch.h"
#include "common/codegen/target.h"

namespace litegpu {

// Gives one program to dispatches whose texts differ only in their sizes: it is passed those on
// which they differ, and has the others compiled in. A long or tuned dispatch keeps its sizes.
void SharePrograms(std::span<Dispatch> dispatches, const Target& target);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_SHARED_PROGRAMS_H_
