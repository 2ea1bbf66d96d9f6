// Non-max suppression, and the detectors' last steps that are built around it.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "common/builder/ops/selection.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct PostProcessOptions {
  int32_t max_detections = 0;
  int32_t max_classes_per_detection = 0;
  int32_t detections_per_class = 100;
  bool use_regular_nms = false;
  float nms_score_threshold = 0;
  float nms_iou_threshold = 0;
  int32_t num_classes = 0;
  float y_scale = 0;
  float x_scale = 0;
  float h_scale = 0;
  float w_scale = 0;
  LITEGPU_FIELDS(max_detections, max_classes_per_detection, detections_per_class, use_regular_nms,
                 nms_score_threshold, nms_iou_threshold, num_classes, y_scale, x_scale, h_scale,
                 w_scale)
};

struct CombinedOptions {
  bool pad_per_class = false;
  bool clip_boxes = true;
  LITEGPU_FIELDS(pad_per_class, clip_boxes)
};

struct FlexSuppressionOptions {
  bool pad_to_max_output_size = false;
  LITEGPU_FIELDS(pad_to_max_output_size)
};

Tensor RealScalar(const NodeContext& node, int input) { return Reshape(node.Real(input), {}); }

// Version 3 gives positions, and 4 also their count. Version 5 also takes a sigma, and gives
// scores. Unlike the host, TensorFlow breaks ties in order, keeps a box whose overlap equals the
// limit, and has no limit when suppression is soft.
absl::Status SetSuppressed(NodeContext& node, bool padded) {
  const bool of_host = node.node().code != OpCode::kCustom;
  const Tensor boxes = node.Real(0);
  const Tensor scores = node.Real(1);
  SuppressionRule rule = {.least_score = RealScalar(node, 4),
                          .most_overlap = RealScalar(node, 3),
                          .inclusive = of_host,
                          .heap_ties = of_host};
  GraphBuilder& builder = node.builder();
  const bool gives_scores = node.output_count() == 3;
  if (gives_scores) {
    const Tensor sigma = RealScalar(node, 5);
    builder.RequireRange(Less(sigma, 0), 0, {0}, "Invalid sigma value for soft NMS");
    if (!builder.IsConstant(sigma) || builder.Numbers(sigma)[0].real > 0)
      rule.decay = Select(Less(0, sigma), -0.5 / sigma, 0);
    if (!of_host) rule.most_overlap = Select(Less(0, sigma), 2, rule.most_overlap);
  }
  ASSIGN_OR_RETURN(const Size most, OneSizeIn(node, 2));
  RETURN_IF_ERROR(most.IsConstant() ? CheckShape({most.most()}) : CheckGrowth(node, {most}));
  RETURN_IF_ERROR(RequireAtMost(node, 0, most, "max_output_size is negative"));
  const Sizes sizes = SizesOf(node, 1);
  RETURN_IF_ERROR(RequireRank(scores, 1));
  RETURN_IF_ERROR(RequireSame(node, SizesOf(node, 0), Joined(sizes, {4})));
  const Picks picks =
      SuppressBoxes(boxes, Filled(scores, sizes, Lowest(scores.type)), most.most(), rule);
  ShapeEnvironment& counts = EnvironmentOf(node);
  const Size count =
      counts.Min(counts.Count(picks.Count(), std::min(most.most(), scores.count())), most);
  const Sizes length = {padded ? most : count};
  RETURN_IF_ERROR(SetBounded(node, Max(picks.positions, 0), length));
  if (gives_scores) RETURN_IF_ERROR(SetBounded(node, picks.scores, length, 1));
  return node.output_count() > 1 ? node.Set(count.On(builder), node.output_count() - 1)
                                 : absl::OkStatus();
}

absl::Status LowerSuppression(NodeContext& node) { return SetSuppressed(node, /*padded=*/true); }

absl::Status LowerFlexSuppression(NodeContext& node, const FlexSuppressionOptions& options) {
  return SetSuppressed(node, options.pad_to_max_output_size);
}

// The numbers of detections of a batch. That of one image may then decide sizes on the device.
Tensor AsCount(const NodeContext& node, const Tensor& counts, int64_t most) {
  if (counts.count() != 1) return counts;
  return Reshape(EnvironmentOf(node).Count(counts, most).On(node.builder()), counts.shape);
}

// Each but the count is [batch, detections, ...], with zeros where nothing was detected.
struct Detections {
  Detections Fitted(int64_t size) const {
    return {FitAxis(boxes, 1, size), FitAxis(classes, 1, size), FitAxis(scores, 1, size), count};
  }

  Tensor boxes;
  Tensor classes;
  Tensor scores;
  Tensor count;
};

// Suppresses within each class, and keeps the best `total` of all classes; of equal scores, those
// of the first class. Takes boxes [batch, length, 1 or classes, 4] and scores [batch, length,
// classes].
Detections DetectByClass(const Tensor& boxes, const Tensor& scores, int64_t each, int64_t total,
                         const SuppressionRule& rule) {
  const int64_t batch = scores.shape[0];
  const int64_t length = scores.shape[1];
  each = std::max<int64_t>(std::min({each, total, length}), 1);
  const Tensor class_boxes = Transpose(boxes, {0, 2, 1, 3});
  const Picks by_class = SuppressBoxes(class_boxes, Transpose(scores, {0, 2, 1}), each, rule);
  const Shape merged = {batch, scores.shape[2] * each};
  const Tensor ranked =
      Select(by_class.made(), by_class.scores, -std::numeric_limits<double>::infinity());
  const Tensor best = TopPositions(Reshape(ranked, merged), std::min(total, merged[1]));
  const Picks picks = {GatherAxis(Reshape(by_class.positions, merged), 1, best, 1),
                       GatherAxis(Reshape(by_class.scores, merged), 1, best, 1)};
  const Tensor classes = best / static_cast<double>(each);
  const Tensor rows = boxes.shape[2] == 1 ? picks.positions
                                          : classes * static_cast<double>(length) + picks.positions;
  const Tensor picked =
      GatherAxis(Reshape(class_boxes, {batch, boxes.shape[2] * length, 4}), 1, rows, 1);
  return Detections{Select(InsertAxis(picks.made(), 2), picked, 0),
                    Select(picks.made(), Cast(classes, DataType::kFloat32), 0), picks.scores,
                    picks.Count()}
      .Fitted(total);
}

// The best `found` classes of each box, in the host's order, for scores [1, length, classes].
Tensor BestClasses(const Tensor& scores, int64_t found) {
  if (found == 1) return ReduceAxes(scores, Combine::kArgMax, {2});
  // One thread works through a box's classes.
  constexpr int64_t kMostForHeap = 2048;
  const TopK top = {scores.shape[1], scores.shape[2], found,
                    /*heap_ties=*/scores.shape[2] <= kMostForHeap};
  return scores.builder->Compute(top, {scores}, DataType::kInt32, {1, top.rows, found});
}

// Suppresses once, by each box's best score, and lists the best `listed` classes of each pick.
// Takes boxes [1, length, 4] and scores [1, length, classes].
Detections DetectAcrossClasses(const Tensor& boxes, const Tensor& scores, int64_t total,
                               int64_t listed, const SuppressionRule& rule) {
  const int64_t found = std::min(listed, scores.shape[2]);
  const Tensor classes = BestClasses(scores, found);
  const Tensor best = GatherAxis(scores, 2, classes, 2);
  const Picks picks = SuppressBoxes(boxes, Take(best, 2, 0), total, rule);
  const auto of_picks = [&](const Tensor& x) { return GatherAxis(x, 1, picks.positions, 1); };
  // From [1, total, found, ...].
  const auto entries = [&](const Tensor& x) {
    const Shape inner = Subshape(x.shape, 3, x.rank());
    const Tensor made = Reshape(picks.made(), Join({1, total, 1}, Shape(inner.size(), 1)));
    return Reshape(FitAxis(Select(made, x, 0), 2, listed), Join({1, total * listed}, inner));
  };
  return {entries(Broadcast(InsertAxis(of_picks(boxes), 2), {1, total, found, 4})),
          entries(Cast(of_picks(classes), DataType::kFloat32)), entries(of_picks(best)),
          picks.Count()};
}

// Corners, from the offsets of centres and the logarithms of sizes, both relative to anchors.
Tensor DecodeBoxes(const Tensor& encodings, const Tensor& anchors,
                   const PostProcessOptions& options) {
  GraphBuilder& builder = *encodings.builder;
  const Tensor sizes = SliceAxis(anchors, 1, 2, 2);
  builder.RequireRange(ReduceAxes(Less(sizes, 0), Combine::kMax, {0, 1}), 0, {0},
                       "an anchor has a negative size");
  const Tensor centres =
      SliceAxis(encodings, 2, 0, 2) / builder.Floats({options.y_scale, options.x_scale}) * sizes +
      SliceAxis(anchors, 1, 0, 2);
  const Tensor growth =
      SliceAxis(encodings, 2, 2, 2) / builder.Floats({options.h_scale, options.w_scale});
  const Tensor halves = Apply(Opcode::kExp, growth) * (0.5 * sizes);
  const Tensor sides = Reshape(builder.Floats({-1, 1}), {2, 1});
  return Reshape(InsertAxis(centres, 2) + sides * InsertAxis(halves, 2), {1, anchors.shape[0], 4});
}

absl::Status LowerPostProcess(NodeContext& node, const PostProcessOptions& options) {
  const int64_t total = options.max_detections;
  const int64_t listed = options.max_classes_per_detection;
  if (std::min({options.max_detections, options.max_classes_per_detection, options.num_classes,
                options.use_regular_nms ? options.detections_per_class : 1}) < 1)
    return Unsupported("its numbers of detections and classes must be positive");
  if (!(options.nms_iou_threshold > 0 && options.nms_iou_threshold <= 1))
    return Unsupported("nms_iou_threshold is ", options.nms_iou_threshold, ", outside (0, 1]");
  RETURN_IF_ERROR(CheckShape({total, listed, 4}));
  const Tensor encodings = node.Real(0);
  const Tensor predictions = node.Real(1);
  const Tensor anchors = node.Real(2);
  RETURN_IF_ERROR(RequireRank(encodings, 3));
  RETURN_IF_ERROR(RequireRank(predictions, 3));
  const int64_t length = encodings.shape[1];
  const int64_t background = predictions.shape[2] - options.num_classes;
  if (encodings.shape[0] != 1 || encodings.shape[2] < 4 || anchors.rank() != 2 ||
      anchors.shape[0] < length || anchors.shape[1] != 4 ||
      Subshape(predictions.shape, 0, 2) != Shape{1, length} || background < 0 || background > 1) {
    return Invalid("boxes ", ToString(encodings.shape), ", scores ", ToString(predictions.shape),
                   " and anchors ", ToString(anchors.shape), " are not those of one image with ",
                   options.num_classes, " classes");
  }

  GraphBuilder& builder = node.builder();
  const Tensor boxes = DecodeBoxes(encodings, SliceAxis(anchors, 0, 0, length), options);
  const Tensor scores = SliceAxis(predictions, 2, background, options.num_classes);
  const SuppressionRule rule = {
      .least_score = builder.Scalar(DataType::kFloat32, NumberOf(options.nms_score_threshold)),
      .most_overlap = builder.Scalar(DataType::kFloat32, NumberOf(options.nms_iou_threshold)),
      .keeps_least_score = true};
  RETURN_IF_ERROR(builder.status());
  const Detections found =
      options.use_regular_nms
          ? DetectByClass(InsertAxis(boxes, 2), scores, options.detections_per_class, total, rule)
                .Fitted(total * listed)
          : DetectAcrossClasses(boxes, scores, total, listed, rule);
  RETURN_IF_ERROR(node.Set(found.boxes, 0));
  RETURN_IF_ERROR(node.Set(found.classes, 1));
  RETURN_IF_ERROR(node.Set(found.scores, 2));
  return node.Set(Cast(AsCount(node, found.count, total), DataType::kFloat32), 3);
}

absl::Status LowerCombinedSuppression(NodeContext& node, const CombinedOptions& options) {
  const Tensor boxes = node.Real(0);
  const Tensor scores = node.Real(1);
  const SuppressionRule rule = {.least_score = RealScalar(node, 5),
                                .most_overlap = RealScalar(node, 4)};
  node.builder().RequireRange(And(LessEqual(0, rule.most_overlap), LessEqual(rule.most_overlap, 1)),
                              1, {1}, "iou_threshold must be in [0, 1]");
  ASSIGN_OR_RETURN(const int64_t each, node.OneInt(2));
  ASSIGN_OR_RETURN(int64_t total, node.OneInt(3));
  if (std::min(each, total) < 1 || std::max(each, total) > INT32_MAX)
    return Invalid("the limits are ", each, " for a class and ", total,
                   " in all; both must be positive");
  RETURN_IF_ERROR(RequireRank(scores, 3));
  const Shape outer = Subshape(scores.shape, 0, 2);
  if (boxes.shape != Join(outer, {1, 4}) && boxes.shape != Join(scores.shape, {4}))
    return Invalid("boxes ", ToString(boxes.shape), " do not fit scores ", ToString(scores.shape));
  if (options.pad_per_class) total = std::min(total, each * scores.shape[2]);
  RETURN_IF_ERROR(node.builder().status());
  const Detections found = DetectByClass(boxes, scores, each, total, rule);
  RETURN_IF_ERROR(node.Set(options.clip_boxes ? Clamp(found.boxes, 0, 1) : found.boxes, 0));
  RETURN_IF_ERROR(node.Set(found.scores, 1));
  RETURN_IF_ERROR(node.Set(found.classes, 2));
  return node.Set(AsCount(node, found.count, total), 3);
}

}  // namespace

OpList DetectionOps() {
  return {
      {.op = builtin::kNonMaxSuppressionV4,
       .types = kFloats,
       .lower = LowerSuppression,
       .propagate = LowerSuppression},
      {.op = builtin::kNonMaxSuppressionV5,
       .types = kFloats,
       .lower = LowerSuppression,
       .propagate = LowerSuppression},
      {.op = Custom("TFLite_Detection_PostProcess"),
       .types = kReals,
       .lower = LowerPostProcess,
       .options_in_map = true},
      {.op = Custom("FlexCombinedNonMaxSuppression"),
       .types = kFloats,
       .lower = LowerCombinedSuppression},
      {.op = Custom("FlexNonMaxSuppressionV4"),
       .types = kFloats,
       .lower = LowerFlexSuppression,
       .propagate = LowerFlexSuppression,
       .flex = {"FlexNonMaxSuppressionV3", "FlexNonMaxSuppressionV5"}},
  };
}

}  // namespace litegpu
