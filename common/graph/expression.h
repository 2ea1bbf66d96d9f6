#ifndef LITEGPU_COMMON_GRAPH_EXPRESSION_H_
#define LITEGPU_COMMON_GRAPH_EXPRESSION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/graph/data_type.h"
#include "common/shape/view.h"

namespace litegpu {

// Names a buffer of a Graph.
using ValueId = int;

// Elements of a buffer, in the order in which an op visits them.
struct Operand {
  ValueId value = -1;
  DataType type = DataType::kFloat32;
  View view;
  bool operator==(const Operand&) const = default;
};

// Comparisons give an int that is 0 or 1. Integer arithmetic wraps.
enum class Opcode : uint8_t {
  // No arguments.
  kLoad,
  kLiteral,
  kResult,  // In an epilogue, what the op's primitive computed.
  // One argument.
  kCast,  // Float to integer truncates and saturates; NaN gives the highest.
  kAbs,
  kNeg,
  kFinite,  // An infinity becomes the largest finite float of its sign.
  kFloor,
  kCeil,
  kRoundEven,
  kRoundAway,
  kRoundToHalf,  // To the nearest float16.
  kRoundToBfloat,
  kSqrt,
  kRsqrt,
  kExp,
  kExpm1,
  kLog,
  kSin,
  kCos,
  kTanh,
  kLogistic,
  kErf,
  kLookUp,  // The entry at a clamped index; see Expression::LookUp.
  kLoadIf,  // A load that is predicated; see Expression::LoadIf.
  // Two arguments.
  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers truncate, and division by zero gives 0.
  kRem,  // Has the sign of the dividend.
  kMin,  // b < a ? b : a, which keeps a NaN in `a`.
  kMax,  // a < b ? b : a, likewise.
  kPow,
  kAtan2,
  kLess,
  kLessEqual,
  kEqual,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,  // Keeps the sign.
  kStoreAt,     // Gives a; see Expression::StoreAt.
  // Three arguments.
  kSelect,  // a != 0 ? b : c.
  // a * b / 2^(31 + c) in int, with halves rounded away from zero.
  kRescale,       // Rounds at 2^31 first, with halves up, as LiteRT's fixed point does.
  kRescaleOnce,   // Needs b >= 0 and c > 0.
  kRescaleSmall,  // kRescale in fewer instructions. Needs |a| < 2^29, b >= 0 and c > 0.
};

int ArgumentCount(Opcode opcode);
bool IsComparison(Opcode opcode);

struct Term {
  Opcode opcode = Opcode::kResult;
  Arithmetic type = Arithmetic::kFloat;
  // Earlier terms. For kLoad and kResult, the first is the index of an operand
  // or of a result.
  std::array<int, 3> arguments = {};
  Number literal = {};
  bool operator==(const Term&) const = default;
};

// An elementwise formula over operands that all have the same element count.
// Terms are in the order of evaluation, and the last is the formula's value.
class Expression {
 public:
  static Expression Load(const Operand& operand);
  static Expression Literal(Arithmetic type, const Number& value);
  static Expression Result(Arithmetic type, int index = 0);
  static Expression Apply(Opcode opcode, Arithmetic type, const std::vector<Expression>& arguments);

  const std::vector<Term>& terms() const { return terms_; }
  const std::vector<Operand>& operands() const { return operands_; }
  std::vector<Operand>& operands() { return operands_; }
  Arithmetic type() const { return terms_.back().type; }

  // Whether the formula is one term with this opcode.
  bool Is(Opcode opcode) const { return terms_.size() == 1 && terms_[0].opcode == opcode; }

  // Whether only kLoad reads the operand at `index`, so that a formula can take its place.
  bool LoadsPlainly(int index) const;
  // The formula of one of its terms.
  Expression Part(int term) const;

  // The formula with `replacement` in place of the operand at `index`.
  Expression Substitute(int index, const Expression& replacement) const;

  // The formula with `replacement` in place of its result.
  Expression OnResult(const Expression& replacement) const { return OnResults({replacement}); }
  // The same for a formula on several results.
  Expression OnResults(const std::vector<Expression>& replacements) const;
  // `opcode` applied to the formula and a number.
  Expression Then(Opcode opcode, const Number& number) const {
    return Apply(opcode, type(), {*this, Literal(type(), number)});
  }

  // The entry of a dense constant `table` that each of the formula's `count` elements names. The
  // term's second argument is an operand that repeats the table's first entry, so that no selection
  // moves it, and its literal is the table's length.
  Expression LookUp(const Operand& table, int64_t count) const;

  // `operand` where this formula is not 0, and else 0. The view may reach outside its value there.
  // The term's second argument is the operand.
  Expression LoadIf(const Operand& operand) const;

  // An epilogue that stores each element `pitch` times `index` past its place in the destination,
  // and not at all for a negative index.
  Expression StoreAt(const Expression& index, int64_t pitch) const;
  bool StoresAtIndex() const { return terms_.back().opcode == Opcode::kStoreAt; }

  // The same formula, with each term that is computed twice only once.
  Expression WithoutRepeats() const;

  // The formula for the elements that `selection` picks, if views allow.
  std::optional<Expression> Select(const View& selection) const;

  bool operator==(const Expression&) const = default;

 private:
  int AddLoad(const Operand& operand);
  int AddOperand(const Operand& operand);
  // Copies a term of `other`, whose earlier terms are now at `moved`.
  int AddTerm(Term term, const Expression& other, const std::vector<int>& moved);
  // Copies `other`, with term `replacement` for its operand `replaced`, and with the terms
  // `results`, if any are given, for its results.
  int Append(const Expression& other, int replaced = -1, int replacement = -1,
             const std::vector<int>& results = {});

  std::vector<Term> terms_;
  std::vector<Operand> operands_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_EXPRESSION_H_
