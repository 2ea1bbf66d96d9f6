// MediaPipe's ops that crop an image around landmarks, and map landmarks back, in their second
// versions. A transform is a 4 x 4 matrix, of which only the top two rows count.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "common/builder/ops/resize.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct LandmarkFrameOptions {
  Dims subset_idxs;
  int32_t left_rotation_idx = 0;
  int32_t right_rotation_idx = 0;
  float target_rotation_radians = 0;
  int32_t output_height = 0;
  int32_t output_width = 0;
  float scale_x = 0;
  float scale_y = 0;
  LITEGPU_FIELDS(subset_idxs, left_rotation_idx, right_rotation_idx, target_rotation_radians,
                 output_height, output_width, scale_x, scale_y)
};

struct WarpOptions {
  std::string mode = "bilinear";
  int32_t output_height = 0;
  int32_t output_width = 0;
  LITEGPU_FIELDS(mode, output_height, output_width)
};

struct Points {
  Tensor x;
  Tensor y;
};

// The coordinates along the last axis.
Points PointsOf(const Tensor& list) {
  return {Take(list, list.rank() - 1, 0), Take(list, list.rank() - 1, 1)};
}

Points Transformed(const Points& points, const Tensor& matrix) {
  const Tensor entries = Reshape(matrix, {16});
  const auto row = [&](int first) {
    return Take(entries, 0, first) * points.x + Take(entries, 0, first + 1) * points.y +
           Take(entries, 0, first + 3);
  };
  return {row(0), row(4)};
}

// The transform from a crop's pixels to a box around some landmarks. The box is turned so that the
// line through two of them has the target angle.
absl::Status LowerLandmarkFrame(NodeContext& node, const LandmarkFrameOptions& options) {
  if (options.subset_idxs.empty() || options.output_height <= 0 || options.output_width <= 0)
    return Unsupported("version 2, with subset_idxs and an output size, is supported");
  const Tensor all = Reshape(node.Real(0), {ElementCount(node.ShapeOf(0)) / 3, 3});
  const auto [least, most] = std::ranges::minmax(options.subset_idxs);
  if (least < 0 || most >= all.shape[0])
    return Invalid("subset_idxs does not fit ", all.shape[0], " landmarks");
  const Points line =
      PointsOf(Take(all, 0, options.right_rotation_idx) - Take(all, 0, options.left_rotation_idx));
  const Tensor angle = options.target_rotation_radians - Apply(Opcode::kAtan2, line.y, line.x);
  const Tensor cos = Apply(Opcode::kCos, angle);
  const Tensor sin = Apply(Opcode::kSin, angle);

  const Points subset = PointsOf(GatherAxis(all, 0, node.builder().Integers(options.subset_idxs)));
  const Tensor turned =
      Stack({cos * subset.x - sin * subset.y, sin * subset.x + cos * subset.y}, 0);
  const Tensor low = Reshape(ReduceAxes(turned, Combine::kMin, {1}), {2});
  const Tensor high = Reshape(ReduceAxes(turned, Combine::kMax, {1}), {2});
  const Points center = PointsOf((low + high) * 0.5);
  const Points size =
      PointsOf((high - low) * node.builder().Floats({options.scale_x, options.scale_y}));
  const Points corner = {center.x - size.x * 0.5, center.y - size.y * 0.5};
  const Points pixel = {size.x / options.output_width, size.y / options.output_height};

  const std::vector<std::pair<int, Tensor>> entries = {
      {0, cos * pixel.x},  {1, sin * pixel.y}, {3, cos * corner.x + sin * corner.y},
      {4, -sin * pixel.x}, {5, cos * pixel.y}, {7, cos * corner.y - sin * corner.x}};
  const Tensor places = Positions(node.builder(), 16);
  Tensor matrix = Cast(Equal(Apply(Opcode::kRem, places, 5), 0), DataType::kFloat32);
  for (const auto& [place, entry] : entries) matrix = Select(Equal(places, place), entry, matrix);
  return node.Set(Reshape(matrix, {1, 4, 4}));
}

// The transform maps the centres of pixels. A point outside the image gives zero.
absl::Status LowerWarp(NodeContext& node, const WarpOptions& options) {
  if (options.mode != "bilinear" || options.output_height <= 0 || options.output_width <= 0)
    return Unsupported("the bilinear mode, with an output size, is supported");
  const Tensor image = node.Real(0);
  RETURN_IF_ERROR(RequireRank(image, 4));
  const auto centers = [&](int64_t count, int axis) {
    return Cast(Positions(node.builder(), count, axis, 3), DataType::kFloat32) + 0.5;
  };
  const Points source = Transformed(
      {centers(options.output_width, 2), centers(options.output_height, 1)}, node.Real(1));
  const Points at = {source.x - 0.5, source.y - 0.5};
  const auto within = [](const Tensor& place, int64_t size) {
    return And(LessEqual(0, place), LessEqual(place, static_cast<double>(size - 1)));
  };
  const Tensor inside = And(within(at.x, image.shape[2]), within(at.y, image.shape[1]));
  return node.Set(Select(InsertAxis(inside, 3), SampleLinearly(image, at.x, at.y), 0));
}

absl::Status LowerTransformLandmarks(NodeContext& node) {
  const Tensor landmarks = node.Real(0);
  if (landmarks.rank() != 3 || (landmarks.shape[2] != 2 && landmarks.shape[2] != 3))
    return Invalid("landmarks ", ToString(landmarks.shape), " are not version 2's [1, n, 2 or 3]");
  const Points moved = Transformed(PointsOf(landmarks), node.Real(1));
  const Tensor coordinate = Positions(node.builder(), landmarks.shape[2]);
  return node.Set(Select(Equal(coordinate, 0), InsertAxis(moved.x, 2),
                         Select(Equal(coordinate, 1), InsertAxis(moved.y, 2), landmarks)));
}

// The second input holds a point (x, y) for each pixel of the result.
absl::Status LowerResampler(NodeContext& node) {
  const Tensor warp = node.Real(1);
  RETURN_IF_ERROR(RequireRank(warp, 4));
  const Points at = PointsOf(warp);
  return node.Set(SampleLinearly(node.Real(0), at.x, at.y));
}

}  // namespace

OpList LandmarkOps() {
  return {
      {.op = Custom("Landmarks2TransformMatrix"),
       .max_version = 2,
       .types = kFloats,
       .lower = LowerLandmarkFrame,
       .options_in_map = true},
      {.op = Custom("TransformTensorBilinear"),
       .max_version = 2,
       .types = kFloats,
       .lower = LowerWarp,
       .options_in_map = true},
      {.op = Custom("TransformLandmarks"),
       .max_version = 2,
       .types = kFloats,
       .lower = LowerTransformLandmarks},
      {.op = Custom("Resampler"), .types = kFloats, .lower = LowerResampler, .stubbed = true},
  };
}

}  // namespace litegpu
