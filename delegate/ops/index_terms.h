#ifndef LITEGPU_DELEGATE_OPS_INDEX_TERMS_H_
#define LITEGPU_DELEGATE_OPS_INDEX_TERMS_H_

// What is known, before inference, of each element of a short list of indices.

#include <cstdint>
#include <optional>
#include <vector>

#include "delegate/lowering/node_context.h"
#include "delegate/model/nodes.h"

namespace litegpu {

// A constant, or a multiple of a tensor of one element plus a constant, as in `4 * counter + 1`.
struct IndexTerm {
  bool operator==(const IndexTerm&) const = default;
  bool IsConstant() const { return !variable.has_value(); }
  // What `other` is more than this, if that is constant.
  std::optional<int64_t> DistanceTo(const IndexTerm& other) const;

  std::optional<int> variable = std::nullopt;
  int64_t offset = 0;
  int64_t scale = 1;
};

class IndexTerms {
 public:
  explicit IndexTerms(const Subgraph& subgraph);

  // Follows the nodes that put the list together. Empty if they are not understood.
  std::vector<IndexTerm> Of(int tensor) const { return Of(tensor, 0); }
  // The index of the node that writes the tensor.
  std::optional<int> ProducerOf(int tensor) const;

 private:
  std::vector<IndexTerm> Of(int tensor, int depth) const;
  std::vector<IndexTerm> Through(const Node& node, int depth) const;

  const Subgraph& subgraph_;
  std::vector<std::optional<int>> producers_;
};

// Whether an input is indices that the device can read, and that are not constant.
bool CanMove(const NodeContext& node, int input);

// One for each element of an input; nothing for those that are not understood.
std::vector<std::optional<IndexTerm>> TermsOfInput(const NodeContext& node, int input);

// The elements of a list of indices, as far as they are known without its value.
using PartlyKnown = std::vector<std::optional<int64_t>>;
PartlyKnown ConstantElements(const NodeContext& node, int input);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_INDEX_TERMS_H_
