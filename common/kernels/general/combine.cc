#include "common/kernels/general/combine.h"

namespace litegpu {

const char* ReductionName(Combine combine) {
  switch (combine) {
    case Combine::kSum:
      return "REDUCE_ADD";
    case Combine::kProduct:
      return "REDUCE_MUL";
    case Combine::kMin:
    case Combine::kArgMin:
      return "REDUCE_MIN";
    case Combine::kMax:
    case Combine::kArgMax:
      return "REDUCE_MAX";
    case Combine::kLast:
      break;
  }
  return "REDUCE_LAST";
}

void DefineCombine(KernelWriter& kernel, Combine combine, Arithmetic type) {
  kernel.Define("REDUCTION", ReductionName(combine));
  kernel.Define("COMBINE(type, a, b)", "reduce_pair(REDUCTION, type, a, b)");
  kernel.Define("BETTER(a, b)", combine == Combine::kArgMin ? "((a) < (b))" : "((a) > (b))");
  kernel.Input("identity", Expression::Literal(type, Identity(combine, type)), {});
}

}  // namespace litegpu
