#include "common/kernels/products/packed_dot.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/codegen/matrix_walk.h"

namespace litegpu {
namespace {

constexpr int64_t kBytes = 4;

// Int8 or uint8 elements less one zero point.
struct Centered {
  static std::optional<Centered> Of(const Expression& input) {
    const std::vector<Term>& terms = input.terms();
    if (input.operands().size() != 1) return std::nullopt;
    const Operand& stored = input.operands()[0];
    if (stored.type != DataType::kInt8 && stored.type != DataType::kUint8) return std::nullopt;
    if (input.Is(Opcode::kLoad)) return Centered{stored, 0};
    if (terms.size() != 3 || terms[2].opcode != Opcode::kSub) return std::nullopt;
    const Term& point = terms[terms[2].arguments[1]];
    if (point.opcode != Opcode::kLiteral) return std::nullopt;
    return Centered{stored, point.literal.integer};
  }

  // Turning this bit over takes as much off a byte, which is then signed.
  uint8_t flip() const { return stored.type == DataType::kUint8 ? 0x80 : 0; }
  int64_t signed_zero_point() const { return zero_point - flip(); }
  int64_t largest() const { return std::max(128 + signed_zero_point(), 127 - signed_zero_point()); }

  Operand stored;
  int64_t zero_point;
};

int32_t InEachByte(uint8_t byte) { return static_cast<int32_t>(byte * 0x01010101U); }

// The same bytes as words, if each run of four is one.
std::optional<Operand> AsWords(const Operand& bytes) {
  const auto parts = bytes.view.Split(kBytes);
  if (!parts || !parts->second.IsDense() || bytes.view.offset() % kBytes != 0) return std::nullopt;
  View::Dimensions dimensions = parts->first.dimensions();
  for (View::Dimension& dimension : dimensions) {
    if (dimension.stride % kBytes != 0) return std::nullopt;
    dimension.stride /= kBytes;
  }
  return Operand{bytes.value, DataType::kInt32, View(bytes.view.offset() / kBytes, dimensions)};
}

// Whether the epilogue's first operand is a constant that is added to each column
// of the result before anything else reads either.
bool StartsWithBias(const Expression& epilogue, const View& columns, const Graph& graph) {
  const std::vector<Term>& terms = epilogue.terms();
  if (terms.size() < 3 || terms[0].opcode != Opcode::kResult || terms[1].opcode != Opcode::kLoad ||
      terms[2].opcode != Opcode::kAdd)
    return false;
  const auto reads_them = [](const Term& term) {
    return std::any_of(term.arguments.begin(), term.arguments.begin() + ArgumentCount(term.opcode),
                       [](int argument) { return argument < 2; });
  };
  const Operand& bias = epilogue.operands()[0];
  const bool by_column = graph.values[bias.value].constant != nullptr && bias.view == columns;
  return by_column && terms[2].arguments[0] != terms[2].arguments[1] &&
         std::none_of(terms.begin() + 3, terms.end(), reads_them);
}

Operand AddWords(Graph& graph, int64_t count, ConstantPtr words) {
  return graph.Whole(graph.AddValue({DataType::kInt32, count, std::move(words)}));
}

// `epilogue` on sums that each first get their column's correction. That joins a bias.
Expression AddingToColumns(Expression epilogue, int64_t rows, const Dims& corrections,
                           Graph& graph) {
  const int64_t cols = std::ssize(corrections);
  const View columns(0, {{rows, 0}, {cols, 1}});
  const Operand* bias =
      StartsWithBias(epilogue, columns, graph) ? epilogue.operands().data() : nullptr;
  std::vector<std::byte> offsets(cols * kBytes);
  for (int64_t col = 0; col < cols; ++col) {
    const int64_t start =
        bias != nullptr
            ? LoadElement(bias->type, graph.values[bias->value].constant->data(), col).integer
            : 0;
    StoreElement(DataType::kInt32, offsets.data(), col, NumberOfInteger(start + corrections[col]));
  }
  Operand by_column = AddWords(graph, cols, std::make_shared<Constant>(std::move(offsets)));
  by_column.view = columns;
  if (bias == nullptr) {
    return epilogue.OnResult(
        Expression::Apply(Opcode::kAdd, Arithmetic::kInt,
                          {Expression::Result(Arithmetic::kInt), Expression::Load(by_column)}));
  }
  epilogue.operands()[0] = by_column;
  return epilogue;
}

// A matrix of bytes as signed ones, with four rows in each row of words.
ConstantPtr WordsOf(const ConstantPtr& bytes, const Centered& matrix, int64_t cols) {
  const View view = matrix.stored.view;
  const std::byte flip{matrix.flip()};
  return std::make_shared<Constant>(
      bytes, absl::StrCat("words of ", Name(matrix.stored.type), view.ToString(), " by ", cols),
      [=] {
        std::vector<std::byte> words(view.count());
        const std::byte* data = bytes->data();
        WalkMatrix(view, cols, [&](int64_t row, int64_t col, int64_t address) {
          words[(row / kBytes * cols + col) * kBytes + row % kBytes] = data[address] ^ flip;
        });
        return words;
      });
}

// Of a column's signed bytes.
struct ColumnSum {
  int64_t values = 0;
  int64_t sizes = 0;
};

std::vector<ColumnSum> ColumnSums(const Constant& bytes, const Centered& matrix, int64_t cols) {
  std::vector<ColumnSum> sums(cols);
  const std::byte* data = bytes.data();
  const std::byte flip{matrix.flip()};
  WalkMatrix(matrix.stored.view, cols, [&](int64_t, int64_t col, int64_t address) {
    const auto value = static_cast<int8_t>(data[address] ^ flip);
    sums[col].values += value;
    sums[col].sizes += std::abs(value);
  });
  bytes.ReleasePages();
  return sums;
}

}  // namespace

bool CanPackAnyBytes(const Op& op) {
  const Product product = Product::Of(op);
  const std::optional<Centered> source = Centered::Of(SourceOf(op));
  return product.batch == 1 && product.depth % kBytes == 0 && source && AsWords(source->stored) &&
         Centered::Of(WeightsOf(op));
}

bool CanPack(const Op& op) {
  const std::optional<Centered> source = Centered::Of(SourceOf(op));
  const std::optional<Centered> weights = Centered::Of(WeightsOf(op));
  return source && source->flip() == 0 && weights && weights->signed_zero_point() == 0 &&
         CanPackAnyBytes(op);
}

std::optional<int64_t> LargestByteProduct(const Op& op) {
  const std::optional<Centered> source = Centered::Of(SourceOf(op));
  const std::optional<Centered> weights = Centered::Of(WeightsOf(op));
  if (!source || !weights) return std::nullopt;
  return source->largest() * weights->largest();
}

Product ProductOfWords(const Op& op, bool packed) {
  Product product = Product::Of(op);
  if (packed) product.depth /= kBytes;
  return product;
}

void PackedProduct::DefinePadding(KernelWriter& kernel) const {
  kernel.Size("PADDING", padding.value_or(0), SpecializeIf(!padding));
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
  if (!CanPack(op)) return Unsupported("the operands are not int8 in whole words");
  return OfAnyBytes(op, graph, source_bias);
}

absl::StatusOr<PackedProduct> PackedProduct::OfAnyBytes(const Op& op, Graph& graph,
                                                        int source_bias) {
  const std::optional<Centered> source = Centered::Of(SourceOf(op));
  const std::optional<Centered> weights = Centered::Of(WeightsOf(op));
  const std::optional<Operand> source_words = source ? AsWords(source->stored) : std::nullopt;
  if (!source || !weights || !source_words || !CanPackAnyBytes(op))
    return Unsupported("the operands are not bytes in whole words");
  const ConstantPtr constant = graph.values[weights->stored.value].constant;
  if (constant == nullptr || graph.values[source->stored.value].constant != nullptr)
    return Unsupported("the weights, and they alone, must be constant");

  // The source is multiplied as it is stored, so its zero point times each
  // column's sum comes off the bias.
  const Product product = Product::Of(op);
  const std::vector<ColumnSum> sums = ColumnSums(*constant, *weights, product.cols);
  Dims corrections;
  for (const ColumnSum& column : sums) {
    const int64_t sum = column.values - product.all_depth() * weights->signed_zero_point();
    corrections.push_back(-sum * (source->signed_zero_point() + source_bias));
  }

  Op packed = op;
  if (auto* matmul = std::get_if<MatMul>(&packed.primitive)) matmul->depth /= kBytes;
  if (auto* convolution = std::get_if<Convolution>(&packed.primitive))
    convolution->in_channels /= kBytes;
  packed.inputs = {Expression::Load(*source_words),
                   Expression::Load(AddWords(graph, weights->stored.view.count() / kBytes,
                                             WordsOf(constant, *weights, product.cols)))};
  packed.epilogue = AddingToColumns(op.epilogue, product.rows, corrections, graph);
  return PackedProduct{.op = packed,
                       .padding = InEachByte(static_cast<uint8_t>(source->zero_point)),
                       .source_flip = InEachByte(source->flip()),
                       .weights_zero_point = static_cast<int32_t>(weights->signed_zero_point()),
                       .largest_sum = 128 * std::ranges::max(sums, {}, &ColumnSum::sizes).sizes};
}

std::optional<PackedProduct> PackedProduct::OfDepthwise(const Op& op, Graph& graph) {
  const Convolution& convolution = *op.As<Convolution>();
  const int64_t channels = convolution.out_channels;
  const std::optional<Centered> image = Centered::Of(SourceOf(op));
  const std::optional<Centered> filter = Centered::Of(WeightsOf(op));
  if (!image || !filter || image->flip() != 0 || filter->flip() != 0 || filter->zero_point != 0 ||
      channels % kBytes != 0)
    return std::nullopt;
  const std::optional<Operand> image_words = AsWords(image->stored);
  const ConstantPtr bytes = graph.values[filter->stored.value].constant;
  if (!image_words || bytes == nullptr || graph.values[image->stored.value].constant != nullptr)
    return std::nullopt;

  const View view = filter->stored.view;
  const auto spread =
      std::make_shared<Constant>(bytes, absl::StrCat("a word for each of ", view.ToString()), [=] {
        std::vector<std::byte> words(view.count() * kBytes);
        for (int64_t i = 0; i < view.count(); ++i)
          words[i * kBytes + i % kBytes] = bytes->data()[view.Address(i)];
        return words;
      });
  Dims corrections;
  for (const ColumnSum& channel : ColumnSums(*bytes, *filter, channels))
    corrections.push_back(-channel.values * image->zero_point);
  Op packed = op;
  packed.inputs = {Expression::Load(*image_words),
                   Expression::Load(AddWords(graph, view.count(), spread))};
  packed.epilogue = AddingToColumns(op.epilogue, convolution.result_pixels(), corrections, graph);
  return PackedProduct{.op = packed,
                       .padding = InEachByte(static_cast<uint8_t>(image->zero_point))};
}

}  // namespace litegpu
