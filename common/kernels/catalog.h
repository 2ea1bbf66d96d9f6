#ifndef LITEGPU_COMMON_KERNELS_CATALOG_H_
#define LITEGPU_COMMON_KERNELS_CATALOG_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "common/codegen/target.h"
#include "common/kernels/base/variant.h"
#include "common/passes/passes.h"

namespace litegpu {

// Every kernel variant, in order of preference.
const std::vector<Variant>& Variants();

// Null if there is none.
const Variant* FindVariant(absl::string_view name);

// The rewrites that suit the target's kernels.
PassOptions PassOptionsFor(const Target& target);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_CATALOG_H_
