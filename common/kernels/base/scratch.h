// Cuts an op in two at a scratch tensor.

#ifndef LITEGPU_COMMON_KERNELS_BASE_SCRATCH_H_
#define LITEGPU_COMMON_KERNELS_BASE_SCRATCH_H_

#include "common/graph/graph.h"

namespace litegpu {

// `op` with no epilogue, writing to `scratch`.
inline Op IntoScratch(const Op& op, const Operand& scratch) {
  Op first = op;
  first.epilogue = Expression::Result(ArithmeticOf(scratch.type));
  first.destination = scratch;
  return first;
}

// For a kernel whose `store` writes what it is given to `scratch`.
inline Op Writing(const Operand& scratch) {
  return {.primitive = Map{},
          .epilogue = Expression::Result(ArithmeticOf(scratch.type)),
          .destination = scratch};
}

// `op` with another primitive, which reads `scratch`.
inline Op FromScratch(const Op& op, const Primitive& primitive, const Operand& scratch) {
  Op second = op;
  second.primitive = primitive;
  second.inputs = {Expression::Load(scratch)};
  return second;
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_SCRATCH_H_
