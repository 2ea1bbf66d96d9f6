#ifndef LITEGPU_DELEGATE_OPS_SHARED_H_
#define LITEGPU_DELEGATE_OPS_SHARED_H_

// Steps that ops of several families have in common.

#include "common/builder/ops/resize.h"
#include "common/shape/window.h"
#include "delegate/lowering/node_context.h"
#include "delegate/model/option_fields.h"

namespace litegpu {

struct ActivationOptions {
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(activation)
};

struct AddOptions {
  Activation activation = Activation::kNone;
  bool pot_scale_int16 = true;
  LITEGPU_FIELDS(activation, pot_scale_int16)
};

struct PoolOptions {
  PaddingKind padding = PaddingKind::kValid;
  int32_t stride_w = 1;
  int32_t stride_h = 1;
  int32_t filter_w = 1;
  int32_t filter_h = 1;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(padding, stride_w, stride_h, filter_w, filter_h, activation)
};

struct TransposedConvOptions {
  PaddingKind padding = PaddingKind::kValid;
  int32_t stride_w = 1;
  int32_t stride_h = 1;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(padding, stride_w, stride_h, activation)
};

struct Resize2dOptions {
  bool align_corners = false;
  bool half_pixel_centers = false;
  LITEGPU_FIELDS(align_corners, half_pixel_centers)
};

struct AxisOptions {
  int32_t axis = 0;
  LITEGPU_FIELDS(axis)
};

struct GatherOptions {
  int32_t axis = 0;
  int32_t batch_dims = 0;
  LITEGPU_FIELDS(axis, batch_dims)
};

struct ConcatenationOptions {
  int32_t axis = 0;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(axis, activation)
};

struct ReshapeOptions {
  CountedList<int32_t> new_shape;
  LITEGPU_FIELDS(new_shape)
};

struct SqueezeOptions {
  CountedList<int32_t> squeeze_dims;
  LITEGPU_FIELDS(squeeze_dims)
};

struct PackOptions {
  int32_t values_count = 0;
  int32_t axis = 0;
  LITEGPU_FIELDS(values_count, axis)
};

struct UnpackOptions {
  int32_t num = 0;
  int32_t axis = 0;
  LITEGPU_FIELDS(num, axis)
};

struct ReducerOptions {
  bool keep_dims = false;
  LITEGPU_FIELDS(keep_dims)
};

struct StridedSliceOptions {
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  int32_t shrink_axis_mask = 0;
  bool offset = false;
  LITEGPU_FIELDS(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask, offset)
};

inline bool IsMasked(int32_t mask, size_t i) { return (mask >> i & 1) != 0; }

inline Padding PaddingOf(PaddingKind kind) {
  return kind == PaddingKind::kSame ? Padding::kSame : Padding::kValid;
}
bool SameQuantization(const TensorInfo& a, const TensorInfo& b);
WindowOptions WindowOf(const PoolOptions& options);
WindowOptions WindowOf(const TransposedConvOptions& options);

inline ResizeOptions ResizeOf(const Resize2dOptions& options, Interpolation interpolation) {
  return {interpolation, options.align_corners, options.half_pixel_centers};
}

absl::Status RequireRank(const Tensor& tensor, int rank);

// Whether a RESHAPE takes its shape from its second input, and not from its options.
bool ReshapesByInput(const NodeContext& node);

// A real zero as `tensor` stores it, in the type of the node's first input.
Tensor StoredZero(const NodeContext& node, const TensorInfo& tensor);

// Fails the inference if an integer divisor is zero.
void RequireNonZero(const Tensor& divisor);

bool HasZeroPoints(const TensorInfo& tensor);

Tensor GeluOf(const Tensor& x, bool approximate);
// log(1 + x), which keeps its precision near 0.
Tensor LogOfOnePlus(const Tensor& x);
Tensor Softplus(const Tensor& x);

// Pairs (real, imaginary) along a new last axis, and back.
Tensor ComplexParts(const Tensor& complex);
Tensor FromComplexParts(const Tensor& parts);

// Cuts or pads with zeros to `length`.
Tensor FitAxis(const Tensor& x, int axis, int64_t length);

// Sets the output to the first input at the indices that the second holds.
absl::Status SetGathered(const NodeContext& node, int64_t given_axis, int64_t batch_dims);

// The spectrum of real rows, cut or padded to `length`, as pairs up to the Nyquist frequency.
Tensor RealSpectrum(const Tensor& x, int64_t length);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_SHARED_H_
