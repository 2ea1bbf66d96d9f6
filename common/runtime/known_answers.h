#ifndef LITEGPU_COMMON_RUNTIME_KNOWN_ANSWERS_H_
#define LITEGPU_COMMON_RUNTIME_KNOWN_ANSWERS_H_

// Small kernels whose results are known to the last bit, from shaders/checks/.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "common/codegen/dispatch.h"
#include "common/device/optional_features.h"

namespace litegpu {

struct KnownAnswer {
  std::optional<Feature> feature;  // Nothing for the plain path.
  Dispatch dispatch;
  // One element of the kernel's result.
  std::function<float(std::span<const float> input, int position)> element;
};

// The plain path's comes first. A feature may have several.
std::vector<KnownAnswer> KnownAnswersFor(const Features& features);

// Runs `plain`, which is the first one's program, and then `program` on its result, in one buffer
// as in an arena. It does so several times, with other inputs. A wrong result is a DataLoss error.
absl::Status Ask(Device& device, const KnownAnswer& question, const Program& plain,
                 const Program& program);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_KNOWN_ANSWERS_H_
