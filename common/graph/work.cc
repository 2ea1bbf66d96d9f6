#include "common/graph/work.h"

#include <algorithm>

namespace litegpu {

namespace {

double FlopsOf(const Convolution& convolution) {
  const int64_t depth = convolution.window.taps() * (convolution.in_channels / convolution.groups);
  return 2 * static_cast<double>(depth) *
         static_cast<double>(convolution.result_pixels() * convolution.out_channels);
}

}  // namespace

double Flops(const Op& op) {
  if (const auto* convolution = op.As<Convolution>()) return FlopsOf(*convolution);
  if (const auto* pair = op.As<ConvolutionPair>())
    return FlopsOf(pair->first) + FlopsOf(pair->second);
  int64_t each = 1;
  if (const auto* matmul = op.As<MatMul>()) each = 2 * matmul->depth;
  if (const auto* attention = op.As<Attention>())
    each =
        2 * attention->scores.cols * (attention->scores.depth + attention->cols) / attention->cols;
  if (const auto* layers = op.As<SmallLayers>()) {
    const int64_t hidden = layers->hidden ? layers->hidden->depth * layers->hidden->cols : 0;
    return static_cast<double>(layers->last.rows) *
           static_cast<double>(layers->sum.length * layers->sum.inner +
                               2 * (hidden + layers->last.depth * layers->last.cols));
  }
  if (const auto* suppress = op.As<Suppress>()) {
    return Suppress::kOverlapFlops * static_cast<double>(suppress->rows * suppress->length) *
           static_cast<double>(suppress->k);
  }
  if (const auto* row = op.As<RowProduct>()) each = 2 * row->row.cols;
  if (const auto* gated = op.As<GatedProduct>()) each = 2 * gated->product.depth * gated->gates;
  if (const auto* gathered = op.As<GatherMatMul>()) each = 2 * gathered->product.depth;
  if (const auto* rule = op.As<DeltaRule>())
    return 7 * static_cast<double>(rule->batch * rule->depth * rule->cols) *
           static_cast<double>(rule->steps);
  if (const auto* pool = op.As<Pool>()) each = pool->window.taps();
  if (const auto* reduce = op.As<Reduce>()) each = reduce->length;
  return static_cast<double>(op.destination.view.count()) * static_cast<double>(each);
}

int64_t LoopRounds(const Expression& expression) {
  // A power has a round for each bit, and a remainder one for each byte of exponent in each lane.
  constexpr int64_t kRemainderRounds = int64_t{4} * 33;
  int64_t rounds = 0;
  for (const Term& term : expression.terms()) {
    const bool real = term.type == Arithmetic::kFloat;
    if (term.opcode == Opcode::kPow && !real) rounds += BitsOf(StorageOf(term.type));
    if (term.opcode == Opcode::kRem && real) rounds += kRemainderRounds;
  }
  return rounds;
}

double PickedShare(const Gather& gather) {
  return std::min(static_cast<double>(gather.count) / static_cast<double>(gather.length), 1.0);
}

}  // namespace litegpu
