#include "common/builder/ops/size.h"

#include <algorithm>

#include "common/builder/ops/elementwise.h"

namespace litegpu {

namespace {

// A list of sizes has at most two for each axis.
constexpr int64_t kLongestSizeList = 16;
// float32 holds the integers up to this, and their products with an int32 fit 64 bits.
constexpr int64_t kExactInFloat = 1 << 24;

// The formula that writes an element, and its index there.
struct Written {
  Expression formula;
  int64_t index;
};

// Null unless it is one Map that writes the element.
std::optional<Written> FindWriter(const Graph& graph, ValueId value, int64_t address) {
  std::optional<Written> found;
  for (const Op& op : graph.ops) {
    if (op.destination.value != value) continue;
    for (int64_t i = 0; i < op.destination.view.count(); ++i) {
      if (op.destination.view.Address(i) != address) continue;
      if (found || op.As<Map>() == nullptr) return std::nullopt;
      found = {op.epilogue, i};
    }
  }
  return found;
}

}  // namespace

int64_t Size::most() const {
  int64_t sum = constant_;
  for (const auto& [value, term] : terms_)
    sum += term.factor * (term.factor > 0 ? term.most : term.least);
  return sum;
}

Tensor Size::On(GraphBuilder& builder) const {
  std::optional<Tensor> sum;
  if (constant_ != 0 || IsConstant())
    sum = builder.Scalar(DataType::kInt32, NumberOfInteger(constant_));
  for (const auto& [value, term] : terms_) {
    const Tensor count = {&builder, {}, DataType::kInt32, builder.graph().Whole(value)};
    const Tensor part = term.factor == 1 ? count : count * static_cast<double>(term.factor);
    sum = sum ? *sum + part : part;
  }
  return sum.value();
}

Size operator+(Size a, const Size& b) {
  a.constant_ += b.constant_;
  for (const auto& [value, term] : b.terms_) {
    const auto [sum, fresh] = a.terms_.emplace(value, term);
    if (!fresh) sum->second.factor += term.factor;
    if (sum->second.factor == 0) a.terms_.erase(sum);
  }
  return a;
}

Size Size::operator*(int64_t factor) const {
  if (factor == 0) return 0;
  Size product = *this;
  product.constant_ *= factor;
  for (auto& [value, term] : product.terms_) term.factor *= factor;
  return product;
}

std::optional<Size> Size::Over(int64_t divisor) const {
  if (divisor == 0) return std::nullopt;
  Size quotient = *this;
  quotient.constant_ /= divisor;
  for (auto& [value, term] : quotient.terms_) term.factor /= divisor;
  return quotient * divisor == *this ? std::optional(quotient) : std::nullopt;
}

std::optional<Size> Combined(Opcode opcode, const Size& a, const Size& b) {
  if (opcode == Opcode::kAdd) return a + b;
  if (opcode == Opcode::kSub) return a - b;
  if (opcode != Opcode::kMul) return std::nullopt;
  if (a.IsConstant() && a.IsWithin(kExactInFloat)) return b * a.most();
  if (b.IsConstant() && b.IsWithin(kExactInFloat)) return a * b.most();
  return std::nullopt;
}

Size ShapeEnvironment::Enter(const Tensor& count, int64_t least, int64_t most) {
  if (least == most || !builder_.status().ok()) return least;
  if (builder_.IsConstant(count)) return builder_.Numbers(count).front().integer;
  const ValueId value = builder_.Materialize(count).operand.value;
  return counts_.emplace(value, Size(value, {.factor = 1, .least = least, .most = most}))
      .first->second;
}

// A minimum is no more than either of its arguments.
bool ShapeEnvironment::IsNeverNegative(const Size& size, int depth) const {
  constexpr int kDeepest = 3;
  if (size.least() >= 0) return true;
  return depth < kDeepest &&
         std::ranges::any_of(
             minima_,
             [&](const Minimum& minimum) {
               const auto term = size.terms_.find(minimum.result.terms_.begin()->first);
               if (term == size.terms_.end() || term->second.factor > 0) return false;
               const auto with = [&](const Size& argument) {
                 return IsNeverNegative(size + (argument - minimum.result) * term->second.factor,
                                        depth + 1);
               };
               return with(minimum.a) || with(minimum.b);
             });
}

Size ShapeEnvironment::Min(const Size& a, const Size& b) {
  if (IsAtMost(a, b)) return a;
  if (IsAtMost(b, a)) return b;
  for (const Minimum& known : minima_) {
    if ((known.a == a && known.b == b) || (known.a == b && known.b == a)) return known.result;
  }
  Size result = Enter(litegpu::Min(a.On(builder_), b.On(builder_)), std::min(a.least(), b.least()),
                      std::min(a.most(), b.most()));
  if (!result.IsConstant()) minima_.push_back({result, a, b});
  return result;
}

void ShapeEnvironment::ForgetWork() {
  minima_.clear();
  traced_.clear();
}

std::optional<Sizes> ShapeEnvironment::Trace(const Tensor& list) {
  if (list.count() > kLongestSizeList || IsFloat(list.type)) return std::nullopt;
  Sizes sizes;
  for (int64_t i = 0; i < list.count(); ++i) {
    const std::optional<Size> size = TraceLoad(list.operand, i, 0);
    if (!size || !size->IsWithin(INT32_MAX)) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

std::optional<Size> ShapeEnvironment::TraceLoad(const Operand& operand, int64_t index, int depth) {
  constexpr int kDeepest = 64;
  if (operand.type != builder_.graph().values[operand.value].type) return std::nullopt;
  if (const auto count = counts_.find(operand.value); count != counts_.end()) return count->second;
  const Value& value = builder_.graph().values[operand.value];
  const int64_t address = operand.view.Address(index);
  if (value.constant != nullptr) {
    const int64_t element = LoadElement(value.type, value.constant->data(), address).integer;
    if (IsFloat(value.type) || element < -INT32_MAX) return std::nullopt;
    return element;
  }
  if (const auto known = traced_.find({operand.value, address}); known != traced_.end())
    return known->second;
  if (depth == kDeepest || value.carried || value.count > kLongestSizeList ||
      BitsOf(value.type) < 32)
    return std::nullopt;
  const std::optional<Written> written = FindWriter(builder_.graph(), operand.value, address);
  std::optional<Size> size =
      written ? TraceFormula(written->formula, written->index, depth + 1) : std::nullopt;
  if (size) traced_[{operand.value, address}] = *size;
  return size;
}

std::optional<Size> ShapeEnvironment::TraceFormula(const Expression& formula, int64_t index,
                                                   int depth) {
  Sizes results;
  for (const Term& term : formula.terms()) {
    const std::optional<Size> size =
        term.opcode == Opcode::kLoad
            ? TraceLoad(formula.operands()[term.arguments[0]], index, depth)
            : TraceStep(term, results);
    // Past these it would be rounded, or wrap around.
    if (!size || !size->IsWithin(term.type == Arithmetic::kFloat ? kExactInFloat : INT32_MAX))
      return std::nullopt;
    results.push_back(*size);
  }
  return results.back();
}

std::optional<Size> ShapeEnvironment::TraceStep(const Term& term, const Sizes& earlier) {
  if (term.opcode == Opcode::kCast) return earlier[term.arguments[0]];
  if (term.type == Arithmetic::kFloat) return std::nullopt;
  if (term.opcode == Opcode::kLiteral)
    return term.literal.integer >= -INT32_MAX ? std::optional<Size>(term.literal.integer)
                                              : std::nullopt;
  if (ArgumentCount(term.opcode) != 2) return std::nullopt;
  const Size& a = earlier[term.arguments[0]];
  const Size& b = earlier[term.arguments[1]];
  if (term.opcode == Opcode::kMin) return Min(a, b);
  return term.opcode == Opcode::kMax ? Max(a, b) : Combined(term.opcode, a, b);
}

}  // namespace litegpu
