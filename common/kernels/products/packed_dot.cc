#include "common/kernels/products/packed_dot.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/status.h"

namespace litegpu {
namespace {

constexpr int64_t kBytes = 4;

// Int8 elements less one zero point.
struct Centered {
  static std::optional<Centered> Of(const Expression& input) {
    const std::vector<Term>& terms = input.terms();
    if (input.operands().size() != 1 || input.operands()[0].type != DataType::kInt8)
      return std::nullopt;
    if (input.Is(Opcode::kLoad)) return Centered{input.operands()[0], 0};
    if (terms.size() != 3 || terms[2].opcode != Opcode::kSub) return std::nullopt;
    const Term& point = terms[terms[2].arguments[1]];
    if (point.opcode != Opcode::kLiteral) return std::nullopt;
    return Centered{input.operands()[0], point.literal.integer};
  }

  Operand stored;
  int64_t zero_point;
};

// The same bytes as words, if each run of four is one.
std::optional<Operand> AsWords(const Operand& bytes) {
  const auto parts = bytes.view.Split(kBytes);
  if (!parts || !parts->second.IsDense() || bytes.view.offset() % kBytes != 0) return std::nullopt;
  View::Digits digits = parts->first.digits();
  for (View::Digit& digit : digits) {
    if (digit.stride % kBytes != 0) return std::nullopt;
    digit.stride /= kBytes;
  }
  return Operand{bytes.value, DataType::kInt32, View(bytes.view.offset() / kBytes, digits)};
}

// Whether the epilogue's first operand is a constant that is added to each column
// of the result before anything else reads either.
bool StartsWithBias(const Op& op, const Graph& graph, const Product& product) {
  const std::vector<Term>& terms = op.epilogue.terms();
  if (terms.size() < 3 || terms[0].opcode != Opcode::kResult || terms[1].opcode != Opcode::kLoad ||
      terms[2].opcode != Opcode::kAdd)
    return false;
  const auto reads_them = [](const Term& term) {
    return std::any_of(term.arguments.begin(), term.arguments.begin() + ArgumentCount(term.opcode),
                       [](int argument) { return argument < 2; });
  };
  const Operand& bias = op.epilogue.operands()[0];
  const bool by_column = graph.values[bias.value].constant != nullptr &&
                         bias.view == View(0, {{product.rows, 0}, {product.cols, 1}});
  return by_column && terms[2].arguments[0] != terms[2].arguments[1] &&
         std::none_of(terms.begin() + 3, terms.end(), reads_them);
}

Operand AddWords(Graph& graph, std::vector<std::byte> bytes) {
  const int64_t count = std::ssize(bytes) / kBytes;
  return graph.Whole(
      graph.AddValue({DataType::kInt32, count, std::make_shared<Constant>(std::move(bytes))}));
}

}  // namespace

bool CanPack(const Op& op) {
  const Product product = Product::Of(op);
  const std::optional<Centered> source = Centered::Of(SourceOf(op));
  const std::optional<Centered> weights = Centered::Of(WeightsOf(op));
  return product.batch == 1 && product.depth % kBytes == 0 && source && AsWords(source->stored) &&
         weights && weights->zero_point == 0;
}

Product ProductOfWords(const Op& op, bool packed) {
  Product product = Product::Of(op);
  if (packed) product.depth /= kBytes;
  return product;
}

void PackedProduct::DefinePadding(KernelWriter& kernel) const {
  kernel.Size("PADDING", padding.value_or(0), BakeIf(!padding));
}

void PackedProduct::DefineArithmetic(KernelWriter& kernel, const DeviceInfo& device) const {
  DefinePadding(kernel);
  if (padding) {
    kernel.needs().integer_dot = device.features.integer_dot;
    kernel.Include("parts/packed_dot");
  } else {
    kernel.Define("MULTIPLY_ADD", "multiply_add");
  }
}

absl::StatusOr<PackedProduct> PackedProduct::Of(const Op& op, bool pack, Graph& graph,
                                                int source_bias) {
  if (!pack) return PackedProduct{op};
  const std::optional<Centered> source = Centered::Of(SourceOf(op));
  const std::optional<Operand> source_words = source ? AsWords(source->stored) : std::nullopt;
  if (!source || !source_words || !CanPack(op))
    return Unsupported("the operands are not int8 in whole words");
  const Operand& weights = WeightsOf(op).operands()[0];
  const ConstantPtr constant = graph.values[weights.value].constant;
  if (constant == nullptr || graph.values[source->stored.value].constant != nullptr)
    return Unsupported("the weights, and they alone, must be constant");

  // The source is multiplied as it is stored, so its zero point times each
  // column's sum comes off the bias.
  const Product product = Product::Of(op);
  std::vector<std::byte> words(weights.view.count());
  std::vector<std::byte> offsets(product.cols * kBytes);
  const Operand* given =
      StartsWithBias(op, graph, product) ? op.epilogue.operands().data() : nullptr;
  for (int64_t col = 0; col < product.cols; ++col) {
    int64_t sum = 0;
    for (int64_t k = 0; k < product.all_depth(); ++k) {
      const std::byte weight = constant->data()[weights.view.Address(k * product.cols + col)];
      words[(k / kBytes * product.cols + col) * kBytes + k % kBytes] = weight;
      sum += static_cast<int8_t>(weight);
    }
    const int64_t start =
        given != nullptr
            ? LoadElement(given->type, graph.values[given->value].constant->data(), col).integer
            : 0;
    StoreElement(DataType::kInt32, offsets.data(), col,
                 NumberOfInteger(start - sum * (source->zero_point + source_bias)));
  }

  Op packed = op;
  if (auto* matmul = std::get_if<MatMul>(&packed.primitive)) matmul->depth /= kBytes;
  if (auto* convolution = std::get_if<Convolution>(&packed.primitive))
    convolution->in_channels /= kBytes;
  packed.inputs = {Expression::Load(*source_words),
                   Expression::Load(AddWords(graph, std::move(words)))};
  Operand by_column = AddWords(graph, std::move(offsets));
  by_column.view = View(0, {{product.rows, 0}, {product.cols, 1}});
  if (given != nullptr) {
    packed.epilogue.operands()[0] = by_column;
  } else {
    packed.epilogue = op.epilogue.OnResult(
        Expression::Apply(Opcode::kAdd, Arithmetic::kInt,
                          {Expression::Result(Arithmetic::kInt), Expression::Load(by_column)}));
  }
  return PackedProduct{
      packed, static_cast<int32_t>(static_cast<uint8_t>(source->zero_point) * 0x01010101U)};
}

}  // namespace litegpu
