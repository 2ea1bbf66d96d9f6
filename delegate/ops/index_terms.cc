#include "delegate/ops/index_terms.h"

#include <any>
#include <utility>

#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// No tensor has more axes.
constexpr int64_t kMostTerms = 8;

std::vector<IndexTerm> SumOfTerms(std::vector<IndexTerm> a, const std::vector<IndexTerm>& b) {
  if (a.size() != b.size()) return {};
  for (size_t i = 0; i < a.size(); ++i) {
    if (!a[i].IsConstant() && !b[i].IsConstant()) return {};
    a[i] = {a[i].IsConstant() ? b[i].variable : a[i].variable, a[i].offset + b[i].offset};
  }
  return a;
}

}  // namespace

IndexTerms::IndexTerms(const Subgraph& subgraph)
    : subgraph_(subgraph), producers_(subgraph.tensors.size()) {
  for (const int node : subgraph.plan) {
    for (const int tensor : subgraph.nodes[node].outputs) {
      if (tensor != Node::kAbsent) producers_[tensor] = node;
    }
  }
}

std::optional<int> IndexTerms::ProducerOf(int tensor) const {
  return tensor != Node::kAbsent ? producers_[tensor] : std::nullopt;
}

std::vector<IndexTerm> IndexTerms::Of(int tensor, int depth) const {
  constexpr int kDeepest = 5;
  // Sums of offsets this small stay within 32 bits.
  constexpr int64_t kLargestOffset = 1 << 24;
  if (tensor == Node::kAbsent) return {};
  const TensorInfo& info = subgraph_.tensors[tensor];
  if ((info.type != DataType::kInt32 && info.type != DataType::kInt64) || info.quantized() ||
      info.sparsity || Rank(info.shape) > 1)
    return {};
  const int64_t count = ElementCount(info.shape);
  if (count > kMostTerms) return {};

  std::vector<IndexTerm> terms;
  if (info.constant != nullptr) {
    if (std::ssize(info.constant->bytes()) < ByteCount(info.type, count)) return {};
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value = LoadElement(info.type, info.constant->data(), i).integer;
      if (value < -kLargestOffset || value > kLargestOffset) return {};
      terms.push_back({.offset = value});
    }
    return terms;
  }
  if (const std::optional<int> producer = producers_[tensor]; producer && depth < kDeepest)
    terms = Through(subgraph_.nodes[*producer], depth + 1);
  if (terms.empty() && count == 1) terms.push_back({.variable = tensor});
  return terms;
}

std::vector<IndexTerm> IndexTerms::Through(const Node& node, int depth) const {
  if (!node.flaw.empty() || node.inputs.empty() || std::ssize(node.inputs) > kMostTerms) return {};
  if (node.Is(builtin::kReshape) || node.Is(builtin::kExpandDims)) return Of(node.inputs[0], depth);
  if (node.Is(builtin::kAdd) && node.inputs.size() == 2) {
    const auto* options = std::any_cast<AddOptions>(&node.options);
    if (options == nullptr || options->activation != Activation::kNone) return {};
    return SumOfTerms(Of(node.inputs[0], depth), Of(node.inputs[1], depth));
  }
  if (!node.Is(builtin::kPack) && !node.Is(builtin::kConcatenation)) return {};
  std::vector<IndexTerm> terms;
  for (const int input : node.inputs) {
    const std::vector<IndexTerm> part = Of(input, depth);
    terms.insert(terms.end(), part.begin(), part.end());
    if (part.empty() || std::ssize(terms) > kMostTerms) return {};
  }
  return terms;
}

PartlyKnown ConstantElements(const NodeContext& node, int input) {
  PartlyKnown known(ElementCount(node.ShapeOf(input)));
  const std::vector<IndexTerm> terms =
      IndexTerms(node.lowering().subgraph()).Of(node.node().inputs[input]);
  for (size_t i = 0; i < terms.size() && terms.size() == known.size(); ++i) {
    if (terms[i].IsConstant()) known[i] = terms[i].offset;
  }
  return known;
}

}  // namespace litegpu
