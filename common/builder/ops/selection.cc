#include "common/builder/ops/selection.h"

#include <algorithm>
#include <cfloat>
#include <limits>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/movement.h"
#include "common/builder/ops/reduction.h"

namespace litegpu {

Tensor Picks::made() const { return LessEqual(0, positions); }

Tensor Picks::Count() const {
  const int last = positions.rank() - 1;
  return Take(ReduceAxes(made(), Combine::kSum, {last}), last, 0);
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
