#include "delegate/ops/index_terms.h"

#include <algorithm>
#include <any>
#include <cstdlib>
#include <utility>

#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// No tensor has more axes.
constexpr int64_t kMostTerms = 8;

// Sums and products of numbers this small stay within 64 bits.
constexpr int64_t kLargestOffset = 1 << 24;

// Of an ADD, SUB or MUL.
std::optional<IndexTerm> CombinedTerm(const Node& node, IndexTerm a, IndexTerm b) {
  if (a.IsConstant() && !node.Is(builtin::kSub)) std::swap(a, b);
  if (!b.IsConstant()) return std::nullopt;
  if (node.Is(builtin::kMul)) {
    a.offset *= b.offset;
    if (!a.IsConstant()) a.scale *= b.offset;
  } else {
    a.offset += node.Is(builtin::kSub) ? -b.offset : b.offset;
  }
  const bool small = std::max(std::abs(a.offset), std::abs(a.scale)) <= kLargestOffset;
  return small ? std::optional(a) : std::nullopt;
}

bool IsPlainArithmetic(const Node& node) {
  if (node.inputs.size() != 2) return false;
  if (node.Is(builtin::kMul))
    return std::any_cast<const ActivationOptions&>(node.options).activation == Activation::kNone;
  return (node.Is(builtin::kAdd) || node.Is(builtin::kSub)) &&
         std::any_cast<const AddOptions&>(node.options).activation == Activation::kNone;
}

}  // namespace

std::optional<int64_t> IndexTerm::DistanceTo(const IndexTerm& other) const {
  if (variable != other.variable || scale != other.scale) return std::nullopt;
  return other.offset - offset;
}

IndexTerms::IndexTerms(const Subgraph& subgraph)
    : subgraph_(subgraph), producers_(subgraph.tensors.size()) {
  for (const int node : subgraph.order) {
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
  if (IsPlainArithmetic(node)) {
    std::vector<IndexTerm> terms = Of(node.inputs[0], depth);
    const std::vector<IndexTerm> others = Of(node.inputs[1], depth);
    if (terms.size() != others.size()) return {};
    for (size_t i = 0; i < terms.size(); ++i) {
      const std::optional<IndexTerm> term = CombinedTerm(node, terms[i], others[i]);
      if (!term) return {};
      terms[i] = *term;
    }
    return terms;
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

bool CanMove(const NodeContext& node, int input) {
  return DeviceType(node.Info(input).type, node.lowering().capabilities()).ok() &&
         !node.IsConstant(input);
}

std::vector<std::optional<IndexTerm>> TermsOfInput(const NodeContext& node, int input) {
  std::vector<std::optional<IndexTerm>> all(ElementCount(node.ShapeOf(input)));
  const std::vector<IndexTerm> terms =
      IndexTerms(node.lowering().subgraph()).Of(node.node().inputs[input]);
  if (terms.size() == all.size()) std::ranges::copy(terms, all.begin());
  return all;
}

PartlyKnown ConstantElements(const NodeContext& node, int input) {
  PartlyKnown known;
  for (const std::optional<IndexTerm>& term : TermsOfInput(node, input))
    known.push_back(term && term->IsConstant() ? std::optional(term->offset) : std::nullopt);
  return known;
}

}  // namespace litegpu
