#ifndef LITEGPU_COMMON_ENGINE_PLAN_CACHE_H_
#define LITEGPU_COMMON_ENGINE_PLAN_CACHE_H_

// Recent plans, found by what they were made for. Tensors are known by the front end's numbers.

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"
#include "common/shape/shape.h"

namespace litegpu {

// The tensors of the call at hand.
class CallTensors {
 public:
  virtual ~CallTensors() = default;
  virtual Shape ShapeOf(int tensor) = 0;
  // Empty if the value is not known yet.
  virtual std::span<const std::byte> BytesOf(int tensor) = 0;
  // For a tensor that stays on the device, the first tensor that is bound to the same buffer.
  virtual std::optional<int> FirstSharerOf(int tensor) = 0;
};

// All that a plan took for granted.
struct PlanKey {
  bool HoldsFor(CallTensors& call) const;

  std::map<int, Shape> shapes;
  // Of the tensors whose values decide a shape.
  std::map<int, std::vector<std::byte>> values;
  std::map<int, std::optional<int>> first_sharers;
};

template <typename Plan>
class PlanCache {
 public:
  // Null if there is none. The plan counts as just used.
  Plan* Find(CallTensors& call) {
    const auto found = std::ranges::find_if(
        entries_, [&](const Entry& entry) { return entry.key.HoldsFor(call); });
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return latest();
  }

  // The oldest plan goes before `make` takes memory. The others keep the weights on the device.
  absl::StatusOr<Plan*> Add(PlanKey key, absl::FunctionRef<absl::StatusOr<Plan>()> make) {
    if (entries_.size() >= kPlansKept) entries_.pop_back();
    const auto same_shapes = [&](const PlanKey& seen) {
      return seen.shapes == key.shapes && seen.values == key.values;
    };
    if (!shapes_vary() && std::ranges::none_of(shapes_seen_, same_shapes))
      shapes_seen_.push_back(key);
    ASSIGN_OR_RETURN(Plan plan, make());
    entries_.push_front({std::move(key), std::move(plan)});
    return latest();
  }

  void EraseIf(absl::FunctionRef<bool(const Plan&)> unwanted) {
    entries_.remove_if([&](const Entry& entry) { return unwanted(entry.plan); });
  }

  // The plan that was found or added last, or null.
  Plan* latest() { return entries_.empty() ? nullptr : &entries_.front().plan; }
  // Whether so many sets of shapes have come that more are to be expected.
  bool shapes_vary() const { return shapes_seen_.size() >= kVaryingShapes; }

 private:
  // Each plan has its own memory for inputs and results; all else is shared.
  static constexpr size_t kPlansKept = 4;
  static constexpr size_t kVaryingShapes = 3;

  struct Entry {
    PlanKey key;
    Plan plan;
  };

  std::list<Entry> entries_;  // The most recently used first.
  std::vector<PlanKey> shapes_seen_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_ENGINE_PLAN_CACHE_H_
