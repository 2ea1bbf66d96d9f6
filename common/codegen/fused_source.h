#ifndef LITEGPU_COMMON_CODEGEN_FUSED_SOURCE_H_
#define LITEGPU_COMMON_CODEGEN_FUSED_SOURCE_H_

#include <string>

#include "common/codegen/dispatch.h"

namespace litegpu {

// The program of a dispatch that has parts. Each part's own program is a scope in it: its macros
// are undefined at its end, and what it declares is renamed.
std::string FusedSource(const Dispatch& fused, Api api);

// What that program calls a name of one of its parts.
std::string NameInPart(absl::string_view name, size_t part);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_FUSED_SOURCE_H_
