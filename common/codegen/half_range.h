#ifndef LITEGPU_COMMON_CODEGEN_HALF_RANGE_H_
#define LITEGPU_COMMON_CODEGEN_HALF_RANGE_H_

#include <cstdint>

#include "common/graph/constant.h"
#include "common/graph/expression.h"

namespace litegpu {

// The least size of a row's or column's largest weight that leaves it four bits above flushing.
inline constexpr float kFaintestHalfLine = 0x1p-10F;

// Whether a constant matrix with `cols` columns loses only precision as float16: no element
// overflows, and no row or column is so small that it would be flushed. Either end of a product
// may have a scale for each index that brings such a line back up.
bool FitsHalf(const Constant& constant, const Operand& operand, int64_t cols);

// Whether a float16 constant has elements that a driver might flush to zero.
bool HasSubnormals(const Constant& constant);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_HALF_RANGE_H_
