#include "common/builder/ops/selection.h"

#include <algorithm>
#include <cfloat>
#include <limits>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/movement.h"
#include "common/builder/ops/reduction.h"

namespace litegpu {

namespace {

// The list in which element i of `x` is at places[i], which is a permutation.
Tensor MovedTo(const Tensor& x, const Tensor& places) {
  return x.builder->Compute(Scatter{Combine::kLast, x.count(), x.count(), 1, /*distinct=*/true},
                            {Full(*x.builder, x.type, x.shape, {}), places, x}, x.type, x.shape);
}

}  // namespace

Chosen Choose(const Tensor& flags) {
  GraphBuilder& builder = *flags.builder;
  const Tensor all = Positions(builder, flags.count());
  if (flags.count() == 0) return {all, all, builder.Scalar(DataType::kInt32, {})};
  const Tensor so_far = RunningSum(flags, 0, /*exclusive=*/false);
  const Tensor count = Take(so_far, 0, flags.count() - 1);
  const Tensor places = Select(flags, so_far - 1, count + all - so_far);
  return {MovedTo(all, places), places, count};
}

Tensor AsKeys(const Tensor& x) {
  if (!IsFloat(x.type)) return x;
  const Tensor bits = Reinterpret(Cast(x, DataType::kFloat32), DataType::kInt32, x.shape);
  return Select(Equal(bits, INT32_MIN), 0, bits);
}

Tensor FirstEquals(const Tensor& x) {
  const Tensor all = Positions(*x.builder, x.count());
  if (x.count() <= 1) return Reshape(all, x.shape);
  // Equal elements become a run, with the first of them at its head.
  const Tensor order = TopPositions(x, x.count());
  const Tensor sorted = GatherAxis(x, 0, order);
  const Tensor heads = Or(Equal(all, 0), Not(Equal(sorted, GatherAxis(sorted, 0, all - 1))));
  const Tensor runs = RunningSum(heads, 0, /*exclusive=*/false) - 1;
  return MovedTo(GatherAxis(order, 0, GatherAxis(Choose(heads).positions, 0, runs)), order);
}

Tensor Picks::made() const { return LessEqual(0, positions); }

Tensor Picks::Count() const {
  const int last = positions.rank() - 1;
  // Not a sum of ones: Oclgrind widens a true lane of a vector comparison to 255.
  const Tensor missing = Take(ReduceAxes(Min(positions, 0), Combine::kSum, {last}), last, 0);
  return missing + positions.shape[last];
}

Picks SuppressBoxes(const Tensor& boxes, const Tensor& scores, int64_t k,
                    const SuppressionRule& rule) {
  // To look for ties, one group reads the whole row.
  constexpr int64_t kLongestForHeap = 1 << 18;
  GraphBuilder& builder = *scores.builder;
  const int last = scores.rank() - 1;
  const int64_t length = scores.shape.back();
  const Shape rows = Subshape(scores.shape, 0, last);
  if (scores.count() == 0 || k == 0 || !builder.status().ok()) {
    return {Full(builder, DataType::kInt32, Join(rows, {k}), NumberOf(-1)),
            Full(builder, DataType::kFloat32, Join(rows, {k}), {})};
  }

  constexpr double kNoCandidate = -std::numeric_limits<double>::infinity();
  const Tensor candidates =
      rule.keeps_least_score
          ? Select(LessEqual(rule.least_score, scores), Max(scores, -FLT_MAX), kNoCandidate)
          : Select(Less(rule.least_score, scores), scores, kNoCandidate);
  // In one buffer, as a kernel has few.
  const Tensor limits = Stack(
      {Cast(rule.most_overlap, DataType::kFloat32), Cast(rule.least_score, DataType::kFloat32),
       Cast(rule.decay.value_or(builder.Scalar(DataType::kFloat32, {})), DataType::kFloat32)},
      0);
  const Suppress suppress = {.rows = ElementCount(rows),
                             .sharing = 4 * scores.count() / boxes.count(),
                             .length = length,
                             .k = std::min(k, length),
                             .inclusive = rule.inclusive,
                             .soft = rule.decay.has_value(),
                             .heap_ties = rule.heap_ties && length <= kLongestForHeap};
  const Tensor pairs = builder.Compute(suppress,
                                       {WithContiguousRows(boxes, 4), candidates,
                                        Take(limits, 0, 0), Take(limits, 0, 1), Take(limits, 0, 2)},
                                       DataType::kInt32, Join(rows, {suppress.k, 2}));
  const Tensor reals = Reinterpret(pairs, DataType::kFloat32, pairs.shape);
  const PadAmount rest = {.after = k - suppress.k};
  return {PadAxis(Take(pairs, last + 1, 0), last, rest, NumberOf(-1)),
          PadAxis(Take(reals, last + 1, 1), last, rest)};
}

}  // namespace litegpu
