#include "common/codegen/shared_programs.h"

#include <algorithm>
#include <map>
#include <vector>

namespace litegpu {

namespace {

void ShareOne(const std::vector<Dispatch*>& family, const Target& target) {
  Dispatch shared = *family.front();
  for (size_t i = 0; i < shared.sizes.size(); ++i) {
    const auto passes = [&](const Dispatch* one) { return one->sizes[i].passed; };
    const auto differs = [&](const Dispatch* one) {
      return one->sizes[i].value != shared.sizes[i].value;
    };
    shared.sizes[i].passed =
        std::ranges::all_of(family, passes) || std::ranges::any_of(family, differs);
  }
  if (std::ssize(shared.PassedSizes()) > MostPassedSizes(target.device) ||
      (target.refuses && target.refuses(shared)))
    return;
  for (Dispatch* dispatch : family) {
    for (size_t i = 0; i < shared.sizes.size(); ++i)
      dispatch->sizes[i].passed = shared.sizes[i].passed;
  }
}

}  // namespace

void SharePrograms(std::span<Dispatch> dispatches, const Target& target) {
  std::map<Digest, std::vector<Dispatch*>> families;
  for (Dispatch& dispatch : dispatches) {
    if (dispatch.chosen_by == ChosenBy::kDefault)
      families[dispatch.FamilyKey()].push_back(&dispatch);
  }
  for (const auto& [key, family] : families) {
    if (family.size() > 1) ShareOne(family, target);
  }
}

}  // namespace litegpu
