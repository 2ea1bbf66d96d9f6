#include "common/graph/expression.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace litegpu {

namespace {

// Whether the term's second argument is an operand.
bool NamesOperand(const Term& term) {
  return term.opcode == Opcode::kLookUp || term.opcode == Opcode::kLoadIf;
}

}  // namespace

int ArgumentCount(Opcode opcode) {
  if (opcode < Opcode::kCast) return 0;
  if (opcode < Opcode::kAdd) return 1;
  return opcode < Opcode::kSelect ? 2 : 3;
}

bool IsComparison(Opcode opcode) {
  return opcode == Opcode::kLess || opcode == Opcode::kLessEqual || opcode == Opcode::kEqual;
}

Expression Expression::Load(const Operand& operand) {
  Expression expression;
  expression.AddLoad(operand);
  return expression;
}

Expression Expression::Literal(Arithmetic type, const Number& value) {
  Expression expression;
  expression.terms_.push_back({.opcode = Opcode::kLiteral, .type = type, .literal = value});
  return expression;
}

Expression Expression::Result(Arithmetic type, int index) {
  Expression expression;
  expression.terms_.push_back({.opcode = Opcode::kResult, .type = type, .arguments = {index}});
  return expression;
}

Expression Expression::Apply(Opcode opcode, Arithmetic type,
                             const std::vector<Expression>& arguments) {
  Expression expression;
  Term term{.opcode = opcode, .type = type};
  for (size_t i = 0; i < arguments.size(); ++i) term.arguments[i] = expression.Append(arguments[i]);
  expression.terms_.push_back(term);
  return expression;
}

Expression Expression::Substitute(int index, const Expression& replacement) const {
  Expression expression;
  expression.Append(*this, index, expression.Append(replacement));
  return expression;
}

Expression Expression::OnResults(const std::vector<Expression>& replacements) const {
  if (Is(Opcode::kResult)) return replacements[terms_.front().arguments[0]];
  Expression expression;
  std::vector<int> results;
  results.reserve(replacements.size());
  for (const Expression& replacement : replacements)
    results.push_back(expression.Append(replacement));
  expression.Append(*this, /*replaced=*/-1, /*replacement=*/-1, results);
  return expression;
}

Expression Expression::LookUp(const Operand& table, int64_t count) const {
  Expression entry = *this;
  const Operand first = {table.value, table.type, View(table.view.offset(), {{count, 0}})};
  entry.terms_.push_back(
      {.opcode = Opcode::kLookUp,
       .type = ArithmeticOf(table.type),
       .arguments = {static_cast<int>(terms_.size()) - 1, entry.AddOperand(first)},
       .literal = NumberOfInteger(table.view.count())});
  return entry;
}

Expression Expression::LoadIf(const Operand& operand) const {
  Expression load = *this;
  load.terms_.push_back(
      {.opcode = Opcode::kLoadIf,
       .type = ArithmeticOf(operand.type),
       .arguments = {static_cast<int>(terms_.size()) - 1, load.AddOperand(operand)}});
  return load;
}

Expression Expression::StoreAt(const Expression& index, int64_t pitch) const {
  Expression store = Apply(Opcode::kStoreAt, type(), {*this, index});
  store.terms_.back().literal = NumberOfInteger(pitch);
  return store;
}

bool Expression::LoadsPlainly(int index) const {
  return std::ranges::none_of(
      terms_, [&](const Term& term) { return NamesOperand(term) && term.arguments[1] == index; });
}

Expression Expression::Part(int term) const {
  std::vector<bool> needed(term + 1);
  needed[term] = true;
  for (int i = term; i >= 0; --i) {
    for (int n = 0; needed[i] && n < ArgumentCount(terms_[i].opcode); ++n)
      needed[terms_[i].arguments[n]] = true;
  }
  Expression part;
  std::vector<int> moved(term + 1);
  for (int i = 0; i <= term; ++i) {
    if (needed[i]) moved[i] = part.AddTerm(terms_[i], *this, moved);
  }
  return part;
}

Expression Expression::WithoutRepeats() const {
  Expression distinct;
  distinct.operands_ = operands_;
  std::vector<int> moved;
  for (Term term : terms_) {
    for (int i = 0; i < ArgumentCount(term.opcode); ++i)
      term.arguments[i] = moved[term.arguments[i]];
    const auto same = std::ranges::find_if(distinct.terms_, [&](const Term& other) {
      return other.opcode == term.opcode && other.type == term.type &&
             other.arguments == term.arguments && other.literal == term.literal &&
             std::signbit(other.literal.real) == std::signbit(term.literal.real);
    });
    moved.push_back(static_cast<int>(same - distinct.terms_.begin()));
    // The last term is the formula's value, and must stay last.
    if (same == distinct.terms_.end() || moved.size() == terms_.size())
      distinct.terms_.push_back(term);
  }
  return distinct;
}

std::optional<Expression> Expression::Select(const View& selection) const {
  Expression selected = *this;
  for (Operand& operand : selected.operands_) {
    std::optional<View> view = operand.view.Select(selection);
    if (!view) return std::nullopt;
    operand.view = *std::move(view);
  }
  return selected;
}

int Expression::AddLoad(const Operand& operand) {
  for (size_t i = 0; i < terms_.size(); ++i) {
    if (terms_[i].opcode == Opcode::kLoad && operands_[terms_[i].arguments[0]] == operand)
      return static_cast<int>(i);
  }
  terms_.push_back({.opcode = Opcode::kLoad,
                    .type = ArithmeticOf(operand.type),
                    .arguments = {AddOperand(operand)}});
  return static_cast<int>(terms_.size()) - 1;
}

int Expression::AddOperand(const Operand& operand) {
  const auto position = std::ranges::find(operands_, operand) - operands_.begin();
  if (position == std::ssize(operands_)) operands_.push_back(operand);
  return static_cast<int>(position);
}

int Expression::AddTerm(Term term, const Expression& other, const std::vector<int>& moved) {
  if (term.opcode == Opcode::kLoad) return AddLoad(other.operands_[term.arguments[0]]);
  for (int i = 0; i < ArgumentCount(term.opcode); ++i) term.arguments[i] = moved[term.arguments[i]];
  if (NamesOperand(term)) term.arguments[1] = AddOperand(other.operands_[term.arguments[1]]);
  terms_.push_back(term);
  return static_cast<int>(terms_.size()) - 1;
}

int Expression::Append(const Expression& other, int replaced, int replacement,
                       const std::vector<int>& results) {
  std::vector<int> moved;
  moved.reserve(other.terms_.size());
  for (const Term& term : other.terms_) {
    if (term.opcode == Opcode::kLoad && term.arguments[0] == replaced) {
      moved.push_back(replacement);
    } else if (term.opcode == Opcode::kResult && !results.empty()) {
      moved.push_back(results[term.arguments[0]]);
    } else {
      moved.push_back(AddTerm(term, other, moved));
    }
  }
  return moved.back();
}

}  // namespace litegpu
