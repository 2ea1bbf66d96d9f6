#include "common/kernels/base/repeats.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace litegpu {

namespace {

bool IsResult(const Dispatch::Binding& binding) { return binding.written && binding.is_tensor(); }

bool ComputesTheSame(const Dispatch& a, const Dispatch& b) {
  const auto alike = [](const Dispatch::Binding& x, const Dispatch::Binding& y) {
    return x.value == y.value || (IsResult(x) && IsResult(y));
  };
  return a.path == b.path && a.groups == b.groups &&
         std::ranges::equal(a.sizes, b.sizes, {}, &NamedSize::value, &NamedSize::value) &&
         std::ranges::equal(a.bindings, b.bindings, alike) && a.FamilyKey() == b.FamilyKey() &&
         std::ranges::equal(a.constants, b.constants, {}, &PackedConstants::Key,
                            &PackedConstants::Key);
}

}  // namespace

ValueId SharePrepared(Launcher& launcher, size_t first, ValueId scratch) {
  std::vector<Dispatch>& all = launcher.dispatches();
  // Only in a loop does a tensor change once it has been read.
  if (all.size() != first + 1 || !launcher.graph().loops.empty()) return scratch;
  for (size_t earlier = 0; earlier < first; ++earlier) {
    if (!ComputesTheSame(all[earlier], all.back())) continue;
    all.pop_back();
    return std::ranges::find_if(all[earlier].bindings, IsResult)->value;
  }
  return scratch;
}

}  // namespace litegpu
