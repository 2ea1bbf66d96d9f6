// What the kernels share that compute the reductions of a RowReduce.

#ifndef LITEGPU_COMMON_KERNELS_GENERAL_ROW_REDUCTIONS_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_ROW_REDUCTIONS_H_

#include <map>

#include "absl/strings/string_view.h"
#include "common/codegen/kernel_writer.h"

namespace litegpu {

// Formulas on a RowReduce's results, by the index of the reduction that they belong to.
using ByReduction = std::map<int, Expression>;

// Defines `name(i, row, col, results)`, which is 0 for an `i` that has no formula.
void DefineByReduction(KernelWriter& kernel, absl::string_view name, const ByReduction& formulas,
                       const Reading& reading);

// Defines the types, and what parts/row_reductions.kernel expects.
void DefineReductions(KernelWriter& kernel, const RowReduce& reduce, Arithmetic type,
                      const ByReduction& terms, const Reading& reading);

// The threads that share the one row of a decoding step. All kernels of such a row take as many, so
// that they can share a dispatch.
int ThreadsOfOneRow(const DeviceInfo& device);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_ROW_REDUCTIONS_H_
