#include "conformance/tensor_text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/integers.h"
#include "common/base/status.h"

namespace litegpu::conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr auto kSpecial = std::to_array<double>(
    {0,     -0.0,   1,    -1,    0.5,       -2.5,       3,
     1e-20, 1e-4,   11,   -20,   50,        89,         -104,
     1000,  -70000, 1e10, -1e30, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()});

// Takes the text between a leading `open` and its `close`.
std::optional<absl::string_view> TakeGroup(absl::string_view& text, char open, char close) {
  const size_t end = text.find(close);
  if (text.empty() || text.front() != open || end == absl::string_view::npos) return std::nullopt;
  return std::exchange(text, text.substr(end + 1)).substr(1, end - 1);
}

absl::StatusOr<DataType> ParseType(absl::string_view name) {
  using enum DataType;
  const std::map<absl::string_view, DataType> types = {
      {"f32", kFloat32},   {"f16", kFloat16},   {"i4", kInt4},  {"i8", kInt8},    {"i16", kInt16},
      {"i32", kInt32},     {"i64", kInt64},     {"u8", kUint8}, {"u16", kUint16}, {"bool", kBool},
      {"c64", kComplex64}, {"bf16", kBfloat16}, {"i2", kInt2},  {"u4", kUint4}};
  const auto type = types.find(name);
  if (type == types.end()) return Invalid("there is no type '", name, "'");
  return type->second;
}

float Varied(double scale, int64_t index) {
  return static_cast<float>(scale * (1 + static_cast<double>(index % 4) / 4));
}

// `scale*block_size` or `scale*AxB`, and perhaps `,zero_point` or `,lowest:highest` behind that.
absl::Status ParseBlocks(absl::string_view text, TensorText& tensor) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, absl::ByAnyChar("*,"));
  ASSIGN_OR_RETURN(const std::vector<double> scale, ParseNumbers(parts[0]));
  ASSIGN_OR_RETURN(const std::vector<double> sizes, ParseNumbers(parts[1], 'x'));
  ASSIGN_OR_RETURN(tensor.zero_points, ParseNumbers(parts.size() > 2 ? parts[2] : "", ':'));
  const size_t rank = tensor.info.shape.size();
  if (scale.size() != 1 || sizes.empty() || sizes.size() > rank || std::ranges::min(sizes) < 1)
    return Invalid("the blocks '", text, "' do not fit their tensor");
  tensor.shaped_blocks = sizes.size() > 1 || !tensor.zero_points.empty();
  tensor.info.quantization = {
      {.scales = {static_cast<float>(scale[0])}, .zero_points = {0}},
      Join(Shape(rank - sizes.size(), 1), Shape(sizes.begin(), sizes.end()))};
  return absl::OkStatus();
}

int AddTable(Subgraph& subgraph, DataType type, const Shape& shape,
             absl::FunctionRef<double(int64_t)> entry) {
  std::vector<std::byte> bytes(ByteCount(type, ElementCount(shape)));
  for (int64_t i = 0; i < ElementCount(shape); ++i)
    StoreElement(type, bytes.data(), i, NumberOf(entry(i)));
  subgraph.tensors.push_back({.name = "table",
                              .type = type,
                              .shape = shape,
                              .constant = std::make_shared<Constant>(std::move(bytes))});
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

// `scale,zero_point` or `scale/axis`.
absl::StatusOr<Quantization> ParseQuantization(absl::string_view text, const Shape& shape) {
  const size_t split = text.find_first_of(",/");
  const char kind = split != absl::string_view::npos ? text[split] : ',';
  ASSIGN_OR_RETURN(std::vector<double> numbers, ParseNumbers(text, kind));
  numbers.resize(2);
  const auto second = static_cast<int>(numbers[1]);
  Quantization quantization;
  quantization.scales = {static_cast<float>(numbers[0])};
  quantization.zero_points = {kind == ',' ? second : 0};
  if (kind != '/') return quantization;
  ASSIGN_OR_RETURN(quantization.axis, ResolveAxis(second, Rank(shape)));
  for (int64_t i = 1; i < shape[quantization.axis]; ++i)
    quantization.scales.push_back(Varied(numbers[0], i));
  return quantization;
}

}  // namespace

absl::StatusOr<std::vector<double>> ParseNumbers(absl::string_view text, char separator) {
  std::vector<double> numbers;
  for (const absl::string_view word : absl::StrSplit(text, separator, absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back()))
      return Invalid("'", word, "' is not a number");
  }
  return numbers;
}

absl::StatusOr<TensorText> TensorText::Parse(absl::string_view text) {
  TensorText tensor;
  tensor.info.list = text == "list";
  if (tensor.info.list) return tensor;
  const size_t name_end = std::min(text.find_first_of("([{~"), text.size());
  ASSIGN_OR_RETURN(tensor.info.type, ParseType(text.substr(0, name_end)));
  text.remove_prefix(name_end);
  const std::optional<absl::string_view> quantization = TakeGroup(text, '(', ')');
  const std::optional<absl::string_view> shape = TakeGroup(text, '[', ']');
  if (const std::optional<absl::string_view> values = TakeGroup(text, '{', '}')) {
    ASSIGN_OR_RETURN(const std::vector<double> numbers, ParseNumbers(*values));
    tensor.values = numbers;
    tensor.info.shape = {std::ssize(numbers)};
  }
  if (shape) {
    ASSIGN_OR_RETURN(const std::vector<double> sizes, ParseNumbers(*shape));
    tensor.info.shape = Shape(sizes.begin(), sizes.end());
    RETURN_IF_ERROR(CheckShape(tensor.info.shape));
  }
  if (quantization && absl::StrContains(*quantization, '*')) {
    RETURN_IF_ERROR(ParseBlocks(*quantization, tensor));
  } else if (quantization) {
    ASSIGN_OR_RETURN(tensor.info.quantization, ParseQuantization(*quantization, tensor.info.shape));
  }
  tensor.special = absl::ConsumePrefix(&text, "~special");
  tensor.sparse = absl::ConsumePrefix(&text, "~sparse");
  absl::ConsumePrefix(&text, "~");
  ASSIGN_OR_RETURN(tensor.range, ParseNumbers(text, ':'));
  if (tensor.range.size() == 1 ||
      (tensor.values && std::ssize(*tensor.values) != ElementCount(tensor.info.shape)))
    return Invalid("a tensor's values or range do not fit it");
  return tensor;
}

int TensorText::AddTo(Subgraph& subgraph) const {
  TensorInfo added = info;
  if (added.quantization && added.quantization->in_blocks()) {
    Quantization& given = *added.quantization;
    Shape blocks = added.shape;
    for (int axis = 0; axis < Rank(blocks); ++axis)
      blocks[axis] = CeilDiv(blocks[axis], given.block_shape[axis]);
    given.block_scales =
        AddTable(subgraph, DataType::kFloat16, shaped_blocks ? blocks : Shape{ElementCount(blocks)},
                 [&](int64_t i) { return Varied(given.scales[0], i + i / 4); });
    if (zero_points.size() == 1) {
      given.block_zero_points = AddTable(subgraph, DataType::kFloat32, Shape(blocks.size(), 1),
                                         [&](int64_t) { return zero_points[0]; });
    } else if (!zero_points.empty()) {
      given.block_zero_points = AddTable(subgraph, DataType::kInt8, blocks, [&](int64_t i) {
        return zero_points[0] + std::fmod(i + i / 7, zero_points[1] + 1 - zero_points[0]);
      });
    }
  }
  subgraph.tensors.push_back(std::move(added));
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

std::vector<std::byte> TensorText::Elements(std::mt19937_64& random) const {
  const bool complex = info.type == DataType::kComplex64;
  const DataType type = complex ? DataType::kFloat32 : info.type;
  const int64_t count = ElementCount(info.shape) * (complex ? 2 : 1);
  double low = IsFloat(type) ? -2 : std::max(Lowest(type).real, -1000.0);
  double high = IsFloat(type) ? 2 : std::min(Highest(type).real, 1000.0);
  if (!range.empty()) std::tie(low, high) = std::pair(range[0], range[1]);

  std::vector<std::byte> bytes(ByteCount(type, count));
  for (int64_t i = 0; i < count; ++i) {
    const double share = static_cast<double>(random() >> 11) * 0x1p-53;
    double value =
        IsFloat(type) ? low + share * (high - low) : std::floor(low + share * (high + 1 - low));
    if (special) value = kSpecial[random() % kSpecial.size()];
    StoreElement(type, bytes.data(), i, NumberOf(values ? (*values)[i] : value));
  }
  return bytes;
}

void MakeSparse(TensorInfo& info, std::vector<std::byte>& elements, std::mt19937_64& random) {
  Sparsity sparsity;
  for (int axis = 0; axis < Rank(info.shape); ++axis) {
    sparsity.order.push_back(axis);
    sparsity.levels.push_back({false, info.shape[axis]});
  }
  Sparsity::Level& last = sparsity.levels.back() = {true, 0, {0}};
  for (int64_t row = 0; row < ElementCount(info.shape) / info.shape.back(); ++row) {
    for (int col = 0; col < info.shape.back(); ++col) {
      if (random() % 2 == 0) last.indices.push_back(col);
    }
    last.segments.push_back(static_cast<int>(last.indices.size()));
  }
  elements.resize(ByteCount(info.type, std::ssize(last.indices)));
  info.sparsity = std::move(sparsity);
}

}  // namespace litegpu::conformance
