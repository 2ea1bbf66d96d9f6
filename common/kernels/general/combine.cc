#include "common/kernels/general/combine.h"

namespace litegpu {

namespace {

const char* CombineMacro(Combine combine) {
  switch (combine) {
    case Combine::kSum:
      return "combine_add";
    case Combine::kProduct:
      return "combine_mul";
    case Combine::kMin:
    case Combine::kArgMin:
      return "combine_min";
    case Combine::kMax:
    case Combine::kArgMax:
      return "combine_max";
    case Combine::kLast:
      break;
  }
  return "combine_last";
}

}  // namespace

void DefineCombine(KernelWriter& kernel, Combine combine, Arithmetic type) {
  kernel.Define("COMBINE", CombineMacro(combine));
  kernel.Define("BETTER(a, b)", combine == Combine::kArgMin ? "((a) < (b))" : "((a) > (b))");
  kernel.Input("identity", Expression::Literal(type, Identity(combine, type)), {});
}

}  // namespace litegpu
