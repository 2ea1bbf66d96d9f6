#include "delegate/ops/index_lists.h"

#include <any>
#include <optional>

#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// No tensor has more axes.
constexpr int64_t kMostIndices = 8;

// Sums and products of numbers this small stay within 64 bits.
constexpr int64_t kLargestCoefficient = 1 << 24;

std::optional<Opcode> PlainArithmetic(const Node& node) {
  if (node.Is(builtin::kMul) &&
      std::any_cast<const ActivationOptions&>(node.options).activation == Activation::kNone)
    return Opcode::kMul;
  if ((node.Is(builtin::kAdd) || node.Is(builtin::kSub)) &&
      std::any_cast<const AddOptions&>(node.options).activation == Activation::kNone)
    return node.Is(builtin::kAdd) ? Opcode::kAdd : Opcode::kSub;
  return std::nullopt;
}

Sizes IndicesThrough(const Subgraph& subgraph, const Node& node, int depth) {
  if (!node.flaw.empty() || node.inputs.empty() || std::ssize(node.inputs) > kMostIndices)
    return {};
  const auto input = [&](size_t i) { return IndexList(subgraph, node.inputs[i], depth); };
  if (node.Is(builtin::kReshape) || node.Is(builtin::kExpandDims)) return input(0);
  Sizes list;
  if (const std::optional<Opcode> opcode = PlainArithmetic(node);
      opcode && node.inputs.size() == 2) {
    const Sizes a = input(0);
    const Sizes b = input(1);
    for (size_t i = 0; a.size() == b.size() && i < a.size(); ++i) {
      const std::optional<Size> index = Combined(*opcode, a[i], b[i]);
      if (!index || !index->IsWithin(kLargestCoefficient)) return {};
      list.push_back(*index);
    }
  } else if (node.Is(builtin::kPack) || node.Is(builtin::kConcatenation)) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Sizes part = input(i);
      list.insert(list.end(), part.begin(), part.end());
      if (part.empty() || std::ssize(list) > kMostIndices) return {};
    }
  }
  return list;
}

}  // namespace

Sizes IndexList(const Subgraph& subgraph, int tensor, int depth) {
  constexpr int kDeepest = 5;
  if (tensor == Node::kAbsent) return {};
  const TensorInfo& info = subgraph.tensors[tensor];
  if (!MayDecideShapes(info, info.shape) || info.type == DataType::kBool || info.sparsity ||
      Rank(info.shape) > 1)
    return {};
  const int64_t count = ElementCount(info.shape);
  Sizes list;
  if (info.constant != nullptr) {
    if (std::ssize(info.constant->bytes()) < ByteCount(info.type, count)) return {};
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value = LoadElement(info.type, info.constant->data(), i).integer;
      if (value < -kLargestCoefficient || value > kLargestCoefficient) return {};
      list.emplace_back(value);
    }
    return list;
  }
  if (const std::optional<int> producer = ProducerOf(subgraph, tensor);
      producer && depth < kDeepest)
    list = IndicesThrough(subgraph, subgraph.nodes[*producer], depth + 1);
  if (list.empty() && count == 1) list.push_back(Size::Symbol(tensor));
  return list;
}

}  // namespace litegpu
