#ifndef LITEGPU_COMMON_BUILDER_OPS_SIZE_H_
#define LITEGPU_COMMON_BUILDER_OPS_SIZE_H_

// Integers that only the device knows. Planning knows their bounds, and which of them are equal.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "common/builder/builder.h"

namespace litegpu {

// A constant plus multiples of counts. A count is an int32 scalar of the graph, with bounds.
class Size {
 public:
  Size(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  // An integer that is known only by a number of the caller's, in place of a count. Its bounds are
  // 0 and 1, so that those of a sum tell how large the coefficients are. On() is not for it.
  static Size Symbol(int number) { return Size(number, {.factor = 1, .least = 0, .most = 1}); }

  bool IsConstant() const { return terms_.empty(); }
  std::optional<int64_t> AsConstant() const {
    return IsConstant() ? std::optional(constant_) : std::nullopt;
  }
  bool IsWithin(int64_t limit) const { return least() >= -limit && most() <= limit; }
  int64_t least() const { return -(*this * -1).most(); }
  int64_t most() const;
  // As an int32 scalar.
  Tensor On(GraphBuilder& builder) const;

  // Whether they are equal whatever the counts are.
  bool operator==(const Size&) const = default;
  friend Size operator+(Size a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  Size operator*(int64_t factor) const;
  // Null unless it is always a multiple of `divisor`.
  std::optional<Size> Over(int64_t divisor) const;

 private:
  friend class ShapeEnvironment;

  struct Multiple {
    bool operator==(const Multiple&) const = default;

    int64_t factor;
    // Of the count.
    int64_t least;
    int64_t most;
  };

  Size(ValueId count, const Multiple& multiple) : terms_{{count, multiple}} {}

  int64_t constant_ = 0;
  std::map<ValueId, Multiple> terms_;
};

using Sizes = std::vector<Size>;

inline bool AreConstant(const Sizes& sizes) {
  return std::ranges::all_of(sizes, &Size::IsConstant);
}

// The sum, difference or product of two that fit an int32. Null if that is no Size.
std::optional<Size> Combined(Opcode opcode, const Size& a, const Size& b);

// The counts of one graph.
class ShapeEnvironment {
 public:
  explicit ShapeEnvironment(GraphBuilder& builder) : builder_(builder) {}

  bool empty() const { return counts_.empty(); }

  // For a tensor of one int32, from 0 to `most`.
  Size Count(const Tensor& count, int64_t most) { return Enter(count, 0, most); }
  Size Min(const Size& a, const Size& b);
  Size Max(const Size& a, const Size& b) { return Min(a * -1, b * -1) * -1; }
  // False if that cannot be told.
  bool IsAtMost(const Size& a, const Size& b) const { return IsNeverNegative(b - a, 0); }

  // The elements of a short list, if the graph computes them from counts and constants by moves,
  // sums, multiples, minima and maxima.
  std::optional<Sizes> Trace(const Tensor& list);

  // Later sizes use no minimum that is already computed, as its ops may not have run by then.
  void ForgetWork();

 private:
  struct Minimum {
    Size result;
    Size a;
    Size b;
  };

  Size Enter(const Tensor& count, int64_t least, int64_t most);
  bool IsNeverNegative(const Size& size, int depth) const;
  std::optional<Size> TraceLoad(const Operand& operand, int64_t index, int depth);
  std::optional<Size> TraceFormula(const Expression& formula, int64_t index, int depth);
  std::optional<Size> TraceStep(const Term& term, const Sizes& earlier);

  GraphBuilder& builder_;
  std::map<ValueId, Size> counts_;
  std::vector<Minimum> minima_;
  // By value and address.
  std::map<std::pair<ValueId, int64_t>, Size> traced_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_SIZE_H_
