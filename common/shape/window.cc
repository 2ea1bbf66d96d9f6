#include "common/shape/window.h"

#include <algorithm>

#include "common/base/integers.h"

namespace litegpu {

namespace {

absl::Status CheckRange(absl::string_view name, int64_t value, int64_t least) {
  if (value >= least && value <= kMaxElements) return absl::OkStatus();
  return Invalid(name, " is ", value, "; it must be from ", least, " to ", kMaxElements);
}

absl::StatusOr<WindowAxis> CheckedAxis(int64_t input, const WindowOptions& options, int index) {
  const WindowAxis axis{.input = input,
                        .filter = options.filter[index],
                        .stride = options.stride[index],
                        .dilation = options.dilation[index]};
  RETURN_IF_ERROR(CheckRange("the input size", input, 0));
  RETURN_IF_ERROR(CheckRange("the filter size", axis.filter, 1));
  RETURN_IF_ERROR(CheckRange("the stride", axis.stride, 1));
  RETURN_IF_ERROR(CheckRange("the dilation", axis.dilation, 1));
  RETURN_IF_ERROR(CheckRange("the padding", options.before[index], 0));
  RETURN_IF_ERROR(CheckRange("the padding", options.after[index], 0));
  RETURN_IF_ERROR(CheckRange(
      "the padded size", input + axis.span() + options.before[index] + options.after[index], 1));
  return axis;
}

}  // namespace

absl::StatusOr<ImageShape> ImageShape::From(const Shape& shape) {
  const int rank = Rank(shape);
  if (rank < 3 || rank > 2 + kSpatialAxes) {
    return Invalid("shape ", ToString(shape),
                   " is not a batch, one to three spatial axes and channels");
  }
  return ImageShape{shape.front(), ToSpatial(Subshape(shape, 1, rank - 1)), shape.back()};
}

Shape ImageShape::ToShape(int rank) const {
  return Join({batch}, Shape(size.end() - (rank - 2), size.end()), {channels});
}

Spatial ToSpatial(const Dims& values, int64_t missing) {
  Spatial spatial = {missing, missing, missing};
  std::copy_backward(values.begin(), values.end(), spatial.end());
  return spatial;
}

bool Window::padded() const {
  return !mirrored() && std::ranges::any_of(axes, [](const WindowAxis& axis) {
    return axis.before > 0 || axis.after() > 0;
  });
}

bool Window::pointwise() const {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.filter == 1 && axis.before == 0 && axis.input == axis.output &&
           (axis.stride == 1 || axis.output == 1);
  });
}

absl::StatusOr<Window> SlideWindow(const Spatial& input, const WindowOptions& options) {
  Window window;
  for (int i = 0; i < kSpatialAxes; ++i) {
    ASSIGN_OR_RETURN(WindowAxis axis, CheckedAxis(input[i], options, i));
    if (options.padding == Padding::kSame) {
      axis.output = CeilDiv(axis.input, axis.stride);
      axis.before = std::max<int64_t>(axis.after(), 0) / 2;
    } else {
      int64_t padded = axis.input;
      if (options.padding == Padding::kExplicit) {
        axis.before = options.before[i];
        padded += options.before[i] + options.after[i];
      }
      axis.output = (padded - axis.span() + axis.stride) / axis.stride;
      if (axis.output < 0) {
        return Invalid("a window of ", axis.span(), " does not fit in an input of ", padded);
      }
    }
    window.axes[i] = axis;
  }
  RETURN_IF_ERROR(CheckShape(Shape(options.filter.begin(), options.filter.end())));
  return window;
}

absl::StatusOr<Spatial> TransposedOutputSize(const Spatial& input, const WindowOptions& options) {
  Spatial output;
  for (int i = 0; i < kSpatialAxes; ++i) {
    ASSIGN_OR_RETURN(const WindowAxis axis, CheckedAxis(input[i], options, i));
    output[i] = (axis.input - 1) * axis.stride + axis.span();
    if (options.padding == Padding::kSame) output[i] = axis.input * axis.stride;
    if (options.padding == Padding::kExplicit) output[i] -= options.before[i] + options.after[i];
    RETURN_IF_ERROR(CheckRange("the output size", output[i], 0));
  }
  return output;
}

}  // namespace litegpu
