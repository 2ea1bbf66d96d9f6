// Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011. All rounds are one
// expression, as a tensor for each step would be stored and read again.

#include "common/builder/ops/random.h"

#include <array>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

Number Word(uint32_t bits) { return NumberOfInteger(static_cast<int32_t>(bits)); }

Expression OnWords(Opcode opcode, const std::vector<Expression>& words) {
  return Expression::Apply(opcode, Arithmetic::kInt, words).WithoutRepeats();
}

// The upper word of an unsigned product, from halves of words.
Expression UpperProduct(const Expression& x, uint32_t factor) {
  using enum Opcode;
  const auto low = [](const Expression& word) { return word.Then(kAnd, Word(0xffff)); };
  const auto high = [&](const Expression& word) { return low(word.Then(kShiftRight, Word(16))); };
  const auto times_plus = [](const Expression& a, uint32_t b, const Expression& c) {
    return OnWords(kAdd, {a.Then(kMul, Word(b)), c});
  };
  const Expression first =
      times_plus(high(x), factor & 0xffff, high(low(x).Then(kMul, Word(factor & 0xffff))));
  const Expression second = times_plus(low(x), factor >> 16, low(first));
  return OnWords(kAdd, {times_plus(high(x), factor >> 16, high(first)), high(second)});
}

}  // namespace

Tensor PhiloxBits(const Tensor& key, const Tensor& counter, int64_t blocks) {
  using enum Opcode;
  constexpr int kRounds = 10;
  constexpr std::array<uint32_t, 2> kFactors = {0xd2511f53, 0xcd9e8d57};
  constexpr std::array<uint32_t, 2> kKeySteps = {0x9e3779b9, 0xbb67ae85};
  GraphBuilder& builder = *key.builder;
  const Shape shape = {blocks, 4};
  const auto everywhere = [&](const Tensor& x) { return builder.Read(Broadcast(x, shape)); };
  const auto word_of = [&](const Tensor& list, int i) { return everywhere(Take(list, 0, i)); };

  // Made once, on a placeholder, as each copy of a long expression is slow.
  const Expression placeholder = Expression::Result(Arithmetic::kInt);
  const std::array<Expression, 2> upper = {UpperProduct(placeholder, kFactors[0]),
                                           UpperProduct(placeholder, kFactors[1])};
  std::array<Expression, 2> keys = {word_of(key, 0), word_of(key, 1)};
  std::array<Expression, 4> x = {everywhere(Positions(builder, blocks, 0, 2)), word_of(counter, 0),
                                 word_of(counter, 1), word_of(counter, 2)};
  for (int round = 0; round < kRounds; ++round) {
    x = {OnWords(kXor, {upper[1].OnResult(x[2]), OnWords(kXor, {x[1], keys[0]})}),
         x[2].Then(kMul, Word(kFactors[1])),
         OnWords(kXor, {upper[0].OnResult(x[0]), OnWords(kXor, {x[3], keys[1]})}),
         x[0].Then(kMul, Word(kFactors[0]))};
    keys = {keys[0].Then(kAdd, Word(kKeySteps[0])), keys[1].Then(kAdd, Word(kKeySteps[1]))};
  }
  const Expression lane = everywhere(Positions(builder, 4));
  Expression bits = x[0];
  for (uint32_t i = 1; i < 4; ++i)
    bits = OnWords(kSelect, {lane.Then(kEqual, Word(i)), x[i], bits});
  return builder.Evaluate(bits, DataType::kInt32, shape);
}

}  // namespace litegpu
