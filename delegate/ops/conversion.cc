// Ops that change how values are represented.

#include <algorithm>
#include <cmath>

#include "common/builder/ops/reduction.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct FakeQuantOptions {
  float min = -6;
  float max = 6;
  int32_t num_bits = 8;
  bool narrow_range = false;
  LITEGPU_FIELDS(min, max, num_bits, narrow_range)
};

struct BucketizeOptions {
  FloatList boundaries;
  LITEGPU_FIELDS(boundaries)
};

absl::Status LowerCast(NodeContext& node) {
  Tensor x = node.Raw(0);
  const DataType type = node.OutputType();
  if (x.type == type) return node.Set(x);
  if (BitsOf(type) < 8)
    return Unsupported("the output has type ", Name(node.OutputInfo().type),
                       ", which is supported for weights");
  if (x.type == DataType::kComplex64) x = Take(ComplexParts(x), x.rank(), 0);
  if (type != DataType::kComplex64) {
    // With auto_cast, a signed type stands for an unsigned one, whose range a float saturates to.
    const DataType declared = node.OutputInfo().type;
    if (!IsFloat(x.type) || IsFloat(type) || declared == type) return node.Set(Cast(x, type));
    const auto bound = [&](const Number& number) {
      return node.builder().Scalar(
          type,
          NumberOfInteger(std::clamp(number.integer, Lowest(type).integer, Highest(type).integer)));
    };
    return node.Set(Clamp(Cast(x, type), bound(Lowest(declared)), bound(Highest(declared))));
  }
  return node.Set(FromComplexParts(
      PadAxis(InsertAxis(Cast(x, DataType::kFloat32), x.rank()), x.rank(), {.after = 1})));
}

absl::Status LowerBitcast(NodeContext& node) {
  const Tensor x = node.Raw(0);
  const DataType type = node.OutputType();
  if (x.type != node.Info(0).type || type != node.OutputInfo().type)
    return Unsupported("auto_cast would change the bits");
  Shape shape = x.shape;
  if (BitsOf(x.type) > BitsOf(type)) shape.push_back(BitsOf(x.type) / BitsOf(type));
  if (BitsOf(x.type) < BitsOf(type) && !shape.empty()) shape.pop_back();
  return node.Set(Reinterpret(x, type, shape));
}

absl::Status LowerQuantize(NodeContext& node) {
  if (!node.OutputInfo().quantized())
    return Unsupported("the output has no quantisation parameters");
  const auto& input = node.Info(0).quantization;
  const auto& output = node.OutputInfo().quantization;
  const bool narrow = node.Info(0).quantized() && BitsOf(node.Info(0).type) <= 32;
  if (!narrow || !input || !output || input->scales.size() != 1 || output->scales.size() != 1)
    return node.Set(node.Real(0));
  const FixedPointNode fixed(node);
  return fixed.Finish(Rescale(fixed.Centered(0), fixed.Factor()));
}

absl::Status LowerDensify(NodeContext& node) {
  if (!node.Info(0).sparsity) return Unsupported("the input is not a sparse constant");
  return node.Set(node.Raw(0));
}

// The range is nudged so that zero is one of its steps.
absl::Status LowerFakeQuant(NodeContext& node, const FakeQuantOptions& options) {
  const int64_t bits = options.num_bits;
  const auto low = options.min;
  const auto high = options.max;
  if (options.narrow_range || bits < 2 || bits > 16 || !(low < high))
    return Unsupported("2 to 16 bits over a full, non-empty range are supported");
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (high - low) / steps;
  const float zero = std::round(std::clamp(-low / scale, 0.0F, steps));
  // In this order, NaN becomes the lowest value.
  const Tensor shifted = Min(Max(-zero * scale, node.In(0)), (steps - zero) * scale) + zero * scale;
  return node.Set(Apply(Opcode::kRoundAway, shifted * (1 / scale)) * scale - zero * scale);
}

absl::Status LowerBucketize(NodeContext& node, const BucketizeOptions& options) {
  const Tensor x = Cast(node.Raw(0), DataType::kFloat32);
  const Tensor passed =
      Not(Less(InsertAxis(x, x.rank()), node.builder().Floats(options.boundaries.values)));
  return node.Set(Reshape(ReduceAxes(passed, Combine::kSum, {-1}), x.shape));
}

}  // namespace

OpList ConversionOps() {
  return {
      {.op = builtin::kCast,
       .max_version = 10,
       .types = kAnyType | TypeSet{DataType::kInt4, DataType::kUint4, DataType::kInt2},
       .lower = LowerCast,
       .propagate = PropagateElementwise,
       .flex = {"FlexCast"}},
      {.op = builtin::kBitcast,
       .types = kFloats | kIntegers,
       .lower = LowerBitcast,
       .flex = {"FlexBitcast"}},
      {.op = builtin::kQuantize,
       .max_version = 6,
       .types = kReals,
       .lower = LowerQuantize,
       .propagate = PropagateElementwise},
      {.op = builtin::kDequantize,
       .max_version = 10,
       .types = kReals,
       .lower = [](NodeContext& node) { return node.Set(node.Real(0)); },
       .propagate = PropagateElementwise},
      {.op = builtin::kDensify, .types = kNumbers, .lower = LowerDensify, .takes_sparse = true},
      {.op = builtin::kFakeQuant,
       .max_version = 2,
       .types = kFloats,
       .lower = LowerFakeQuant,
       .propagate = PropagateElementwise,
       .flex = {"FlexFakeQuantWithMinMaxArgs"}},
      {.op = builtin::kBucketize,
       .types = kFloats | kWideIntegers,
       .lower = LowerBucketize,
       .propagate = PropagateElementwise,
       .flex = {"FlexBucketize"}},
  };
}

}  // namespace litegpu
