#include "common/codegen/horizontal_fusion.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/base/integers.h"
#include "common/codegen/fused_source.h"

namespace litegpu {

namespace {

int64_t ThreadsOfGroup(const Dispatch& dispatch) {
  return dispatch.group_size[0] * dispatch.group_size[1];
}

// Whether its threads work together, so that its groups must keep their size.
bool Cooperates(const Dispatch& dispatch) {
  return dispatch.shared_bytes > 0 || dispatch.needs.subgroup_arithmetic ||
         dispatch.needs.full_subgroups || dispatch.needs.matrices;
}

// Whether it takes so little time that the registers and shared memory of others cost it nothing.
bool IsBrief(const Dispatch& dispatch, const DeviceInfo& device) {
  constexpr double kFlopsOfACore = 1 << 22;
  constexpr double kBytesOfACore = 1 << 18;
  return dispatch.flops <= kFlopsOfACore * device.traits.cores &&
         dispatch.bytes <= kBytesOfACore * device.traits.cores;
}

// The parts' shared arrays add up, and that may keep groups off the cores for a second wave, but no
// longer. A core has about twice what one group may take.
bool FitsSharedMemory(const Dispatch& fused, const DeviceInfo& device) {
  const int64_t most = device.limits.shared_bytes;
  return fused.shared_bytes <= most / 2 ||
         (fused.shared_bytes <= most &&
          fused.groups[0] <= device.traits.cores * (2 * most / fused.shared_bytes) * 2);
}

// The dispatches that are to be one.
class Bundle {
 public:
  explicit Bundle(const Target& target) : target_(&target) {}

  bool Takes(const Dispatch& next) const {
    // The program grows with each, and so does the time that it takes to compile.
    constexpr size_t kMostParts = 8;
    const DeviceInfo& device = target_->device;
    const auto agrees = [&](const Dispatch& part) {
      if (!device.features.branched_barriers && (Cooperates(part) || Cooperates(next)))
        return false;
      return (part.path == next.path || (IsBrief(part, device) && IsBrief(next, device))) &&
             (!Cooperates(part) || !Cooperates(next) ||
              ThreadsOfGroup(part) == ThreadsOfGroup(next));
    };
    if (parts_.size() >= kMostParts || !std::ranges::all_of(parts_, agrees)) return false;
    std::vector<const Dispatch*> all = Parts();
    all.push_back(&next);
    const Dispatch fused = Outline(all);
    const auto textures = std::ranges::count_if(
        fused.binding_kinds, [](BindingKind kind) { return kind != BindingKind::kBuffer; });
    return std::ssize(fused.bindings) <= device.limits.bindings && textures <= kMostTextures &&
           !WritesATexture(fused) && FitsSharedMemory(fused, device) &&
           fused.groups[0] <= device.limits.groups && fused.flops <= target_->most_dispatch_flops;
  }

  void Add(Dispatch dispatch) { parts_.push_back(std::move(dispatch)); }

  // Appends the one dispatch, or its parts if the driver has refused that.
  void MoveTo(std::vector<Dispatch>& dispatches) && {
    if (parts_.size() > 1) {
      // The longest groups start first, and like bundles get one order, so as to share a program.
      std::ranges::stable_sort(parts_, {}, [](const Dispatch& part) {
        return std::tuple(-part.rounds, part.FamilyKey(), part.groups);
      });
      Dispatch fused = Fused();
      if (!target_->refuses || !target_->refuses(fused))
        return dispatches.push_back(std::move(fused));
    }
    std::ranges::move(parts_, std::back_inserter(dispatches));
  }

 private:
  // Every device with textures binds so many.
  static constexpr int kMostTextures = 8;

  std::vector<const Dispatch*> Parts() const {
    std::vector<const Dispatch*> all;
    all.reserve(parts_.size());
    for (const Dispatch& part : parts_) all.push_back(&part);
    return all;
  }

  static bool WritesATexture(const Dispatch& fused) {
    for (size_t slot = 0; slot < fused.bindings.size(); ++slot) {
      const auto writes_it = [&](const Dispatch::Binding& binding) {
        return binding.written && binding.value == fused.bindings[slot].value;
      };
      if (fused.binding_kinds[slot] != BindingKind::kBuffer &&
          std::ranges::any_of(fused.bindings, writes_it))
        return true;
    }
    return false;
  }

  // The fused dispatch's grid, bindings and costs, and where each part is in them.
  static Dispatch Outline(const std::vector<const Dispatch*>& parts) {
    const auto rank = [](const Dispatch* part) {
      return std::pair(Cooperates(*part), ThreadsOfGroup(*part));
    };
    const int64_t threads = ThreadsOfGroup(*std::ranges::max(parts, {}, rank));
    Dispatch fused = {.groups = {0, 1, 1}, .group_size = {threads, 1, 1}};
    size_t constants = 0;
    for (const Dispatch* part : parts) {
      Dispatch::Part& placed = fused.parts.emplace_back();
      placed.first_group = fused.groups[0];
      fused.groups[0] += CeilDiv(
          part->groups[0] * part->groups[1] * part->groups[2] * ThreadsOfGroup(*part), threads);
      for (size_t slot = 0; slot < part->bindings.size(); ++slot) {
        Dispatch::Binding binding = part->bindings[slot];
        if (binding.value == Dispatch::kConstants) binding.index += constants;
        if (binding.value == Dispatch::kGuard) binding.index = fused.parts.size() - 1;
        placed.slots.push_back(fused.Bind(binding, part->binding_kinds[slot]));
      }
      constants += part->constants.size();
      fused.shared_bytes += part->shared_bytes;
      fused.flops += part->flops;
      fused.bytes += part->bytes;
      fused.rounds = std::max(fused.rounds, part->rounds);
    }
    return fused;
  }

  Dispatch Fused() const {
    Dispatch fused = Outline(Parts());
    for (size_t index = 0; index < parts_.size(); ++index) {
      Dispatch part = parts_[index];
      const absl::string_view plus = index > 0 ? "+" : "";
      absl::StrAppend(&fused.kernel, plus, part.kernel);
      absl::StrAppend(&fused.choice, index > 0 ? " + " : "", part.choice);
      fused.chosen_by = std::max(fused.chosen_by, part.chosen_by);
      fused.needs |= part.needs;
      if (fused.why_float32.empty()) fused.why_float32 = part.why_float32;
      fused.origins.insert(fused.origins.end(), part.origins.begin(), part.origins.end());
      std::ranges::move(std::exchange(part.constants, {}), std::back_inserter(fused.constants));
      fused.parts[index].first_size = fused.sizes.size();
      for (const NamedSize& size : part.sizes) {
        fused.sizes.push_back({.name = NameInPart(size.name, index),
                               .value = size.value,
                               .passed = false,
                               .shared = size.shared});
      }
      fused.parts[index].dispatch = std::make_shared<const Dispatch>(std::move(part));
    }
    // They serve only to tell programs apart. Shared arrays must not grow, as their sum just fits.
    fused.definitions = fused.BuffersText();
    for (const Dispatch::Part& part : fused.parts) {
      absl::StrAppend(&fused.definitions, ToHex(part.dispatch->FamilyKey()), " ",
                      absl::StrJoin(part.dispatch->groups, "x"), " ",
                      absl::StrJoin(part.slots, ","), " ", part.dispatch->shared_bytes, "\n");
    }
    std::ranges::sort(fused.origins);
    fused.origins.erase(std::ranges::unique(fused.origins).begin(), fused.origins.end());
    return fused;
  }

  const Target* target_;
  std::vector<Dispatch> parts_;
};

}  // namespace

std::vector<Dispatch> FuseHorizontally(std::vector<Dispatch> independent, const Target& target) {
  // It keeps the work linear where thousands are independent.
  constexpr ptrdiff_t kMostOpen = 4;
  if (independent.size() < 2) return independent;
  std::vector<Bundle> bundles;
  for (Dispatch& dispatch : independent) {
    const auto open = bundles.end() - std::min(std::ssize(bundles), kMostOpen);
    const auto taker =
        std::find_if(open, bundles.end(), [&](const Bundle& one) { return one.Takes(dispatch); });
    (taker != bundles.end() ? *taker : bundles.emplace_back(target)).Add(std::move(dispatch));
  }
  std::vector<Dispatch> fused;
  for (Bundle& bundle : bundles) std::move(bundle).MoveTo(fused);
  return fused;
}

}  // namespace litegpu
