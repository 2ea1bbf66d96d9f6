// The sizes at which a stage is looked at, to find kernels that serve all sizes.

#ifndef LITEGPU_COMMON_PARTITION_SIZE_SAMPLES_H_
#define LITEGPU_COMMON_PARTITION_SIZE_SAMPLES_H_

#include <optional>
#include <string>
#include <vector>

#include "common/base/digest.h"
#include "common/lowering/stage.h"
#include "common/partition/plan_cache.h"

namespace litegpu {

// The first two sizes that a stage has met.
struct SizeSamples {
  // Nothing if the text is not what ToText gave.
  static std::optional<SizeSamples> Parse(absl::string_view text);
  std::string ToText() const;

  // The stage at the second size, at two larger ones and a far smaller one, and at the first, as
  // far as the model takes those. With `largest_first` the first two change places.
  std::vector<Graph> Lower(const Partition& partition, size_t begin,
                           const Capabilities& capabilities, bool largest_first) const;

  PlanKey::Inputs first;
  PlanKey::Inputs second;
};

// Equal for the same stage of the same model, in any process.
Digest StageKey(const Partition& partition, size_t begin);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_SIZE_SAMPLES_H_
