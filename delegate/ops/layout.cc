// Ops that rearrange, join or pad whole tensors.

#include <algorithm>
#include <cmath>

#include "common/builder/ops/indexing.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/lowering/quantization.h"
#include "delegate/ops/families.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct MirrorPadOptions {
  MirrorMode mode = MirrorMode::kReflect;
  LITEGPU_FIELDS(mode)
};

struct BlockOptions {
  int32_t block_size = 0;
  std::string data_format = "NHWC";
  LITEGPU_FIELDS(block_size, data_format)
};

// Values go through a table of the host's own formula, so that ties fall as they do there.
Tensor Requantized(const NodeContext& node, int input) {
  const Tensor stored = node.Raw(input);
  if (!FixedPointNode::Applies(node, node.input_count()))
    return Quantize(node.lowering(), node.node().outputs[0], node.In(input));
  const FixedPointNode fixed(node);
  const float scale = fixed.Scale(input) * (1 / fixed.OutputScale());
  const float bias = static_cast<float>(-fixed.ZeroPoint(input)) * scale;
  const double zero_point = fixed.OutputZeroPoint();
  return LookUp(stored, stored.type, [&](int64_t value) {
    const double steps = std::round(static_cast<float>(value) * scale + bias) + zero_point;
    return static_cast<int64_t>(std::clamp<double>(steps, INT32_MIN, INT32_MAX));
  });
}

absl::Status LowerConcatenation(NodeContext& node, const ConcatenationOptions& options) {
  if (options.activation != Activation::kNone)
    return Unsupported("a fused activation is not supported");
  std::vector<Tensor> parts = node.AllRaw();
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.Info(i).type != node.OutputInfo().type)
      return Unsupported("input ", i, " has type ", Name(node.Info(i).type), ", unlike the output");
    if (node.Info(i).quantized() && !SameQuantization(node.Info(i), node.OutputInfo()))
      parts[i] = Requantized(node, i);
  }
  return node.Set(Concat(parts, options.axis));
}

absl::Status PropagateConcatenation(NodeContext& node, const ConcatenationOptions& options) {
  Sizes result = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, Rank(node.ShapeOf(0))));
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

absl::Status LowerPack(NodeContext& node, const PackOptions& options) {
  const std::vector<Tensor> parts = node.AllRaw();
  if (std::ranges::count(parts, parts[0].type, &Tensor::type) != std::ssize(parts))
    return Unsupported("the inputs have different types");
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, parts[0].rank() + 1));
  return node.Set(Stack(parts, axis));
}

absl::Status PropagatePack(NodeContext& node, const PackOptions& options) {
  for (int i = 1; i < node.input_count(); ++i)
    RETURN_IF_ERROR(RequireSame(node, SizesOf(node, i), SizesOf(node, 0)));
  return PropagateWithNewAxis(node, options.axis);
}

absl::Status LowerTile(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims multiples, node.Ints(1));
  if (Rank(multiples) != x.rank())
    return Invalid("multiples ", ToString(multiples), " do not fit shape ", ToString(x.shape));
  Shape spread;
  Shape repeated;
  for (int axis = 0; axis < x.rank(); ++axis) {
    spread = Join(spread, {1, x.shape[axis]});
    repeated = Join(repeated, {multiples[axis], x.shape[axis]});
  }
  RETURN_IF_ERROR(CheckShape(repeated));
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] *= multiples[axis];
  return node.Set(Reshape(Broadcast(Reshape(x, spread), repeated), shape));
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

absl::Status LowerReverse(NodeContext& node) {
  Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank()));
    x = Reverse(x, axis);
  }
  return node.Set(x);
}

absl::StatusOr<PadAmounts> Paddings(const NodeContext& node, int input, int axes) {
  ASSIGN_OR_RETURN(const Dims values, node.Ints(input));
  if (node.ShapeOf(input) != Shape{axes, 2})
    return Invalid("the paddings have shape ", ToString(node.ShapeOf(input)), ", not [", axes,
                   ",2]");
  if (std::ranges::any_of(values, [](int64_t value) { return value < 0; }))
    return Invalid("Pad value has to be greater than equal to 0.");
  PadAmounts amounts;
  for (size_t i = 0; i < values.size(); i += 2) amounts.push_back({values[i], values[i + 1]});
  return amounts;
}

absl::Status LowerPad(NodeContext& node) {
  const Tensor x = node.Raw(0);
  const Tensor fill = node.Has(2) ? node.Raw(2) : StoredZero(node, node.OutputInfo());
  if (fill.type != x.type)
    return Unsupported("the fill value has type ", Name(fill.type), ", unlike the input");
  ASSIGN_OR_RETURN(const PadAmounts amounts, Paddings(node, 1, x.rank()));
  return node.Set(PadWith(x, amounts, fill));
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

absl::Status LowerMirrorPad(NodeContext& node, const MirrorPadOptions& options) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const PadAmounts amounts, Paddings(node, 1, x.rank()));
  return node.Set(PadMirrored(
      x, amounts,
      options.mode == MirrorMode::kSymmetric ? PadMode::kSymmetric : PadMode::kReflect));
}

absl::Status LowerDilate(NodeContext& node) {
  const Tensor x = node.Raw(0);
  const Tensor fill = node.Raw(2);
  if (fill.type != x.type)
    return Unsupported("the fill value has type ", Name(fill.type), ", unlike the input");
  ASSIGN_OR_RETURN(const Dims dilations, node.Ints(1));
  PadAmounts amounts;
  for (const int64_t dilation : dilations) amounts.push_back({.between = dilation - 1});
  return node.Set(PadWith(x, amounts, fill));
}

absl::StatusOr<int64_t> BlockSize(const NodeContext& node, const BlockOptions& options) {
  RETURN_IF_ERROR(RequireRank(node.Raw(0), 4));
  if (options.data_format != "NHWC") return Unsupported("the data format is not NHWC");
  const int64_t block = options.block_size;
  if (block <= 0 || block > kMaxElements / block) return Invalid("the block size is ", block);
  return block;
}

absl::Status LowerSpaceToDepth(NodeContext& node, const BlockOptions& options) {
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(node, options));
  const Shape in = node.Raw(0).shape;
  const Tensor blocks =
      Reshape(node.Raw(0), {in[0], in[1] / block, block, in[2] / block, block, in[3]});
  return node.Set(Reshape(Transpose(blocks, {0, 1, 3, 2, 4, 5}),
                          {in[0], in[1] / block, in[2] / block, block * block * in[3]}));
}

absl::Status LowerDepthToSpace(NodeContext& node, const BlockOptions& options) {
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(node, options));
  const Shape in = node.Raw(0).shape;
  const int64_t channels = in[3] / block / block;
  const Tensor blocks = Reshape(node.Raw(0), {in[0], in[1], in[2], block, block, channels});
  return node.Set(Reshape(Transpose(blocks, {0, 1, 3, 2, 4, 5}),
                          {in[0], in[1] * block, in[2] * block, channels}));
}

// From [batch, (count, block)..., rest] to [block..., batch, count..., rest].
Dims BlocksFirst(int axes, int rank) {
  Dims order;
  for (int i = 0; i < axes; ++i) order.push_back(2 + 2 * i);
  order.push_back(0);
  for (int i = 0; i < axes; ++i) order.push_back(1 + 2 * i);
  for (int i = axes + 1; i < rank; ++i) order.push_back(axes + i);
  return order;
}

// What SPACE_TO_BATCH_ND and its inverse share.
struct BatchBlocks {
  static absl::StatusOr<BatchBlocks> Of(const NodeContext& node) {
    BatchBlocks blocks;
    const int rank = node.Raw(0).rank();
    ASSIGN_OR_RETURN(blocks.sizes, node.Ints(1));
    RETURN_IF_ERROR(CheckShape(blocks.sizes));
    const int axes = Rank(blocks.sizes);
    if (axes >= rank || ElementCount(blocks.sizes) == 0)
      return Invalid("blocks of ", ToString(blocks.sizes), " do not fit rank ", rank);
    ASSIGN_OR_RETURN(blocks.margins, Paddings(node, 2, axes));
    blocks.margins.insert(blocks.margins.begin(), PadAmount{});
    blocks.margins.resize(rank);
    return blocks;
  }

  Dims sizes;
  PadAmounts margins;  // For every axis.
};

// Each position within a block becomes an image of the batch.
Tensor SpaceToBatch(const Tensor& image, const Dims& block) {
  Shape split = {image.shape[0]};
  Shape shape = image.shape;
  shape[0] *= ElementCount(block);
  for (int i = 0; i < Rank(block); ++i) split = Join(split, {shape[i + 1] /= block[i], block[i]});
  split = Join(split, Subshape(shape, Rank(block) + 1, Rank(shape)));
  return Reshape(Transpose(Reshape(image, split), BlocksFirst(Rank(block), image.rank())), shape);
}

absl::Status LowerSpaceToBatch(NodeContext& node) {
  ASSIGN_OR_RETURN(const BatchBlocks blocks, BatchBlocks::Of(node));
  const Tensor padded = PadWith(node.Raw(0), blocks.margins, StoredZero(node, node.OutputInfo()));

  return node.Set(SpaceToBatch(padded, blocks.sizes));
}

absl::Status LowerBatchToSpace(NodeContext& node) {
  ASSIGN_OR_RETURN(const BatchBlocks blocks, BatchBlocks::Of(node));
  const Tensor x = node.Raw(0);
  Shape shape = x.shape;
  shape[0] /= ElementCount(blocks.sizes);
  const Tensor split = Transpose(Reshape(x, Join(blocks.sizes, shape)),
                                 InversePermutation(BlocksFirst(Rank(blocks.sizes), x.rank())));
  SliceRanges crop;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis >= 1 && axis <= Rank(blocks.sizes)) shape[axis] *= blocks.sizes[axis - 1];
    crop.push_back({blocks.margins[axis].before,
                    shape[axis] - blocks.margins[axis].before - blocks.margins[axis].after});
  }
  return node.Set(Slice(Reshape(split, shape), crop));
}

Tensor OnDiagonal(GraphBuilder& builder, int64_t rows, int64_t cols) {
  return Equal(Positions(builder, rows, 0, 2), Positions(builder, cols));
}

absl::Status LowerMatrixDiag(NodeContext& node) {
  const Tensor x = node.Raw(0);
  if (x.rank() < 1) return Invalid("the diagonal is a scalar");
  return node.Set(Select(OnDiagonal(node.builder(), x.shape.back(), x.shape.back()),
                         InsertAxis(x, x.rank() - 1), node.builder().Scalar(x.type, {})));
}

absl::Status LowerMatrixSetDiag(NodeContext& node) {
  const Tensor x = node.Raw(0);
  const Tensor diagonal = node.Raw(1);
  const int rank = x.rank();
  if (rank < 2 || diagonal.shape != Join(Subshape(x.shape, 0, rank - 2),
                                         {std::min(x.shape[rank - 2], x.shape.back())})) {
    return Invalid("a diagonal of ", ToString(diagonal.shape), " does not fit ", ToString(x.shape));
  }
  return node.Set(Select(OnDiagonal(node.builder(), x.shape[rank - 2], x.shape.back()),
                         InsertAxis(FitAxis(diagonal, rank - 2, x.shape.back()), rank - 2), x));
}

// Later versions of TensorFlow's ops also say which diagonals, and what lies around them.
absl::Status RequireMainDiagonal(const NodeContext& node, int input) {
  if (node.IsConstant(input)) {
    ASSIGN_OR_RETURN(const Dims offsets, node.Ints(input));
    if (offsets == Dims{0} || offsets == Dims{0, 0}) return absl::OkStatus();
  }
  return Unsupported("only the main diagonal is supported");
}

absl::Status LowerPaddedDiag(NodeContext& node) {
  RETURN_IF_ERROR(RequireMainDiagonal(node, 1));
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(int64_t rows, node.OneInt(2));
  ASSIGN_OR_RETURN(int64_t cols, node.OneInt(3));
  if (x.rank() < 1) return Invalid("the diagonal is a scalar");
  if (rows == -1) rows = x.shape.back();
  if (cols == -1) cols = x.shape.back();
  if (std::min(rows, cols) != x.shape.back())
    return Invalid("a diagonal of ", x.shape.back(), " does not fit ", ToString({rows, cols}));
  return node.Set(Select(OnDiagonal(node.builder(), rows, cols),
                         InsertAxis(FitAxis(x, x.rank() - 1, cols), x.rank() - 1),
                         Reshape(node.Raw(4), {})));
}

absl::Status LowerSetMainDiag(NodeContext& node) {
  RETURN_IF_ERROR(RequireMainDiagonal(node, 2));
  return LowerMatrixSetDiag(node);
}

// Keeps so many diagonals below and above the main one, or all if the number is negative.
absl::Status LowerBandPart(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int64_t below, node.OneInt(1));
  ASSIGN_OR_RETURN(const int64_t above, node.OneInt(2));
  if (x.rank() < 2) return Invalid("shape ", ToString(x.shape), " is no matrix");
  GraphBuilder& builder = node.builder();
  const auto limit = [](int64_t count) {
    return static_cast<double>(count < 0 ? kMaxElements : std::min(count, kMaxElements));
  };
  const Tensor offsets =
      Positions(builder, x.shape.back()) - Positions(builder, x.shape[x.rank() - 2], 0, 2);
  return node.Set(Select(And(LessEqual(-limit(below), offsets), LessEqual(offsets, limit(above))),
                         x, builder.Scalar(x.type, {})));
}

absl::Status LowerTranspose(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(Dims order, node.Ints(1));
  for (int64_t& axis : order) {
    ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
  }
  return node.Set(Transpose(x, order));
}

absl::Status PropagateTranspose(NodeContext& node) {
  const Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Dims order, node.Ints(1));
  Sizes result;
  for (const int64_t given : order) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, Rank(node.ShapeOf(0))));
    result.push_back(sizes[axis]);
  }
  return LowerPadded(node, result);
}

}  // namespace

OpList LayoutOps() {
  return {
      {.op = builtin::kTranspose,
       .max_version = 9,
       .types = kAnyType,
       .lower = LowerTranspose,
       .propagate = PropagateTranspose,
       .flex = {"FlexTranspose"}},
      {.op = builtin::kConcatenation,
       .max_version = 7,
       .types = kAnyType,
       .lower = LowerConcatenation,
       .propagate = PropagateConcatenation},
      {.op = builtin::kPack,
       .max_version = 5,
       .types = kAnyType,
       .lower = LowerPack,
       .propagate = PropagatePack,
       .flex = {"FlexPack"}},
      {.op = builtin::kTile,
       .max_version = 3,
       .types = kAnyType,
       .lower = LowerTile,
       .propagate = PropagateTile,
       .flex = {"FlexTile"}},
      {.op = builtin::kReverseV2,
       .max_version = 4,
       .types = kAnyType,
       .lower = LowerReverse,
       .propagate = [](NodeContext& node) { return PropagateOtherAxes(node, 0, 1); },
       .flex = {"FlexReverseV2"}},
      {.op = builtin::kPad,
       .max_version = 6,
       .types = kAnyType,
       .lower = LowerPad,
       .propagate = PropagatePad,
       .flex = {"FlexPad"}},
      {.op = builtin::kPadv2,
       .max_version = 6,
       .types = kAnyType,
       .lower = LowerPad,
       .propagate = PropagatePad,
       .flex = {"FlexPadV2"}},
      {.op = builtin::kMirrorPad,
       .max_version = 3,
       .types = kAnyType,
       .lower = LowerMirrorPad,
       .flex = {"FlexMirrorPad"}},
      {.op = builtin::kDilate, .types = kAnyType, .lower = LowerDilate},
      {.op = builtin::kSpaceToDepth,
       .max_version = 2,
       .types = kAnyType,
       .lower = LowerSpaceToDepth,
       .flex = {"FlexSpaceToDepth"}},
      {.op = builtin::kDepthToSpace,
       .max_version = 2,
       .types = kAnyType,
       .lower = LowerDepthToSpace,
       .flex = {"FlexDepthToSpace"}},
      {.op = builtin::kSpaceToBatchNd,
       .max_version = 4,
       .types = kAnyType,
       .lower = LowerSpaceToBatch,
       .flex = {"FlexSpaceToBatchND"}},
      {.op = builtin::kBatchToSpaceNd,
       .max_version = 4,
       .types = kAnyType,
       .lower = LowerBatchToSpace,
       .flex = {"FlexBatchToSpaceND"}},
      {.op = builtin::kMatrixDiag,
       .types = kAnyType,
       .lower = LowerMatrixDiag,
       .flex = {"FlexMatrixDiag"}},
      {.op = builtin::kMatrixSetDiag,
       .types = kAnyType,
       .lower = LowerMatrixSetDiag,
       .flex = {"FlexMatrixSetDiag"}},
      {.op = Custom("FlexMatrixDiagV3"),
       .types = kAnyType,
       .lower = LowerPaddedDiag,
       .flex = {"FlexMatrixDiagV2"}},
      {.op = Custom("FlexMatrixSetDiagV3"),
       .types = kAnyType,
       .lower = LowerSetMainDiag,
       .flex = {"FlexMatrixSetDiagV2"}},
      {.op = Custom("FlexMatrixBandPart"), .types = kAnyType, .lower = LowerBandPart},
  };
}

}  // namespace litegpu
