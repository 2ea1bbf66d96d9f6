// Ops that read or change a shape, or make a tensor from one. Most fold away.

#include <algorithm>
#include <cmath>

#include "delegate/ops/families.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct ShapeOfOptions {
  TypeOption out_type;
  LITEGPU_FIELDS(out_type)
};

absl::Status LowerReshape(NodeContext& node, const ReshapeOptions& options) {
  const Tensor x = node.Raw(0);
  Dims requested = options.new_shape.values;
  if (requested == Dims{0}) requested.clear();  // How old converters wrote a scalar.
  if (ReshapesByInput(node)) {
    ASSIGN_OR_RETURN(requested, node.Ints(1));
  }
  ASSIGN_OR_RETURN(const Shape shape, ReshapeShape(x.shape, requested));
  return node.Set(Reshape(x, shape));
}

// A tensor with at most one bounded axis, as [outer, length]. Padding is only at the end of a row.
struct CountedRows {
  static std::optional<CountedRows> Of(const Sizes& sizes) {
    const auto bounded = std::ranges::find_if_not(sizes, &Size::IsConstant);
    const Shape shape = Largest(sizes);
    const auto axis = static_cast<int>(bounded - sizes.begin());
    if (bounded == sizes.end() || !AreConstant({bounded + 1, sizes.end()}) ||
        !CheckShape(shape).ok())
      return std::nullopt;
    return CountedRows{ElementCount(Subshape(shape, 0, axis)),
                       *bounded * ElementCount(Subshape(shape, axis + 1, Rank(shape)))};
  }
  bool operator==(const CountedRows&) const = default;

  int64_t outer;
  Size length;
};

// `wanted` with its -1 resolved, if the padded tensor has its elements in the right places for it.
std::optional<Sizes> Reshaped(Sizes sizes, Sizes wanted) {
  const std::optional<CountedRows> rows = CountedRows::Of(sizes);
  if (const auto open = std::ranges::find(wanted, Size(-1)); open != wanted.end() && rows) {
    const Shape inner = Largest({open + 1, wanted.end()});
    const std::optional<Size> size =
        CheckShape(inner).ok() ? rows->length.Over(ElementCount(inner)) : std::nullopt;
    if (!size) return std::nullopt;
    *open = *size;
  }
  if (rows && rows == CountedRows::Of(wanted)) return wanted;
  Sizes squeezed = wanted;
  std::erase(squeezed, Size(1));
  std::erase(sizes, Size(1));
  return sizes == squeezed ? std::optional(wanted) : std::nullopt;
}

absl::Status PropagateReshape(NodeContext& node, const ReshapeOptions& options) {
  Sizes wanted(options.new_shape.values.begin(), options.new_shape.values.end());
  if (ReshapesByInput(node)) {
    ASSIGN_OR_RETURN(wanted, SizesIn(node, 1));
  }
  const std::optional<Sizes> result = Reshaped(SizesOf(node, 0), wanted);
  if (!result) return CannotPropagate();
  return SetBounded(node, Reshape(node.Raw(0), Largest(*result)), *result);
}

absl::Status LowerSqueeze(NodeContext& node, const SqueezeOptions& options) {
  const Tensor x = node.Raw(0);
  Dims axes = options.squeeze_dims.values;
  if (axes.empty())
    std::ranges::copy_if(Iota(x.rank()), std::back_inserter(axes),
                         [&](int64_t axis) { return x.shape[axis] == 1; });
  ASSIGN_OR_RETURN(const Shape kept, ReduceShape(x.shape, axes, /*keep_dims=*/true));
  if (kept != x.shape)
    return Invalid("axes ", ToString(axes), " of ", ToString(x.shape), " do not all have size 1");
  return node.Set(Reshape(x, *ReduceShape(x.shape, axes, /*keep_dims=*/false)));
}

absl::Status PropagateSqueeze(NodeContext& node, const SqueezeOptions& options) {
  const Sizes sizes = SizesOf(node, 0);
  std::vector<bool> squeezed(sizes.size());
  // With no axes named, a count of 1 changes the rank.
  if (options.squeeze_dims.values.empty()) return CannotPropagate();
  for (const int64_t given : options.squeeze_dims.values) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, Rank(node.ShapeOf(0))));
    if (!sizes[axis].IsConstant()) return CannotPropagate();
    squeezed[axis] = true;
  }
  Sizes result;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!squeezed[axis]) result.push_back(sizes[axis]);
  }
  return LowerPadded(node, result);
}

absl::Status LowerExpandDims(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(1));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank() + 1));
  return node.Set(InsertAxis(x, axis));
}

absl::Status PropagateExpandDims(NodeContext& node) {
  ASSIGN_OR_RETURN(const int64_t axis, node.OneInt(1));
  return PropagateWithNewAxis(node, axis);
}

absl::Status LowerShape(NodeContext& node, const ShapeOfOptions& /*options*/) {
  if (!node.ReadsBounded()) return node.Set(node.builder().Integers(node.ShapeOf(0)));
  std::vector<Tensor> sizes;
  for (const Size& size : SizesOf(node, 0)) sizes.push_back(size.On(node.builder()));
  return node.Set(Stack(sizes, 0));
}

absl::Status LowerShapes(NodeContext& node) {
  for (int i = 0; i < node.output_count(); ++i)
    RETURN_IF_ERROR(node.Set(node.builder().Integers(node.ShapeOf(i)), i));
  return absl::OkStatus();
}

absl::Status LowerSize(NodeContext& node) {
  return node.Set(
      node.builder().Scalar(DataType::kInt32, NumberOfInteger(ElementCount(node.ShapeOf(0)))));
}

absl::Status LowerIdentity(NodeContext& node) {
  for (int i = 0; i < node.output_count(); ++i)
    RETURN_IF_ERROR(SetBounded(node, node.Raw(i), SizesOf(node, i), i));
  return absl::OkStatus();
}

absl::Status LowerRank(NodeContext& node) {
  return node.Set(node.builder().Scalar(DataType::kInt32, NumberOf(Rank(node.ShapeOf(0)))));
}

absl::Status LowerBroadcastArgs(NodeContext& node) {
  ASSIGN_OR_RETURN(const Dims first, node.Ints(0));
  ASSIGN_OR_RETURN(const Dims second, node.Ints(1));
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(first, second));
  return node.Set(node.builder().Integers(shape));
}

absl::Status LowerBroadcastTo(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(1));
  return node.Set(Broadcast(x, shape));
}

absl::Status PropagateBroadcastTo(NodeContext& node) {
  ASSIGN_OR_RETURN(const Sizes result, SizesIn(node, 1));
  if (BroadcastSizes(SizesOf(node, 0), result) != result) return CannotPropagate();
  return PropagateGrowing(node, 1, result, result);
}

absl::Status LowerFill(NodeContext& node) {
  const Tensor value = Reshape(node.Raw(1), {});
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(0));
  return node.Set(Broadcast(value, shape));
}

absl::Status PropagateFill(NodeContext& node) {
  ASSIGN_OR_RETURN(const Sizes result, SizesIn(node, 0));
  return PropagateGrowing(node, 0, result, result);
}

absl::Status LowerRange(NodeContext& node) {
  std::array<Number, 3> limits;
  for (int i = 0; i < std::ssize(limits); ++i) {
    ASSIGN_OR_RETURN(const std::vector<Number> values, node.Known(i));
    if (values.size() != 1) return Invalid("the start, limit and step must be scalars");
    limits[i] = values[0];
  }
  const auto& [start, limit, step] = limits;
  const DataType type = node.OutputType();
  const double steps =
      IsFloat(type) ? (static_cast<float>(limit.real) - static_cast<float>(start.real)) /
                          static_cast<float>(step.real)
                    : static_cast<double>(
                          (static_cast<long double>(limit.integer) - start.integer) / step.integer);
  if (!(steps >= 0 && steps <= kMaxElements))
    return Invalid("steps of ", step.real, " do not lead from ", start.real, " to ", limit.real,
                   " within the limit on elements");
  GraphBuilder& builder = node.builder();
  return node.Set(Cast(Positions(builder, static_cast<int64_t>(std::ceil(steps))), type) *
                      builder.Scalar(type, step) +
                  builder.Scalar(type, start));
}

absl::Status PropagateRange(NodeContext& node) {
  if (IsFloat(node.Info(0).type)) return CannotPropagate();
  ASSIGN_OR_RETURN(const int64_t start, node.OneInt(0));
  ASSIGN_OR_RETURN(const Size limit, OneSizeIn(node, 1));
  ASSIGN_OR_RETURN(const int64_t step, node.OneInt(2));
  return step == 1 ? PropagateGrowing(node, 1, {limit}, {limit - start}) : CannotPropagate();
}

}  // namespace

OpList ShapeOps() {
  return {
      {.op = builtin::kReshape,
       .types = kAnyType,
       .lower = LowerReshape,
       .propagate = PropagateReshape,
       .flex = {"FlexReshape"}},
      {.op = builtin::kSqueeze,
       .max_version = 2,
       .types = kAnyType,
       .lower = LowerSqueeze,
       .propagate = PropagateSqueeze,
       .flex = {"FlexSqueeze"}},
      {.op = builtin::kExpandDims,
       .types = kAnyType,
       .lower = LowerExpandDims,
       .propagate = PropagateExpandDims,
       .flex = {"FlexExpandDims"}},
      {.op = builtin::kShape,
       .types = kAnyType,
       .lower = LowerShape,
       .propagate = LowerShape,
       .flex = {"FlexShape"}},
      {.op = builtin::kRank,
       .types = kAnyType,
       .lower = LowerRank,
       .propagate = LowerRank,
       .flex = {"FlexRank"}},
      {.op = builtin::kBroadcastArgs,
       .types = kWideIntegers,
       .lower = LowerBroadcastArgs,
       .flex = {"FlexBroadcastArgs"}},
      {.op = builtin::kBroadcastTo,
       .max_version = 5,
       .types = kAnyType,
       .lower = LowerBroadcastTo,
       .propagate = PropagateBroadcastTo,
       .flex = {"FlexBroadcastTo"}},
      {.op = builtin::kFill,
       .max_version = 5,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerFill,
       .propagate = PropagateFill,
       .flex = {"FlexFill"}},
      {.op = builtin::kZerosLike,
       .types = kFloats | kIntegers | kBools,
       .lower =
           [](NodeContext& node) {
             return node.Set(Full(node.builder(), node.OutputType(), node.ShapeOf(0), {}));
           },
       .propagate = PropagateElementwise,
       .flex = {"FlexZerosLike"}},
      {.op = builtin::kRange,
       .max_version = 2,
       .types = kFloats | kWideIntegers,
       .lower = LowerRange,
       .propagate = PropagateRange,
       .flex = {"FlexRange"}},
      {.op = Custom("FlexIdentity"),
       .types = kAnyType,
       .lower = LowerIdentity,
       .propagate = LowerIdentity,
       .flex = {"FlexIdentityN", "FlexPreventGradient", "FlexSnapshot", "FlexStopGradient"}},
      {.op = Custom("FlexShapeN"), .types = kAnyType, .lower = LowerShapes},
      {.op = Custom("FlexSize"), .types = kAnyType, .lower = LowerSize},
  };
}

}  // namespace litegpu
