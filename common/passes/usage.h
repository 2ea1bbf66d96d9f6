#ifndef LITEGPU_COMMON_PASSES_USAGE_H_
#define LITEGPU_COMMON_PASSES_USAGE_H_

#include <optional>
#include <vector>

#include "common/graph/graph.h"

namespace litegpu {

// Who writes and reads each value, for a pass to consult and keep current.
class Usage {
 public:
  explicit Usage(const Graph& graph);

  // The index of the one op that writes all of the operand's value densely and
  // as the operand's type; otherwise -1.
  int Producer(const Operand& operand) const;
  // The op whose dense result is all that `input` loads, and that nothing else
  // reads; otherwise -1.
  int PrivateProducer(const Expression& input) const;
  // How many operands read the value; the host counts as one.
  int Reads(ValueId value) const { return reads_[value]; }

  // Adds `change` to the count of each value that `op` reads.
  void CountReads(const Op& op, int change);

 private:
  const Graph& graph_;
  std::vector<int> writer_;
  std::vector<int> reads_;
};

// For each value that the host does not read, the ops that do, in order.
std::vector<std::vector<int>> ReadersByValue(const Graph& graph);

// The longest formulas that compile quickly. A RowReduce's are longer, as much of them is the same
// along a row.
inline constexpr size_t kMostTerms = 64;
inline constexpr size_t kMostRowTerms = 256;

// Whether `op` needs at most `max_bindings` buffers, counting all constants as
// one, and its formulas are short enough to compile quickly.
// Only a Map may have a formula that loops, so no other kernel need count those rounds.
bool FitsOneKernel(const Graph& graph, const Op& op, int max_bindings,
                   size_t most_terms = kMostTerms);

// Erases the ops whose flag is set.
void EraseOps(Graph& graph, const std::vector<bool>& erased);

// `formula` with `replacement`, which gives each element of `result`, in place of all its loads of
// that value, if views allow.
std::optional<Expression> Inlining(Expression formula, const Operand& result,
                                   const Expression& replacement);

// Whether a RowReduce could take over `op`.
bool IsRowReduction(const Op& op);

// Credits `op` with the nodes that `merged` did the work of.
void MergeOrigins(Op& op, const Op& merged);

inline bool IsWholeFloats(const Graph& graph, const Operand& operand) {
  return operand.type == DataType::kFloat32 && operand == graph.Whole(operand.value);
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PASSES_USAGE_H_
