// Ops that read or change a shape, or make a tensor from one. Most fold away.

#include <algorithm>
#include <cmath>

#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct ShapeOfOptions {
  int32_t out_type = 0;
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

absl::Status LowerExpandDims(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(1));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank() + 1));
  return node.Set(InsertAxis(x, axis));
}

absl::Status LowerShape(NodeContext& node, const ShapeOfOptions& /*options*/) {
  return node.Set(node.builder().Integers(node.ShapeOf(0)));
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

absl::Status LowerFill(NodeContext& node) {
  const Tensor value = Reshape(node.Raw(1), {});
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(0));
  return node.Set(Broadcast(value, shape));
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

}  // namespace

OpList ShapeOps() {
  return {
      {.op = builtin::kReshape, .types = kAnyType, .lower = LowerReshape},
      {.op = builtin::kSqueeze, .max_version = 2, .types = kAnyType, .lower = LowerSqueeze},
      {.op = builtin::kExpandDims, .types = kAnyType, .lower = LowerExpandDims},
      {.op = builtin::kShape, .types = kAnyType, .lower = LowerShape},
      {.op = builtin::kRank,
       .types = kAnyType,
       .lower =
           [](NodeContext& node) {
             return node.Set(
                 node.builder().Scalar(DataType::kInt32, NumberOf(Rank(node.ShapeOf(0)))));
           }},
      {.op = builtin::kBroadcastArgs, .types = kWideIntegers, .lower = LowerBroadcastArgs},
      {.op = builtin::kBroadcastTo, .max_version = 4, .types = kAnyType, .lower = LowerBroadcastTo},
      {.op = builtin::kFill,
       .max_version = 5,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerFill},
      {.op = builtin::kZerosLike,
       .types = kFloats | kIntegers | kBools,
       .lower =
           [](NodeContext& node) {
             return node.Set(Full(node.builder(), node.OutputType(), node.ShapeOf(0), {}));
           },
       .propagate = PropagateElementwise},
      {.op = builtin::kRange,
       .max_version = 2,
       .types = kFloats | kWideIntegers,
       .lower = LowerRange},
  };
}

}  // namespace litegpu
