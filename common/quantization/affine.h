#ifndef LITEGPU_COMMON_QUANTIZATION_AFFINE_H_
#define LITEGPU_COMMON_QUANTIZATION_AFFINE_H_

// Between stored integers and the real numbers that they stand for.

#include <optional>
#include <vector>

#include "common/builder/builder.h"

namespace litegpu {

// real = scale * (stored - zero_point)
struct Affine {
  // Whether the parameters are valid for such a tensor. The functions below expect that.
  absl::Status Check(DataType type, const Shape& shape) const;

  // One, or one for each index along `axis`.
  std::vector<float> scales;
  Dims zero_points;
  int axis = 0;
};

// Readers apply these three as they load, so the data stays narrow in memory.

// `stored` less its zero point.
Tensor Center(const Tensor& stored, const Affine& affine);
Tensor Dequantize(const Tensor& stored, const Affine& affine);
// Along each axis, `scales` and `zero_points` have an element for each block, or one for all. The
// last block may be cut short, and zero points may be floats.
Tensor DequantizeBlocks(const Tensor& stored, const Shape& block, const Tensor& scales,
                        const std::optional<Tensor>& zero_points = std::nullopt);

// Rounds halves away from zero, and saturates.
Tensor Quantize(const Tensor& real, const Affine& affine, DataType type);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_AFFINE_H_
