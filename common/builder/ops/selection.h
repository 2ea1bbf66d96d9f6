#ifndef LITEGPU_COMMON_BUILDER_OPS_SELECTION_H_
#define LITEGPU_COMMON_BUILDER_OPS_SELECTION_H_

// Tensor functions that choose elements by their values. A result has room for the most that can be
// chosen, and comes with a count.

#include <cstdint>
#include <optional>

#include "common/builder/builder.h"

namespace litegpu {

struct Chosen {
  // Those of the true flags in order, and then the others.
  Tensor positions;
  // Where each position is in that list.
  Tensor places;
  // Of the true flags.
  Tensor count;
};

// For a list of bools.
Chosen Choose(const Tensor& flags);

// Integers that are equal, or zero, where the elements are. NaNs with the same bits are equal, and
// subnormal floats stay apart even on a device that reads them as zero.
Tensor AsKeys(const Tensor& x);

// For each element of a list of integers, the position of the first that equals it.
Tensor FirstEquals(const Tensor& x);

struct SuppressionRule {
  // Scalars.
  Tensor least_score;
  Tensor most_overlap;
  std::optional<Tensor> decay = std::nullopt;
  // Whether a score that equals the least makes a candidate.
  bool keeps_least_score = false;
  // As in Suppress.
  bool inclusive = false;
  bool heap_ties = false;
};

// Each is [..., k].
struct Picks {
  Tensor made() const;
  // How many were made, as [...].
  Tensor Count() const;

  // -1 where none was made, and then the score is 0.
  Tensor positions;
  Tensor scores;
};

// Up to `k` picks for each row of `scores`, which is [..., length]. `boxes` is [..., length, 4],
// and may lack the axis before `length`, along which rows then share them.
Picks SuppressBoxes(const Tensor& boxes, const Tensor& scores, int64_t k,
                    const SuppressionRule& rule);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_SELECTION_H_
