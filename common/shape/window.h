#ifndef LITEGPU_COMMON_SHAPE_WINDOW_H_
#define LITEGPU_COMMON_SHAPE_WINDOW_H_

// Output sizes and padding of the ops that slide a window over an image.

#include <array>
#include <cstdint>

#include "common/shape/shape.h"

namespace litegpu {

inline constexpr int kSpatialAxes = 3;
using Spatial = std::array<int64_t, kSpatialAxes>;

// A channels-last tensor with one to three spatial axes (BWC, BHWC, BHWDC).
// Missing axes come first and have size 1, so all three are the same code.
struct ImageShape {
  static absl::StatusOr<ImageShape> From(const Shape& shape);
  Shape ToShape(int rank) const;

  int64_t batch = 1;
  Spatial size = {1, 1, 1};
  int64_t channels = 1;
};

// Aligns up to three values with the last spatial axes.
Spatial ToSpatial(const Dims& values, int64_t missing = 1);

enum class Padding { kValid, kSame, kExplicit };

// What padding holds. A symmetric one mirrors the edge's element too.
enum class PadMode : uint8_t { kConstant, kReflect, kSymmetric };

struct WindowOptions {
  Spatial filter = {1, 1, 1};
  Spatial stride = {1, 1, 1};
  Spatial dilation = {1, 1, 1};
  Padding padding = Padding::kValid;
  Spatial before = {0, 0, 0};  // For kExplicit.
  Spatial after = {0, 0, 0};
};

// Tap `k` of output `o` reads input `o * stride + k * dilation - before`.
struct WindowAxis {
  int64_t span() const { return (filter - 1) * dilation + 1; }
  // The padding that the last window reaches into; negative if input is left.
  int64_t after() const { return (output - 1) * stride + span() - before - input; }
  bool operator==(const WindowAxis&) const = default;

  int64_t input = 1;
  int64_t output = 1;
  int64_t filter = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
};

struct Window {
  Spatial Each(int64_t WindowAxis::* field) const {
    return {axes[0].*field, axes[1].*field, axes[2].*field};
  }
  int64_t Product(int64_t WindowAxis::* field) const {
    return axes[0].*field * axes[1].*field * axes[2].*field;
  }
  int64_t input_pixels() const { return Product(&WindowAxis::input); }
  int64_t output_pixels() const { return Product(&WindowAxis::output); }
  int64_t taps() const { return Product(&WindowAxis::filter); }
  bool mirrored() const { return mode != PadMode::kConstant; }
  // Whether some tap reads no pixel.
  bool padded() const;
  // Whether output pixel i reads input pixel i and nothing else.
  bool pointwise() const;

  std::array<WindowAxis, kSpatialAxes> axes;
  PadMode mode = PadMode::kConstant;
};

// The window of a convolution, depthwise convolution or pooling. The odd unit
// of SAME padding goes at the end.
absl::StatusOr<Window> SlideWindow(const Spatial& input, const WindowOptions& options);

// The output size of a transposed convolution or an unpooling, which undo the
// SlideWindow of that size.
absl::StatusOr<Spatial> TransposedOutputSize(const Spatial& input, const WindowOptions& options);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_SHAPE_WINDOW_H_
