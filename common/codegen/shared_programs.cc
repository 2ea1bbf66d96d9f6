#include "common/codegen/shared_programs.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

namespace litegpu {

namespace {

void ShareOne(const std::vector<Dispatch*>& family, const Target& target) {
  Dispatch shared = *family.front();
  std::vector<size_t> passed_anyway;
  for (size_t i = 0; i < shared.sizes.size(); ++i) {
    NamedSize& size = shared.sizes[i];
    const auto [least, most] = std::ranges::minmax(
        family | std::views::transform([&](const Dispatch* one) { return one->sizes[i].value; }));
    size.passed = size.shared == NamedSize::Shared::kPassed && least != most;
    size.value = size.shared == NamedSize::Shared::kMost ? most : least;
    const auto passes = [&](const Dispatch* one) { return one->sizes[i].passed; };
    if (!size.passed && std::ranges::all_of(family, passes)) passed_anyway.push_back(i);
  }
  auto room = MostPassedSizes(target.device) - std::ssize(shared.PassedSizes());
  if (room < 0) return;
  // Other plans may then share the program too.
  for (const size_t i : passed_anyway) shared.sizes[i].passed = room-- > 0;
  if (target.refuses && target.refuses(shared)) return;
  for (Dispatch* dispatch : family) {
    for (size_t i = 0; i < shared.sizes.size(); ++i) {
      dispatch->sizes[i].passed = shared.sizes[i].passed;
      if (!shared.sizes[i].passed) dispatch->sizes[i].value = shared.sizes[i].value;
    }
  }
}

}  // namespace

void SharePrograms(std::span<Dispatch> dispatches, const Target& target) {
  // Those that keep their sizes share only with the same work, as in layers with other scales.
  using Work = std::tuple<Grid, double, double>;
  std::map<std::pair<Digest, Work>, std::vector<Dispatch*>> families;
  for (Dispatch& dispatch : dispatches) {
    const Work work =
        dispatch.MayPassSizes() ? Work() : Work(dispatch.groups, dispatch.flops, dispatch.bytes);
    families[{dispatch.FamilyKey(), work}].push_back(&dispatch);
  }
  for (const auto& [key, family] : families) {
    if (family.size() > 1) ShareOne(family, target);
  }
}

}  // namespace litegpu
