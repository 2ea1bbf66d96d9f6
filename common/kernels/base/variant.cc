#include "common/kernels/base/variant.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/graph/work.h"

namespace litegpu {

NamedValues Choice::Named() const {
  NamedValues named;
  for (size_t i = 0; i < values.size(); ++i) named[variant->space[i].name] = values[i];
  return named;
}

absl::StatusOr<Choice> Choice::With(const NamedValues& changes) const {
  Choice changed = *this;
  const std::vector<Parameter>& space = variant->space;
  for (const auto& [name, value] : changes) {
    const auto parameter = std::ranges::find(space, name, &Parameter::name);
    if (parameter == space.end()) return Invalid(variant->name, " has no parameter ", name);
    if (std::ranges::count(parameter->values, value) == 0)
      return Invalid(name, " must be one of ", absl::StrJoin(parameter->values, ", "));
    changed.values[parameter - space.begin()] = value;
  }
  return changed;
}

std::string Choice::ToString() const {
  return absl::StrCat(variant->name, " ", absl::StrJoin(Named(), " ", absl::PairFormatter("=")));
}

Choice DefaultChoice(const Variant& variant, const Op& op, const DeviceInfo& device) {
  // A smaller op gains less than a microsecond from a program of its own.
  constexpr double kLeastSpecializedFlops = 1e6;
  // The many numbers of a long formula would each take a register if they were passed.
  constexpr size_t kLeastSpecializedTerms = 32;
  Choice choice = {&variant, variant.defaults(op, device)};
  const bool pays =
      Flops(op) >= kLeastSpecializedFlops || op.epilogue.terms().size() >= kLeastSpecializedTerms;
  const bool specialize = !device.traits.slow_compiles && !Is<Map>(op) && pays;
  choice.values.back() = specialize ? 1 : 0;
  return choice;
}

}  // namespace litegpu
