#ifndef LITEGPU_COMMON_DEVICE_OPTIONAL_FEATURES_H_
#define LITEGPU_COMMON_DEVICE_OPTIONAL_FEATURES_H_

// The features that can be turned off one by one, by the option `disable` or by a failed check.

#include <array>

#include "common/device/device_info.h"

namespace litegpu {

enum class Feature {
  kSubgroups,
  kHalfArithmetic,
  kDotProducts,
  kMatrices,
  kMma,
  kTextures,
  kNarrowStores,
  kCommandBuffers,
  kComputeQueue,
  kBranchedBarriers,
};

// In the order of Feature.
inline constexpr std::array kFeatureNames = {
    "subgroups", "fp16",          "dot_products",    "matrices",      "mma",
    "textures",  "narrow_stores", "command_buffers", "compute_queue", "branched_barriers"};

inline absl::string_view Name(Feature feature) {
  return kFeatureNames[static_cast<size_t>(feature)];
}

// NVIDIA's instruction for tensor cores, for which it is known what each thread holds.
inline constexpr int kMmaLanes = 32;
inline constexpr MatrixShape kMmaShape = {16, 8, 16, MatrixShape::Types::kHalfIntoFloat};
bool HasMma(const Features& features);

// Also turns off what builds on it.
void Disable(Feature feature, Features& features);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_OPTIONAL_FEATURES_H_
