#ifndef LITEGPU_DELEGATE_CONTROL_LOOP_BODY_H_
#define LITEGPU_DELEGATE_CONTROL_LOOP_BODY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "delegate/control/callee.h"

namespace litegpu {

// A WHILE's condition and body, and what they do to its state. That is a list of tensors, which
// are known by their positions. A counter is one integer to which each iteration adds a constant.
class LoopBody {
 public:
  // A counter plus a constant.
  struct Index {
    size_t counter;
    int64_t offset;
  };
  // A tensor of the body that is, in each iteration, the element `index` of `rows`.
  struct Stream {
    Tensor rows;
    Index index;
    // It is a product that was hoisted; otherwise the body's own node could pick it too.
    bool hoisted = false;
  };
  using Streams = std::map<int, Stream>;  // By tensor.

  explicit LoopBody(const NodeContext& node);

  // To be called first. Hoists what does not depend on the iteration.
  absl::Status Begin(const Tensors& state);

  // One bool.
  absl::StatusOr<Tensor> Condition(const Tensors& state);
  // One int32, if the condition only compares counters with invariant tensors.
  absl::StatusOr<std::optional<Tensor>> IterationCount(const Tensors& state);

  // What the body picks from invariant tensors by a counter. A product of such a row and invariant
  // weights is computed for all rows at once, unless `iterations` are known to use few of them.
  absl::StatusOr<Streams> FindStreams(std::optional<int64_t> iterations);

  Callee& condition() { return condition_; }
  Callee& body() { return body_; }
  // The positions that an iteration may change.
  const std::vector<size_t>& moving() const { return moving_; }
  // What an iteration adds to each counter, by position.
  const std::map<size_t, int64_t>& strides() const { return strides_; }
  // For an index of `callee`, which is the condition or the body.
  std::optional<Index> IndexOf(const Callee& callee, const Size& index) const;

 private:
  std::optional<Tensor> IterationsUntilFalse(int predicate);
  std::optional<int64_t> StrideOf(int tensor);
  std::optional<Stream> PickedBy(const Node& node);
  absl::StatusOr<std::optional<Tensor>> ProductOfAll(const Callee::Step& step, const Tensor& rows);

  Callee condition_;
  Callee body_;
  std::vector<size_t> moving_;
  std::map<size_t, int64_t> strides_;
};

// The tensors at `positions`, and the reverse: `all` with the first of `some` at those.
Tensors AtPositions(const Tensors& all, std::span<const size_t> positions);
Tensors WithPositions(Tensors all, std::span<const size_t> positions, const Tensors& some);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_CONTROL_LOOP_BODY_H_
