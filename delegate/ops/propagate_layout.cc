// How ops on shapes, and those that rearrange, join or pad whole tensors, propagate bounded shapes.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

absl::StatusOr<int> AxisAmong(int64_t axis, const Sizes& sizes, int more = 0) {
  return ResolveAxis(axis, static_cast<int>(sizes.size()) + more);
}

absl::Status PropagateShape(NodeContext& node) {
  std::vector<Tensor> sizes;
  for (const Size& size : SizesOf(node, 0)) sizes.push_back(size.On(node.builder()));
  return sizes.empty() ? CannotPropagate() : node.Set(Stack(sizes, 0));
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

absl::Status PropagateSqueeze(NodeContext& node, const SqueezeOptions& options) {
  const Sizes sizes = SizesOf(node, 0);
  std::vector<bool> squeezed(sizes.size());
  // With no axes named, a count of 1 changes the rank.
  if (options.squeeze_dims.values.empty()) return CannotPropagate();
  for (const int64_t given : options.squeeze_dims.values) {
    ASSIGN_OR_RETURN(const int axis, AxisAmong(given, sizes));
    if (!sizes[axis].IsConstant()) return CannotPropagate();
    squeezed[axis] = true;
  }
  Sizes result;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!squeezed[axis]) result.push_back(sizes[axis]);
  }
  return LowerPadded(node, result);
}

absl::Status PropagateWithNewAxis(NodeContext& node, int64_t given) {
  Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const int axis, AxisAmong(given, sizes, 1));
  sizes.insert(sizes.begin() + axis, 1);
  return LowerPadded(node, sizes);
}

absl::Status PropagateExpandDims(NodeContext& node) {
  ASSIGN_OR_RETURN(const int64_t axis, node.OneInt(1));
  return PropagateWithNewAxis(node, axis);
}

absl::Status PropagatePack(NodeContext& node, const PackOptions& options) {
  for (int i = 1; i < node.input_count(); ++i)
    RETURN_IF_ERROR(RequireSame(node, SizesOf(node, i), SizesOf(node, 0)));
  return PropagateWithNewAxis(node, options.axis);
}

absl::Status PropagateUnpack(NodeContext& node, const UnpackOptions& options) {
  Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const int axis, AxisAmong(options.axis, sizes));
  if (!sizes[axis].IsConstant()) return CannotPropagate();
  sizes.erase(sizes.begin() + axis);
  return LowerPadded(node, sizes);
}

// For an op that works along the axes that one input lists, and leaves the others as they are.
template <int kData, int kAxes>
absl::Status PropagateOtherAxes(NodeContext& node) {
  const Sizes sizes = SizesOf(node, kData);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(kAxes));
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, AxisAmong(given, sizes));
    if (!sizes[axis].IsConstant()) return CannotPropagate();
  }
  return LowerPadded(node, sizes);
}

absl::Status PropagateTranspose(NodeContext& node) {
  const Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Dims order, node.Ints(1));
  Sizes result;
  for (const int64_t given : order) {
    ASSIGN_OR_RETURN(const int axis, AxisAmong(given, sizes));
    result.push_back(sizes[axis]);
  }
  return LowerPadded(node, result);
}

// For an op whose `input` holds `values`, and whose smaller results are parts of its largest.
absl::Status PropagateGrowing(NodeContext& node, int input, const Sizes& values,
                              const Sizes& result) {
  RETURN_IF_ERROR(CheckGrowth(node, result));
  for (const Size& size : result)
    RETURN_IF_ERROR(RequireAtMost(node, 0, size, "a size is negative"));
  return LowerPadded(node, result, WithLargest(node, input, values));
}

absl::Status PropagateFill(NodeContext& node) {
  ASSIGN_OR_RETURN(const Sizes result, SizesIn(node, 0));
  return PropagateGrowing(node, 0, result, result);
}

absl::Status PropagateBroadcastTo(NodeContext& node) {
  ASSIGN_OR_RETURN(const Sizes result, SizesIn(node, 1));
  if (BroadcastSizes(SizesOf(node, 0), result) != result) return CannotPropagate();
  return PropagateGrowing(node, 1, result, result);
}

absl::Status PropagateTile(NodeContext& node) {
  Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Sizes multiples, SizesIn(node, 1));
  if (multiples.size() != sizes.size() || !CheckShape(Largest(multiples)).ok())
    return CannotPropagate();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (multiples[axis] == 1) continue;
    if (!sizes[axis].IsConstant()) return CannotPropagate();
    sizes[axis] = multiples[axis] * sizes[axis].most();
  }
  return PropagateGrowing(node, 1, multiples, sizes);
}

absl::Status PropagateRange(NodeContext& node) {
  if (IsFloat(node.Info(0).type)) return CannotPropagate();
  ASSIGN_OR_RETURN(const int64_t start, node.OneInt(0));
  ASSIGN_OR_RETURN(const Size limit, OneSizeIn(node, 1));
  ASSIGN_OR_RETURN(const int64_t step, node.OneInt(2));
  return step == 1 ? PropagateGrowing(node, 1, {limit}, {limit - start}) : CannotPropagate();
}

absl::Status PropagateConcatenation(NodeContext& node, const ConcatenationOptions& options) {
  Sizes result = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const int axis, AxisAmong(options.axis, result));
  Sizes lengths;
  result[axis] = 0;
  for (int i = 0; i < node.input_count(); ++i) {
    Sizes part = SizesOf(node, i);
    if (part.size() != result.size()) return CannotPropagate();
    lengths.push_back(part[axis]);
    part[axis] = result[axis] = result[axis] + part[axis];
    RETURN_IF_ERROR(RequireSame(node, part, result));
  }
  RETURN_IF_ERROR(LowerPadded(node, {}));
  Tensor joined = node.lowering().Get(node.node().outputs[0]);
  lengths.pop_back();
  if (AreConstant(lengths)) return SetBounded(node, joined, result);

  // Each element skips the padding of the parts before its own.
  GraphBuilder& builder = node.builder();
  const Tensor positions = Positions(builder, result[axis].most());
  Tensor sources = positions;
  Size end = 0;
  for (const Size& length : lengths) {
    end = end + length;
    sources =
        sources + LessEqual(end.On(builder), positions) * (length.most() - length).On(builder);
  }
  return SetBounded(node, GatherAxis(joined, axis, sources), result);
}

absl::Status PropagatePad(NodeContext& node) {
  Tensor x = node.Raw(0);
  const Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Sizes amounts, SizesIn(node, 1));
  const Tensor fill = node.Has(2) ? node.Raw(2) : StoredZero(node, node.OutputInfo());
  if (node.ShapeOf(1) != Shape{x.rank(), 2} || fill.type != x.type || fill.count() != 1 ||
      (node.Has(2) && !AreConstant(SizesOf(node, 2))))
    return CannotPropagate();
  Sizes result = sizes;
  for (size_t i = 0; i < amounts.size(); ++i) {
    RETURN_IF_ERROR(
        RequireAtMost(node, 0, amounts[i], "Pad value has to be greater than equal to 0."));
    result[i / 2] = result[i / 2] + amounts[i];
  }
  RETURN_IF_ERROR(CheckGrowth(node, result));
  GraphBuilder& builder = node.builder();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (result[axis] == sizes[axis]) continue;
    const int64_t length = result[axis].most();
    const Tensor sources =
        Positions(builder, length, axis, x.rank()) - amounts[size_t{2} * axis].On(builder);
    x = Select(And(LessEqual(0, sources), Less(sources, sizes[axis].On(builder))),
               GatherAxis(x, axis, Reshape(sources, {length})), Reshape(fill, {}));
  }
  return SetBounded(node, x, result);
}

}  // namespace

Propagators LayoutPropagators() {
  return {
      {builtin::kShape, PropagateShape},
      {builtin::kRank, [](NodeContext& node) { return LowerPadded(node, {}); }},
      {builtin::kReshape, PropagateReshape},
      {builtin::kSqueeze, PropagateSqueeze},
      {builtin::kExpandDims, PropagateExpandDims},
      {builtin::kPack, PropagatePack},
      {builtin::kUnpack, PropagateUnpack},
      {builtin::kSplit, PropagateOtherAxes<1, 0>},
      {builtin::kSplitV, PropagateOtherAxes<0, 2>},
      {builtin::kReverseV2, PropagateOtherAxes<0, 1>},
      {builtin::kTranspose, PropagateTranspose},
      {builtin::kFill, PropagateFill},
      {builtin::kBroadcastTo, PropagateBroadcastTo},
      {builtin::kTile, PropagateTile},
      {builtin::kRange, PropagateRange},
      {builtin::kConcatenation, PropagateConcatenation},
      {builtin::kPad, PropagatePad},
      {builtin::kPadv2, PropagatePad},
  };
}

}  // namespace litegpu
