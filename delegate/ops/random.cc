// Select TF's random ops. Each node has a stream, which is a variable: see RandomStream. With a
// seed, the first call's uniform and normal floats are TensorFlow's own.

#include "common/builder/ops/random.h"

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "common/base/integers.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"
#include "delegate/ops/variables.h"

namespace litegpu {

namespace {

struct RandomOptions {
  int64_t seed = 0;
  int64_t seed2 = 0;
  LITEGPU_FIELDS(seed, seed2)
};

Tensor WordsOf(GraphBuilder& builder, int64_t number) {
  return builder.Integers({static_cast<int32_t>(number), number >> 32});
}

// Random int32 of this shape. It moves the node's stream on.
absl::StatusOr<Tensor> DrawBits(const NodeContext& node, const RandomOptions& options,
                                const Shape& shape) {
  RETURN_IF_ERROR(CheckShape(shape));
  GraphBuilder& builder = node.builder();
  const Tensor stream = Reshape(node.Indices(node.input_count() - 1), {RandomStream::kWords});
  RETURN_IF_ERROR(builder.status());
  const Tensor key = options.seed == 0 && options.seed2 == 0
                         ? SliceAxis(stream, 0, RandomStream::kKey, 2)
                         : WordsOf(builder, options.seed);
  const Tensor counter =
      Concat({SliceAxis(stream, 0, RandomStream::kCalls, 1), WordsOf(builder, options.seed2)}, 0);
  const Tensor bits = PhiloxBits(key, counter, CeilDiv(ElementCount(shape), 4));
  RETURN_IF_ERROR(
      node.Set(stream + Equal(Positions(builder, RandomStream::kWords), RandomStream::kCalls), 1));
  return Reshape(SliceAxis(Reshape(bits, {bits.count()}), 0, 0, ElementCount(shape)), shape);
}

// From 0 up to 1, in steps that `type` holds exactly.
Tensor UniformFrom(const Tensor& bits, DataType type = DataType::kFloat32) {
  const double steps = 1 << (type == DataType::kFloat16    ? 10
                             : type == DataType::kBfloat16 ? 7
                                                           : 23);
  return Cast(And(bits, steps - 1), DataType::kFloat32) * (1 / steps);
}

// By Box and Muller's method, from pairs along the last axis.
Tensor NormalFrom(const Tensor& bits) {
  const Tensor pairs = UniformFrom(Reshape(bits, {bits.count() / 2, 2}));
  const Tensor radius =
      Apply(Opcode::kSqrt, -2 * Apply(Opcode::kLog, Max(SliceAxis(pairs, 1, 0, 1), 1e-7)));
  const Tensor angle = SliceAxis(pairs, 1, 1, 1) * (2 * std::numbers::pi);
  const Tensor waves =
      Select(Positions(*bits.builder, 2), Apply(Opcode::kCos, angle), Apply(Opcode::kSin, angle));
  return Reshape(radius * waves, bits.shape);
}

absl::StatusOr<Shape> RequestedShape(const NodeContext& node) {
  ASSIGN_OR_RETURN(Shape shape, node.Ints(0));
  RETURN_IF_ERROR(CheckShape(shape));
  return shape;
}

absl::Status LowerRandomUniform(NodeContext& node, const RandomOptions& options) {
  ASSIGN_OR_RETURN(const Shape shape, RequestedShape(node));
  ASSIGN_OR_RETURN(const Tensor bits, DrawBits(node, options, shape));
  return node.Set(UniformFrom(bits, node.OutputInfo().type));
}

absl::Status LowerRandomNormal(NodeContext& node, const RandomOptions& options) {
  ASSIGN_OR_RETURN(const Shape shape, RequestedShape(node));
  const int64_t count = ElementCount(shape);
  ASSIGN_OR_RETURN(const Tensor bits, DrawBits(node, options, {RoundUp(count, 2)}));
  return node.Set(Reshape(SliceAxis(NormalFrom(bits), 0, 0, count), shape));
}

// The first of six tries that is below 2 in size. One element in 10^8 finds none, and is 0.
absl::Status LowerTruncatedNormal(NodeContext& node, const RandomOptions& options) {
  constexpr int kTries = 6;
  ASSIGN_OR_RETURN(const Shape shape, RequestedShape(node));
  ASSIGN_OR_RETURN(const Tensor bits, DrawBits(node, options, {ElementCount(shape), kTries}));
  const Tensor tries = NormalFrom(bits);
  Tensor result = node.builder().Floats({0});
  for (int i = kTries - 1; i >= 0; --i) {
    const Tensor one = Take(tries, 1, i);
    result = Select(Less(Apply(Opcode::kAbs, one), 2), one, result);
  }
  return node.Set(Reshape(result, shape));
}

// Inputs: the shape, the least value, and one above the highest.
absl::Status LowerRandomInteger(NodeContext& node, const RandomOptions& options) {
  const Tensor least = Reshape(node.Indices(1), {});
  const Tensor end = Reshape(node.Indices(2), {});
  const DataType type = StorageOf(least.arithmetic());
  ASSIGN_OR_RETURN(const Shape shape, RequestedShape(node));
  node.builder().RequireRange(Less(least, end), 1, {1}, "minval must be below maxval");
  ASSIGN_OR_RETURN(const Tensor words, DrawBits(node, options, Join(shape, {BitsOf(type) / 32})));
  const Tensor bits = Reinterpret(words, type, shape);
  // The remainder of unsigned numbers, in signed arithmetic that wraps around.
  const Tensor range = end - least;
  const Tensor sign = node.builder().Scalar(type, Lowest(type));
  const Tensor half =
      And(Apply(Opcode::kShiftRight, bits, 1), node.builder().Scalar(type, Highest(type)));
  const Tensor rest = bits - Select(Less(range, 0), 0, half / range * 2) * range;
  const Tensor below = Less(Apply(Opcode::kXor, rest, sign), Apply(Opcode::kXor, range, sign));
  return node.Set(least + Select(below, rest, rest - range));
}

// Inputs: logits [batch, classes], and the number of samples. By the Gumbel-max trick.
absl::Status LowerMultinomial(NodeContext& node, const RandomOptions& options) {
  using enum Opcode;
  const Tensor logits = node.Real(0);
  ASSIGN_OR_RETURN(const int64_t samples, node.OneInt(1));
  if (logits.rank() != 2 || logits.shape[1] == 0)
    return Invalid("the logits ", ToString(logits.shape), " are not rows of classes");
  ASSIGN_OR_RETURN(const Tensor bits,
                   DrawBits(node, options, {logits.shape[0], samples, logits.shape[1]}));
  // A GPU's logarithm is coarse near 1, where the largest noise comes from.
  const Tensor noise = -Apply(kLog, -LogOfOnePlus(-(UniformFrom(bits) + 0x1p-24)));
  // As in TensorFlow, a logit that is not finite is never drawn.
  const Tensor finite = Select(LessEqual(Apply(kAbs, logits), FLT_MAX), logits, -INFINITY);
  const Tensor relative = finite - ReduceAxes(finite, Combine::kMax, {1});
  return node.Set(Take(ReduceAxes(InsertAxis(relative, 1) + noise, Combine::kArgMax, {2}), 2, 0));
}

absl::Status LowerRandomShuffle(NodeContext& node, const RandomOptions& options) {
  const Tensor x = node.Raw(0);
  const int64_t rows = x.rank() > 0 ? x.shape[0] : 0;
  ASSIGN_OR_RETURN(const Tensor keys, DrawBits(node, options, {rows}));
  return node.Set(rows > 1 ? GatherAxis(x, 0, TopPositions(keys, rows)) : x);
}

}  // namespace

OpList RandomOps() {
  const auto row = [](absl::string_view name, TypeSet types, int inputs, const OpFunction& lower) {
    return OpSpec{.op = Custom(name), .types = types, .lower = lower, .stream_input = inputs};
  };
  return {
      row("FlexRandomUniform", kWideIntegers, 1, LowerRandomUniform),
      row("FlexRandomStandardNormal", kWideIntegers, 1, LowerRandomNormal),
      row("FlexTruncatedNormal", kWideIntegers, 1, LowerTruncatedNormal),
      row("FlexRandomUniformInt", kWideIntegers, 3, LowerRandomInteger),
      row("FlexMultinomial", kFloats, 2, LowerMultinomial),
      row("FlexRandomShuffle", kAnyType, 1, LowerRandomShuffle),
  };
}

}  // namespace litegpu
