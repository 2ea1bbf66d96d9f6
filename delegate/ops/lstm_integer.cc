// Integer LSTMs, with the bits of LiteRT's kernels. A gate's sum has 12 bits after the point, and
// its value 15.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "common/quantization/norms.h"
#include "common/quantization/series.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/lstm.h"

namespace litegpu::lstm {

namespace {

constexpr DataType kShort = DataType::kInt16;
constexpr int kSumWholeBits = 3;

Tensor SigmoidTable(GraphBuilder& builder, Sigmoid kind, int whole_bits = kSumWholeBits) {
  const Series series(16, whole_bits);
  return Tabulate(builder, kShort, kShort, [&](int64_t x) {
    return kind == Sigmoid::kTanh ? series.Tanh(x) : series.Logistic(x);
  });
}

// Where the int16 cell has its point, if the host can take its tanh.
std::optional<int> CellWholeBits(float scale) {
  const std::optional<int> power = PowerOfTwo(scale);
  if (!power || *power < -15 || *power > -9) return std::nullopt;
  return 15 + *power;
}

class IntegerLstm {
 public:
  IntegerLstm(const NodeContext& node, const Recurrence& how, const Inputs& inputs,
              int cell_whole_bits)
      : node_(node),
        fixed_(node),
        how_(how),
        inputs_(inputs),
        first_gate_(node.Has(inputs.Weights(kInput)) ? kInput : kForget),
        normalized_(node.Has(inputs.Norm(kForget))),
        cell_whole_bits_(cell_whole_bits),
        gate_table_(Concat({SigmoidTable(node.builder(), Sigmoid::kLogistic),
                            SigmoidTable(node.builder(), Sigmoid::kTanh)},
                           0)),
        cell_table_(SigmoidTable(node.builder(), Sigmoid::kTanh, cell_whole_bits)) {}

  absl::StatusOr<Tensor> Run() {
    const Sequence sequence(fixed_.Centered(inputs_.at.input), how_.time_major);
    Tensor sums = Dense(sequence.steps(), AllGates(&Inputs::Weights));
    if (!normalized_) sums = sums + AllGates(&Inputs::Bias);
    RETURN_IF_ERROR(node_.builder().status());
    hidden_ = ByBatch(node_.Raw(inputs_.Hidden()), sums.shape[1]);
    cell_ = ByBatch(node_.Raw(inputs_.Cell()), sums.shape[1]);
    if (cell_.count() == 0) return Invalid("the cell is empty");
    sums = Saturate(Rescale(sums, GateMultipliers(&Inputs::Weights, inputs_.at.input)), kShort);

    const Tensor recurrent = AllGates(&Inputs::Recurrent);
    const std::vector<Multiplier> multipliers =
        GateMultipliers(&Inputs::Recurrent, inputs_.Hidden());
    const double zero_point = fixed_.ZeroPoint(inputs_.Hidden());
    ASSIGN_OR_RETURN(
        const Tensor outputs,
        Unroll(sums, /*backward=*/false, {&hidden_, &cell_}, [&](const Tensor& input) {
          const Tensor centered = node_.builder().Widen([&] { return hidden_ - zero_point; });
          return Step(Saturate(Rescale(Dense(centered, recurrent), multipliers) + input, kShort));
        }));
    RETURN_IF_ERROR(node_.SetState(inputs_.Hidden(), hidden_));
    RETURN_IF_ERROR(node_.SetState(inputs_.Cell(), cell_));
    return sequence.InLayout(outputs);
  }

 private:
  using Position = int (Inputs::*)(int) const;
  // Among the node's intermediates, after one for each gate.
  static constexpr int kUnprojected = 4;

  Tensor AllGates(Position position) const {
    std::vector<Tensor> parts;
    for (int gate = first_gate_; gate <= kOutput; ++gate)
      parts.push_back(node_.Indices((inputs_.*position)(gate)));
    return Concat(parts, 0);
  }

  Quantization Intermediate(int index) const {
    return fixed_.Parameters(node_.node().intermediates[index]);
  }
  float SumScale(int gate) const { return normalized_ ? Intermediate(gate).scales[0] : 0x1p-12F; }

  std::vector<Multiplier> GateMultipliers(Position weights, int data) const {
    std::vector<Multiplier> multipliers;
    for (int gate = first_gate_; gate <= kOutput; ++gate) {
      const float factor =
          fixed_.Scale((inputs_.*weights)(gate)) * fixed_.Scale(data) / SumScale(gate);
      multipliers.insert(multipliers.end(), cell_.shape.back(), Multiplier::Of(factor));
    }
    return multipliers;
  }

  // The values of the gates from `first` on, whose sums lie side by side.
  Tensor Activated(const Tensor& sums, int first) const {
    Dims zeros;
    for (int64_t col = 0; col < sums.shape.back(); ++col)
      zeros.push_back(first + col / cell_.shape.back() == kCell ? 3 << 15 : 1 << 15);
    const Tensor places = ByChannel(node_.builder(), zeros);
    return GatherAxis(gate_table_, 0, node_.builder().Widen([&] { return sums + places; }));
  }

  Tensor Part(const Tensor& all, int gate) const {
    return SliceAxis(all, 1, (gate - first_gate_) * cell_.shape.back(), cell_.shape.back());
  }

  // A gate with a peephole or a norm.
  Tensor Refined(const Tensor& sums, int gate) const {
    Tensor sum = Part(sums, gate);
    if (const int peephole = inputs_.Peephole(gate); node_.Has(peephole)) {
      const float factor =
          std::ldexp(fixed_.Scale(peephole), cell_whole_bits_ - 15) / SumScale(gate);
      sum = Saturate(sum + Rescale(cell_ * node_.Indices(peephole), factor), kShort);
    }
    if (const int norm = inputs_.Norm(gate); normalized_) {
      sum = Saturate(ShortLayerNorm(sum, node_.Indices(norm), node_.Indices(inputs_.Bias(gate)),
                                    fixed_.Scale(norm)),
                     kShort);
    }
    return Activated(sum, gate);
  }

  // A limit that is less than one step is none.
  static Tensor Clip(const Tensor& x, float steps, DataType type) {
    const double limit = std::min<double>(std::trunc(steps), Highest(type).real);
    return limit > 0 ? Narrow(Clamp(x, -limit, limit), type) : Saturate(x, type);
  }

  Tensor Step(const Tensor& sums) {
    std::optional<Tensor> all;
    if (!normalized_ && !node_.Has(inputs_.Peephole(kOutput))) all = Activated(sums, first_gate_);
    const auto gate = [&](int which) { return all ? Part(*all, which) : Refined(sums, which); };
    const Tensor forget = gate(kForget);
    const Tensor fresh = (first_gate_ == kInput ? gate(kInput) : INT16_MAX - forget) * gate(kCell);
    cell_ = Clip(RoundingShift(forget * cell_, 15) + RoundingShift(fresh, 15 + cell_whole_bits_),
                 how_.cell_clip / fixed_.Scale(inputs_.Cell()), kShort);

    const Quantization unprojected = Intermediate(kUnprojected);
    const Tensor steps =
        Rescale(gate(kOutput) * LookUp(cell_table_, cell_), 0x1p-30F / unprojected.scales[0]);
    const auto zero_point = static_cast<double>(unprojected.zero_points[0]);
    if (!node_.Has(inputs_.Projection()))
      return hidden_ = Saturate(steps + zero_point, DataType::kInt8);
    // Before a projection, the host subtracts the zero point where it should add it, and back.
    const Tensor stored = Saturate(steps - zero_point, DataType::kInt8);
    return hidden_ = Projected(node_.builder().Widen([&] { return stored + zero_point; }),
                               unprojected.scales[0]);
  }

  Tensor Projected(const Tensor& centered, float scale) const {
    Tensor sums = Dense(centered, node_.Indices(inputs_.Projection()));
    if (node_.Has(inputs_.ProjectionBias())) sums = sums + node_.Indices(inputs_.ProjectionBias());
    const float factor =
        fixed_.Scale(inputs_.Projection()) * scale / fixed_.Scale(inputs_.Hidden());
    return Clip(Rescale(sums, factor) + fixed_.ZeroPoint(inputs_.Hidden()),
                how_.projection_clip / fixed_.OutputScale(), DataType::kInt8);
  }

  const NodeContext& node_;
  FixedPointNode fixed_;
  Recurrence how_;
  Inputs inputs_;
  int first_gate_;
  bool normalized_;
  int cell_whole_bits_;
  // The logistic function of each int16, and then its tanh.
  Tensor gate_table_;
  Tensor cell_table_;
  Tensor hidden_;
  Tensor cell_;
};

}  // namespace

absl::StatusOr<Tensor> RunIntegers(const NodeContext& node, const Recurrence& how,
                                   const Inputs& inputs) {
  constexpr size_t kIntermediates = 5;
  if (node.Info(inputs.at.input).type != DataType::kInt8 ||
      node.Info(inputs.Hidden()).type != DataType::kInt8 ||
      node.Info(inputs.Cell()).type != kShort ||
      node.node().intermediates.size() != kIntermediates) {
    return Unsupported("of integer LSTMs, those with int8 activations, an int16 cell and ",
                       kIntermediates, " intermediates are supported");
  }
  if (node.Has(inputs.Norm(kForget))) RETURN_IF_ERROR(node.RequireInt64("its layer norm"));
  const std::optional<int> whole_bits = CellWholeBits(FixedPointNode(node).Scale(inputs.Cell()));
  if (!whole_bits) return Unsupported("the cell's scale is not a power of two from 2^-15 to 2^-9");
  return IntegerLstm(node, how, inputs, *whole_bits).Run();
}

// The host fixes the activations' zero point at 128, and the cell's whole bits at 4.
BasicStep BasicIntegerStep(const NodeContext& node, const Tensor& joined) {
  constexpr int kCellWholeBits = 4;
  const FixedPointNode fixed(node);
  GraphBuilder& builder = node.builder();
  if (joined.type != DataType::kUint8 || node.Info(4).type != kShort ||
      CellWholeBits(fixed.Scale(4)) != kCellWholeBits) {
    builder.Check(Unsupported("uint8 activations and an int16 cell of scale 2^-11 are supported"));
  }
  const Tensor centered = builder.Widen([&] { return joined - 128; });
  const Tensor sums = Saturate(
      Rescale(Dense(centered, fixed.Centered(2)) + node.Indices(3), 4096 * fixed.Scale(3)), kShort);
  const Tensor logistic = SigmoidTable(builder, Sigmoid::kLogistic);
  const Tensor tanh = SigmoidTable(builder, Sigmoid::kTanh);
  const int64_t size = sums.shape.back() / 4;
  const auto gate = [&](const Tensor& table, int position) {
    return LookUp(table, SliceAxis(sums, 1, position * size, size));
  };
  const auto times = [](const Tensor& a, const Tensor& b) {
    return Apply(Opcode::kShiftRight, a * b + (1 << 14), 15);
  };
  const Tensor cell =
      Saturate(RoundingShift(times(gate(logistic, 0), gate(tanh, 1)), kCellWholeBits) +
                   times(gate(logistic, 2), node.Raw(4)),
               kShort);
  const Tensor hidden = times(gate(logistic, 3), LookUp(tanh, Saturate(cell * 2, kShort)));
  return {sums, cell, Saturate(RoundingShift(hidden, 8) + 128, DataType::kUint8)};
}

}  // namespace litegpu::lstm
