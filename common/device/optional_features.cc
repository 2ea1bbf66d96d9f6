#include "common/device/optional_features.h"

#include <algorithm>
#include <vector>

namespace litegpu {

bool HasMma(const Features& features) {
  return features.subgroup_size == kMmaLanes && features.subgroup_arithmetic &&
         std::ranges::count(features.matrix_shapes, kMmaShape) > 0;
}

void Disable(Feature feature, Features& features) {
  switch (feature) {
    case Feature::kSubgroups:
      features.subgroup_arithmetic = features.full_subgroups = false;
      features.matrix_shapes.clear();
      break;
    case Feature::kHalfArithmetic:
      features.half_arithmetic = false;
      std::erase_if(features.matrix_shapes, [](const MatrixShape& shape) {
        return shape.types == MatrixShape::Types::kHalfIntoFloat;
      });
      break;
    case Feature::kDotProducts:
      features.integer_dot = features.fast_integer_dot = false;
      features.cpu_dot = CpuDot::kNone;
      break;
    case Feature::kMatrices:
      features.matrix_shapes.clear();
      break;
    case Feature::kMma:
      std::erase(features.matrix_shapes, kMmaShape);
      break;
    case Feature::kTextures:
      features.most_texels = 0;
      break;
    case Feature::kNarrowStores:
      features.narrow_stores = false;
      break;
    case Feature::kCommandBuffers:
      features.command_buffers = false;
      break;
    case Feature::kComputeQueue:
      features.compute_queue = false;
      break;
    case Feature::kBranchedBarriers:
      features.branched_barriers = false;
      break;
  }
}

}  // namespace litegpu
