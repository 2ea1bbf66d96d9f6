// Fourier transforms and complex numbers, builtin and Select TF.

#include <bit>
#include <cfloat>

#include "common/builder/ops/fourier.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

absl::StatusOr<Dims> Lengths(const NodeContext& node, int axes) {
  ASSIGN_OR_RETURN(Dims lengths, node.Ints(1));
  RETURN_IF_ERROR(CheckShape(lengths));
  if (Rank(lengths) != axes || Rank(node.ShapeOf(0)) < axes || ElementCount(lengths) == 0) {
    return Invalid("the FFT lengths ", ToString(lengths), " do not fit shape ",
                   ToString(node.ShapeOf(0)));
  }
  return lengths;
}

// Transforms `pairs` along the axes from `first` on, which are cut or padded to `lengths`.
Tensor AlongAxes(Tensor pairs, int first, const Dims& lengths, bool inverse) {
  const int last = pairs.rank() - 2;
  for (int axis = first; axis < first + Rank(lengths); ++axis) {
    pairs = FitAxis(pairs, axis, lengths[axis - first]);
    if (pairs.shape[axis] > 1)
      pairs = MoveAxis(FourierTransform(MoveAxis(pairs, axis, last), inverse), last, axis);
  }
  return pairs;
}

template <int kAxes, bool kInverse>
absl::Status LowerFft(NodeContext& node) {
  const Tensor x = node.Raw(0);
  if (x.rank() < kAxes) return Invalid("shape ", ToString(x.shape), " has too few axes");
  const Dims lengths = Subshape(x.shape, x.rank() - kAxes, x.rank());
  const Tensor pairs = AlongAxes(ComplexParts(x), x.rank() - kAxes, lengths, kInverse);
  return node.Set(
      FromComplexParts(kInverse ? pairs / static_cast<double>(ElementCount(lengths)) : pairs));
}

template <int kAxes>
absl::Status LowerRfft(NodeContext& node) {
  ASSIGN_OR_RETURN(const Dims lengths, Lengths(node, kAxes));
  const Tensor x = node.Real(0);
  return node.Set(FromComplexParts(AlongAxes(RealSpectrum(x, lengths.back()), x.rank() - kAxes,
                                             Subshape(lengths, 0, kAxes - 1), /*inverse=*/false)));
}

// Each frequency below Nyquist also stands for its mirror image, so it counts twice.
template <int kAxes>
absl::Status LowerIrfft(NodeContext& node) {
  ASSIGN_OR_RETURN(const Dims lengths, Lengths(node, kAxes));
  const int64_t length = lengths.back();
  const int last = node.Raw(0).rank() - 1;
  const Tensor frequencies = Positions(node.builder(), length / 2 + 1, 0, 2);
  const Tensor mirrored =
      And(Less(0, frequencies), Less(frequencies * 2, static_cast<double>(length)));
  const Tensor weighted = FitAxis(ComplexParts(node.Raw(0)), last, length / 2 + 1) *
                          (Select(mirrored, 2, 1) / static_cast<double>(ElementCount(lengths)));
  return node.Set(
      Take(AlongAxes(weighted, last + 1 - kAxes, lengths, /*inverse=*/true), last + 1, 0));
}

Tensor Part(const NodeContext& node, int index) {
  return Take(ComplexParts(node.Raw(0)), node.Raw(0).rank(), index);
}

// Scaled by the larger part, so that the squares cannot overflow.
absl::Status LowerComplexAbs(NodeContext& node) {
  const Tensor real = Apply(Opcode::kAbs, Part(node, 0));
  const Tensor imaginary = Apply(Opcode::kAbs, Part(node, 1));
  const Tensor large = Max(real, imaginary);
  const Tensor ratio = Select(Equal(real, imaginary), 1, Min(imaginary, real) / large);
  // An infinite part counts even beside a NaN.
  const Tensor size = large * Apply(Opcode::kSqrt, 1 + Square(ratio));
  return node.Set(
      Select(Less(FLT_MAX, real), real, Select(Less(FLT_MAX, imaginary), imaginary, size)));
}

absl::Status LowerConjugate(NodeContext& node) {
  return node.Set(FromComplexParts(ComplexParts(node.Raw(0)) * node.builder().Floats({1, -1})));
}

absl::Status LowerAngle(NodeContext& node) {
  return node.Set(Apply(Opcode::kAtan2, Part(node, 1), Part(node, 0)));
}

absl::Status LowerComplex(NodeContext& node) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(node.ShapeOf(0), node.ShapeOf(1)));
  return node.Set(FromComplexParts(
      Stack({Broadcast(node.Real(0), shape), Broadcast(node.Real(1), shape)}, Rank(shape))));
}

// The host reads the option random_binary_vector, but does not use it.
struct HadamardOptions {
  int32_t hadamard_size = 0;
  LITEGPU_FIELDS(hadamard_size)
};

absl::Status LowerHadamardRotation(NodeContext& node, const HadamardOptions& options) {
  const Tensor x = node.Real(0);
  const int64_t length = options.hadamard_size;
  if (length <= 0 || !std::has_single_bit(static_cast<uint64_t>(length)))
    return Unsupported("its size is ", length, "; powers of two are supported");
  if (x.rank() == 0 || x.shape.back() % length != 0)
    return Invalid("its size ", length, " does not divide the rows of ", ToString(x.shape));
  return node.Set(HadamardTransform(x, length));
}

}  // namespace

Tensor RealSpectrum(const Tensor& x, int64_t length) {
  const int last = x.rank() - 1;
  const Tensor pairs =
      PadAxis(InsertAxis(FitAxis(x, last, length), last + 1), last + 1, {.after = 1});
  return SliceAxis(FourierTransform(pairs, /*inverse=*/false), last, 0, length / 2 + 1);
}

OpList SignalOps() {
  return {
      {.op = builtin::kRfft2d, .types = kFloats, .lower = LowerRfft<2>, .flex = {"FlexRFFT2D"}},
      {.op = builtin::kReal,
       .types = kComplex,
       .lower = [](NodeContext& node) { return node.Set(Part(node, 0)); },
       .flex = {"FlexReal"}},
      {.op = builtin::kImag,
       .types = kComplex,
       .lower = [](NodeContext& node) { return node.Set(Part(node, 1)); },
       .flex = {"FlexImag"}},
      {.op = builtin::kComplexAbs,
       .types = kComplex,
       .lower = LowerComplexAbs,
       .flex = {"FlexComplexAbs"}},
      {.op = Custom("FlexComplex"), .types = kFloats, .lower = LowerComplex},
      {.op = Custom("FlexRFFT"), .types = kFloats, .lower = LowerRfft<1>},
      {.op = Custom("FlexIRFFT"), .types = kComplex, .lower = LowerIrfft<1>},
      {.op = Custom("FlexRFFT3D"), .types = kFloats, .lower = LowerRfft<3>},
      {.op = Custom("FlexIRFFT2D"), .types = kComplex, .lower = LowerIrfft<2>},
      {.op = Custom("FlexIRFFT3D"), .types = kComplex, .lower = LowerIrfft<3>},
      {.op = Custom("FlexFFT"), .types = kComplex, .lower = LowerFft<1, false>},
      {.op = Custom("FlexFFT2D"), .types = kComplex, .lower = LowerFft<2, false>},
      {.op = Custom("FlexFFT3D"), .types = kComplex, .lower = LowerFft<3, false>},
      {.op = Custom("FlexIFFT"), .types = kComplex, .lower = LowerFft<1, true>},
      {.op = Custom("FlexIFFT2D"), .types = kComplex, .lower = LowerFft<2, true>},
      {.op = Custom("FlexIFFT3D"), .types = kComplex, .lower = LowerFft<3, true>},
      {.op = Custom("FlexConj"), .types = kComplex, .lower = LowerConjugate},
      {.op = Custom("FlexAngle"), .types = kComplex, .lower = LowerAngle},
      {.op = Custom("aeq.hadamard_rotation"),
       .types = kFloats,
       .lower = LowerHadamardRotation,
       .options_in_map = true},
  };
}

}  // namespace litegpu
