#include "common/kernels/general/row_reductions.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/kernels/general/combine.h"

namespace litegpu {

void DefineByReduction(KernelWriter& kernel, absl::string_view name, const ByReduction& formulas,
                       const Reading& reading) {
  std::string choices;
  for (const auto& [index, formula] : formulas) {
    kernel.Formula(absl::StrCat(name, "_", index), formula, reading, RowReduce::kMostReductions);
    absl::SubstituteAndAppend(
        &choices,
        "(i) == $1 ? $0_$1(row, col, (r).of[0], (r).of[1], (r).of[2], (r).of[3]) : ", name, index);
  }
  kernel.Define(absl::StrCat(name, "(i, row, col, r)"),
                absl::StrCat("(", choices, "SPLAT(Vector, 0))"));
}

void DefineReductions(KernelWriter& kernel, const RowReduce& reduce, Arithmetic type,
                      const ByReduction& terms, const Reading& reading) {
  kernel.DefineTypes(type, reading.width);
  kernel.Define("REDUCTIONS", reduce.combines.size());
  std::string hows;
  std::string identities;
  for (size_t i = 0; i < reduce.combines.size(); ++i) {
    absl::SubstituteAndAppend(&hows, "(i) == $0 ? $1 : ", i, ReductionName(reduce.combines[i]));
    if (reduce.combines[i] == Combine::kSum) continue;
    kernel.Input(absl::StrCat("identity_", i),
                 Expression::Literal(type, Identity(reduce.combines[i], type)), {});
    absl::SubstituteAndAppend(&identities, "(i) == $0 ? identity_$0(0, 0) : ", i);
  }
  kernel.Define("how(i)", absl::StrCat("(", hows, "REDUCE_ADD)"));
  kernel.Define("identity(i)", absl::StrCat("(", identities, "SPLAT(Scalar, 0))"));
  DefineByReduction(kernel, "term", terms, reading);
}

int ThreadsOfOneRow(const DeviceInfo& device) {
  return std::bit_floor(static_cast<unsigned>(
      std::min<int64_t>(device.limits.group_size, device.traits.fast_shared_memory ? 256 : 128)));
}

}  // namespace litegpu
