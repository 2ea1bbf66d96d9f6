// A fused op as the ops that it stands for, where its own kernel does not fit or pay.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

// Each step of a fused op is a primitive with its inputs.
struct FusedStep {
  Primitive primitive;
  std::vector<Expression> inputs;
};

// Schedules `step` with `formula` as its epilogue, and gives a load of its `count` results.
absl::StatusOr<Expression> Intermediate(FusedStep step, const Expression& formula, int64_t count,
                                        const Op& whole, Launcher& launcher) {
  const Operand scratch = launcher.Scratch(StorageOf(formula.type()), count);
  RETURN_IF_ERROR(launcher.Schedule({.primitive = std::move(step.primitive),
                                     .inputs = std::move(step.inputs),
                                     .epilogue = formula,
                                     .destination = scratch,
                                     .origins = whole.origins}));
  return Expression::Load(scratch);
}

absl::Status Last(FusedStep step, Op whole, Launcher& launcher) {
  whole.primitive = std::move(step.primitive);
  whole.inputs = std::move(step.inputs);
  return launcher.Schedule(whole);
}

absl::Status EmitSteps(const ConvolutionPair& pair, const Op& op, Launcher& launcher) {
  using enum ConvolutionPair::Input;
  ASSIGN_OR_RETURN(
      const Expression image,
      Intermediate({pair.first, {op.inputs[kImage], op.inputs[kFirstWeights]}}, op.inputs[kFormula],
                   pair.first.result_pixels() * pair.first.out_channels, op, launcher));
  return Last({pair.second, {image, op.inputs[kSecondWeights]}}, op, launcher);
}

absl::Status EmitSteps(const Attention& attention, const Op& op, Launcher& launcher) {
  using enum Attention::Input;
  const auto [batch, queries, depth, keys] = attention.scores;
  const int64_t count = batch * queries * keys;
  ASSIGN_OR_RETURN(const Expression scores,
                   Intermediate({attention.scores, {op.inputs[kQueries], op.inputs[kKeys]}},
                                op.inputs[kFormula], count, op, launcher));
  ASSIGN_OR_RETURN(const Expression shares,
                   Intermediate({Normalize{Norm::kSoftmax, batch * queries, keys, 1}, {scores}},
                                Expression::Result(Arithmetic::kFloat), count, op, launcher));
  return Last({MatMul{batch, queries, keys, attention.cols}, {shares, op.inputs[kValues]}}, op,
              launcher);
}

// The sum goes first, since the two products may still be worth one dispatch.
absl::Status EmitSteps(const SmallLayers& layers, const Op& op, Launcher& launcher) {
  using enum SmallLayers::Input;
  Expression source = op.inputs[kImage];
  if (layers.sum.length > 1) {
    ASSIGN_OR_RETURN(source, Intermediate({layers.sum, {source}}, op.inputs[kPooled],
                                          layers.sum.outer * layers.sum.inner, op, launcher));
    if (layers.hidden) {
      SmallLayers products = layers;
      products.sum.length = 1;
      std::vector<Expression> inputs = op.inputs;
      inputs[kImage] = source;
      inputs[kPooled] = Expression::Result(source.type());
      return Last({products, inputs}, op, launcher);
    }
  } else if (layers.hidden) {
    ASSIGN_OR_RETURN(source, Intermediate({*layers.hidden, {source, op.inputs[kHiddenWeights]}},
                                          op.inputs[kHidden], layers.last.rows * layers.last.depth,
                                          op, launcher));
  }
  return Last({layers.last, {source, op.inputs[kWeights]}}, op, launcher);
}

absl::Status EmitSteps(const GatedProduct& gated, const Op& op, Launcher& launcher) {
  using enum GatedProduct::Input;
  ASSIGN_OR_RETURN(
      const Expression sums,
      Intermediate({gated.product, {op.inputs[kSource], op.inputs[kWeights]}}, op.inputs[kGates],
                   gated.product.rows * gated.product.cols, op, launcher));
  std::vector<Expression> results(gated.gates, sums);
  for (int gate = 0; gate < gated.gates; ++gate)
    results[gate].operands().front().view = gated.Gate(gate);
  const auto map = [&](const Expression& formula, const Operand& destination) {
    return launcher.Schedule({.primitive = Map{},
                              .epilogue = formula.OnResults(results),
                              .destination = destination,
                              .origins = op.origins});
  };
  if (op.state) {
    RETURN_IF_ERROR(map(op.inputs[kState], *op.state));
    results.push_back(Expression::Load(*op.state));
  }
  return map(op.inputs[kOutput], op.destination);
}

absl::Status EmitSteps(const RowProduct& product, const Op& op, Launcher& launcher) {
  using enum RowProduct::Input;
  Expression row = op.inputs[kRow];
  if (!row.Is(Opcode::kLoad)) {
    const Primitive prologue = product.row.combines.empty() ? Primitive(Map{}) : product.row;
    ASSIGN_OR_RETURN(
        row, Intermediate({prologue, {op.inputs.begin() + kFirstReduction, op.inputs.end()}}, row,
                          product.row.cols, op, launcher));
  }
  const FusedStep gemv = {product.product(), {row, op.inputs[kWeights]}};
  // A kernel that watches its float16 sums cannot also watch a KV cache's range.
  if (product.partners.empty() && !op.epilogue.StoresAtIndex()) return Last(gemv, op, launcher);
  ASSIGN_OR_RETURN(const Expression sums, Intermediate(gemv, Expression::Result(Arithmetic::kFloat),
                                                       product.cols, op, launcher));
  std::vector<Expression> results = {sums};
  for (const View& partner : product.partners)
    results.emplace_back(sums).operands().front().view = partner;
  Op map = op;
  map.epilogue = op.epilogue.OnResults(results);
  return Last({Map{}, {}}, map, launcher);
}

struct Steps {
  static constexpr char kName[] = "steps";
  static Fields<Steps> Space() { return {}; }
  static bool Applies(const Op& op) {
    return Is<Attention>(op) || Is<ConvolutionPair>(op) || Is<SmallLayers>(op) ||
           Is<GatedProduct>(op) || Is<RowProduct>(op);
  }
  static Steps Defaults(const Op&, const DeviceInfo&) { return {}; }

  static absl::Status Emit(const Op& op, Launcher& launcher) {
    if (const auto* pair = op.As<ConvolutionPair>()) return EmitSteps(*pair, op, launcher);
    if (const auto* layers = op.As<SmallLayers>()) return EmitSteps(*layers, op, launcher);
    if (const auto* gated = op.As<GatedProduct>()) return EmitSteps(*gated, op, launcher);
    if (const auto* row = op.As<RowProduct>()) return EmitSteps(*row, op, launcher);
    return EmitSteps(*op.As<Attention>(), op, launcher);
  }
};

}  // namespace

Variant StepsVariant() { return VariantOf<Steps>(); }

}  // namespace litegpu
