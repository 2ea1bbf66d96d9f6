#include "common/codegen/expression_text.h"

#include "absl/strings/substitute.h"

namespace litegpu {

namespace {

using enum Opcode;

// In a pattern, $0 to $2 are the arguments, $3 is their type and $4 the term's.
std::string CastPattern(Arithmetic from, Arithmetic to, int width) {
  if (from == to) return "$0";
  if (from != Arithmetic::kFloat) return "CAST($4, $0)";
  // The cast itself is undefined for a float out of range.
  const bool wide = to == Arithmetic::kLong;
  const absl::string_view limit = wide ? "9223372036854775808.0f" : "2147483648.0f";
  const absl::string_view below = wide ? "9223371487098961920.0f" : "2147483520.0f";
  const absl::string_view gap = wide ? "MAKE_LONG(127, -1)" : "127";
  return absl::Substitute(
      "CAST($$4, WHERE(LESS($$0, SPLAT($$3, $0)), op_max($$0, SPLAT($$3, -$0)), SPLAT($$3, $1))) + "
      "CAST($$4, WHERE(LESS($$0, SPLAT($$3, $0)), SPLAT($3, 0), SPLAT($3, 1))) * SPLAT($$4, $2)",
      limit, below, gap, TypeName(Arithmetic::kInt, width));
}

// OpenCL selects by a mask as wide as the lanes that it chooses between.
std::string MaskType(Arithmetic type, int width) {
  return TypeName(type == Arithmetic::kLong ? type : Arithmetic::kInt, width);
}

std::string ComparePattern(absl::string_view compare, Arithmetic type, int width) {
  const std::string mask = MaskType(type, width);
  return absl::StrCat("CAST($4, WHERE(", compare, "($0, $1), SPLAT(", mask, ", 1), SPLAT(", mask,
                      ", 0)))");
}

std::string Pattern(const Term& term, Arithmetic from, int width, MathLibrary& math) {
  const bool real = term.type == Arithmetic::kFloat;
  const char* arguments =
      std::array{"()", "($0)", "($0, $1)", "($0, $1, $2)"}[ArgumentCount(term.opcode)];
  const auto function = [&](absl::string_view name) {
    return math.Function(name, term.type, width) + arguments;
  };
  const auto special = [&](absl::string_view name) {
    return real ? math.Special(name) + arguments : function(name);
  };
  const auto wrapping = [&](absl::string_view symbol) {
    return real ? absl::StrCat("$0 ", symbol, " $1")
                : absl::StrCat("WRAPPING($4, $0, ", symbol, ", $1)");
  };
  switch (term.opcode) {
    case kCast:
      return CastPattern(from, term.type, width);
    case kAbs:
      return real ? "op_abs($0)" : "max($0, NEGATED($4, $0))";
    case kNeg:
      return real ? "-$0" : "NEGATED($4, $0)";
    case kFinite:
      // An infinity's lowest 24 bits, turned over, give the largest finite float.
      return absl::StrCat(
          "WHERE(LESS(SPLAT($4, 3.4028235e38f), op_abs($0)), BITS_AS_FLOAT($4, BITS_AS_INT(",
          MaskType(term.type, width), ", $0) ^ 0xffffff), $0)");
    case kFloor:
      return "floor($0)";
    case kCeil:
      return "ceil($0)";
    case kRoundEven:
      return "op_round_even($0)";
    case kRoundAway:
      return function("op_round_away");
    case kRoundToHalf:
      return function("op_round_to_half");
    case kRoundToBfloat:
      return function("op_round_to_bfloat");
    case kSqrt:
      return "sqrt($0)";
    case kRsqrt:
      return "op_rsqrt($0)";
    case kExp:
      return function("op_exp");
    case kExpm1:
      return function("op_expm1");
    case kLog:
      return special("op_log");
    case kSin:
      return special("op_sin");
    case kCos:
      return special("op_cos");
    case kTanh:
      return function("op_tanh");
    case kLogistic:
      return function("op_logistic");
    case kErf:
      return function("op_erf");
    case kAdd:
      return wrapping("+");
    case kSub:
      return wrapping("-");
    case kMul:
      return wrapping("*");
    case kDiv:
      return function("op_div");
    case kRem:
      return special("op_rem");
    case kMin:
      return "op_min($0, $1)";
    case kMax:
      return "op_max($0, $1)";
    case kPow:
      return special("op_pow");
    case kAtan2:
      return special("op_atan2");
    case kLess:
      return ComparePattern("LESS", from, width);
    case kLessEqual:
      return ComparePattern("LESS_EQUAL", from, width);
    case kEqual:
      return ComparePattern("EQUAL", from, width);
    case kAnd:
      return "$0 & $1";
    case kOr:
      return "$0 | $1";
    case kXor:
      return "$0 ^ $1";
    case kShiftLeft:
      return wrapping("<<");
    case kShiftRight:
      return "$0 >> $1";
    case kStoreAt:
      return "$0";
    case kRescale:
      return function("op_rescale");
    case kRescaleOnce:
      return function("op_rescale_once");
    case kRescaleSmall:
      return function("op_rescale_small");
    case kSelect: {
      const std::string mask = MaskType(term.type, width);
      return absl::StrCat("WHERE(EQUAL(CAST(", mask, ", $0), SPLAT(", mask, ", 0)), $2, $1)");
    }
    case kLoad:
    case kLookUp:
    case kLoadIf:
    case kLiteral:
    case kResult:
      break;
  }
  return "";
}

}  // namespace

std::string TypeName(Arithmetic type, int width) {
  return absl::StrCat(type == Arithmetic::kFloat ? "float"
                      : type == Arithmetic::kInt ? "int"
                                                 : "long",
                      width);
}

std::string MathLibrary::Function(absl::string_view function, Arithmetic type, int width) {
  instances_.emplace(type, width);
  return absl::StrCat(function, "_", TypeName(type, width));
}

std::string MathLibrary::Special(absl::string_view function) {
  special_ = true;
  return std::string(function);
}

std::vector<SourcePiece> MathLibrary::Pieces() const {
  std::vector<SourcePiece> pieces;
  const char* basics = device_.traits.wide_threads ? "cpu" : "math";
  for (const auto& [type, width] : instances_) {
    const char* family = type == Arithmetic::kFloat ? "real" : "integer";
    pieces.push_back(SourcePiece::Text(absl::Substitute(
        "#ifndef ONCE_MATH_$0\n#define ONCE_MATH_$0\n"
        "#define NAME(f) f##_$0\n#define Real $1\n#define Whole $2\n#define WHOLE_BITS $3\n"
        "#define MATH_WIDTH $4\n",
        TypeName(type, width), TypeName(Arithmetic::kFloat, width), MaskType(type, width),
        BitsOf(StorageOf(type)), width)));
    pieces.push_back(SourcePiece::File(absl::StrCat(basics, "/", family, "_basics.kernel")));
    pieces.push_back(SourcePiece::File(absl::StrCat("math/", family, ".kernel")));
    pieces.push_back(SourcePiece::Text(
        "#undef NAME\n#undef Real\n#undef Whole\n#undef WHOLE_BITS\n#undef MATH_WIDTH\n#endif\n"));
  }
  if (!special_) return pieces;
  pieces.push_back(
      SourcePiece::File(device_.api == Api::kVulkan ? "math/special.glsl" : "math/special.cl"));
  if (device_.quirks.mixed_sines_wrong) pieces.push_back(SourcePiece::File("cpu/sines.cl"));
  return pieces;
}

std::string TermText(const std::vector<Term>& terms, const Term& term, int width,
                     MathLibrary& math) {
  auto [a, b, c] = term.arguments;
  // Both orders then share a program.
  if ((term.opcode == Opcode::kAdd || term.opcode == Opcode::kMul) && a > b) std::swap(a, b);
  const Arithmetic from = terms[a].type;
  return absl::Substitute(Pattern(term, from, width, math), absl::StrCat("t", a),
                          absl::StrCat("t", b), absl::StrCat("t", c), TypeName(from, width),
                          TypeName(term.type, width));
}

}  // namespace litegpu
