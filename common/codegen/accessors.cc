// The part of KernelWriter that turns operands and expressions into functions.

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "common/codegen/address_text.h"
#include "common/codegen/half_range.h"
#include "common/codegen/kernel_writer.h"

namespace litegpu {

namespace {

constexpr int kQuad = 4;

// A list of parameters or arguments, each behind a comma.
std::string Results(int count, absl::string_view type) {
  std::string text;
  for (int i = 0; i < count; ++i) absl::StrAppend(&text, ", ", type, "result", i);
  return text;
}

// The ending of the dialect's load, fetch and store macros.
absl::string_view StorageName(DataType type) {
  switch (type) {
    case DataType::kFloat32:
      return "f32";
    case DataType::kFloat16:
      return "f16";
    case DataType::kInt2:
      return "i2";
    case DataType::kInt4:
      return "i4";
    case DataType::kUint4:
      return "u4";
    case DataType::kInt8:
      return "i8";
    case DataType::kInt16:
      return "i16";
    case DataType::kInt32:
      return "i32";
    case DataType::kUint16:
      return "u16";
    case DataType::kUint8:
    case DataType::kBool:
      return "u8";
    default:
      return "i64";
  }
}

// The plan may keep a constant in float32 whatever a kernel's reading allows.
DataType StoredTypeOf(const Value& value, const Operand& operand, Reading reading,
                      const Target& target) {
  reading.exact |= !value.why_float32.empty();
  return StoredType(*value.constant, operand, reading, target);
}

// Whether the dialect can fetch vectors by their own index, which saves arithmetic.
bool IsFetched(const Access& access, int width) {
  return width == kQuad && (IsFloat(access.type) || access.type == DataType::kInt32) &&
         !access.Uniform(width) && access.Aligned(width);
}

// Whether all lanes of each vector of `formula` are the same.
bool IsUniform(const Expression& formula, const Reading& reading) {
  return std::ranges::all_of(formula.operands(), [&](const Operand& operand) {
    return InPlace(operand, reading.cols).Uniform(reading.width);
  });
}

}  // namespace

Access KernelWriter::Place(const std::string& name, const Operand& operand,
                           const Reading& reading) {
  // A slice of a constant that grows with the input, as a table of positions does, is stored once.
  constexpr int64_t kLargestWholeBytes = 16 << 20;
  const Value& value = graph_.values[operand.value];
  const ConstantPtr& constant = value.constant;
  const auto [low, high] = operand.view.Extent();
  const bool whole = constant != nullptr && !IsRepacked(operand, reading) &&
                     Varies(name + " span", high - low) && value.bytes() <= kLargestWholeBytes &&
                     operand.type == value.type;
  const Operand stored = whole ? graph_.Whole(operand.value) : operand;
  const DataType type = constant != nullptr
                            ? StoredTypeOf(value, stored, whole ? Reading() : reading, target_)
                            : operand.type;
  dispatch_.bytes += Traffic(operand, type) * reading.share;
  if (type == DataType::kFloat16 && !target_.half_storage)
    exact_halves_ |= constant == nullptr || HasSubnormals(*constant);
  if (target_.half_storage && constant != nullptr && type == DataType::kFloat32 &&
      operand.type == type && IsRepacked(operand, reading) && !reading.exact)
    dispatch_.why_float32.push_back(
        value.why_float32.empty() ? "the weights have a row or column beyond float16's range"
                                  : absl::StrCat("the tensor of weights ", value.why_float32));
  return constant != nullptr
             ? Pack(constant, operand, stored.view.Extent(), reading, type, constants_)
             : InPlace(operand, reading.cols);
}

// An application's buffer may not have been made for use as a texture.
BindingKind KernelWriter::BindingKindOf(const Operand& operand, const Access& access,
                                        const Reading& reading, bool vectors) const {
  if (!reading.texture || !IsFloat(access.type) || !vectors ||
      graph_.values[operand.value].resident)
    return BindingKind::kBuffer;
  return access.type == DataType::kFloat16 ? BindingKind::kHalfTexture : BindingKind::kFloatTexture;
}

bool KernelWriter::IsOneMove(const Access& access, int width) const {
  return target_.device.traits.unaligned_vectors && BitsOf(access.type) >= 8
             ? access.Contiguous(width)
             : access.Aligned(width);
}

void KernelWriter::DefineAddress(const std::string& name, const Access& access, int unit) {
  const bool any_rows =
      target_.device.traits.slow_compiles ||
      (Varies(name + " rows", access.row.count()) && access.row.dimensions().empty());
  accessors_ += AddressMacro(name, access, unit, any_rows, definitions_);
}

std::optional<KernelWriter::Addressed> KernelWriter::DefineLoad(const std::string& name,
                                                                const Operand& operand,
                                                                const Reading& reading) {
  const int width = reading.width;
  const Access access = Place(name, operand, reading);
  // What is repacked is made to be read in vectors, and cannot be read otherwise.
  const auto holds = [&](absl::string_view what, bool condition) {
    return access.layout == Reading::Layout::kAsGiven ? Holds(absl::StrCat(name, what), condition)
                                                      : condition;
  };
  const bool vectors = holds(" fetched", IsFetched(access, width));
  const bool uniform = holds(" uniform", access.Uniform(width));
  const bool one_move = holds(" one move", IsOneMove(access, width));
  const BindingKind kind = BindingKindOf(operand, access, reading, vectors);
  const std::string buffer = BindForReading(operand, access, kind);
  const bool texture = kind != BindingKind::kBuffer;
  const bool fetched = texture || (vectors && !target_.device.traits.unaligned_vectors);
  DefineAddress(name, access, fetched ? kQuad : 1);

  const Arithmetic type = ArithmeticOf(access.type);
  const std::string vector = TypeName(type, width);
  const absl::string_view storage = StorageName(access.type);
  std::string body;
  if (fetched) {
    const std::string load = absl::StrCat("fetch_", texture ? "texel" : storage, "(", buffer, ", ");
    plain_reads_[name] = {load, name, access, kQuad};
    body = absl::StrCat("return ", load, name, "_at(row, col));");
  } else if (uniform) {
    body = absl::Substitute("return SPLAT($0, load_$1(1, $2, $3_at(row, col)));", vector, storage,
                            buffer, name);
  } else if (one_move) {
    body =
        absl::Substitute("return load_$0($1, $2, $3_at(row, col));", storage, width, buffer, name);
  } else {
    body = absl::Substitute("READ_LANES($0, $1, $2, load_$3, $4, $5_at, $6)", vector,
                            TypeName(type, 1), width, storage, buffer, name,
                            definitions_.Size(name + "_cols", access.cols));
  }
  if (width == 1)
    plain_reads_[name] = {absl::StrCat("load_", storage, "(1, ", buffer, ", "), name, access, 1};
  absl::SubstituteAndAppend(&accessors_, "FUNCTION $0 $1(CONTEXT int row, int col) {\n  $2\n}\n",
                            vector, name, body);
  if (fetched || access.layout == Reading::Layout::kAsGiven) return std::nullopt;
  return Addressed{buffer, name + "_at", BitsOf(access.type)};
}

std::string KernelWriter::LiteralText(const std::string& name, const Term& term) {
  if (term.type == Arithmetic::kFloat) {
    const auto bits = std::bit_cast<int32_t>(static_cast<float>(term.literal.real));
    return absl::StrCat("BITS_AS_FLOAT(float1, ", definitions_.Size(name, bits), ")");
  }
  std::string low = definitions_.Size(name, static_cast<int32_t>(term.literal.integer));
  if (term.type == Arithmetic::kInt) return low;
  return absl::StrCat("MAKE_LONG(", definitions_.Size(name + "_high", term.literal.integer >> 32),
                      ", ", low, ")");
}

std::string KernelWriter::LookUpText(const std::string& name, const Term& term, Operand table,
                                     int width) {
  const int64_t length = term.literal.integer;
  table.view = View(table.view.offset(), {{length, 1}});
  DefineLoad(name, table, {.cols = length});
  const std::string last = definitions_.Size(name + "_last", length - 1);
  std::vector<std::string> lanes(width);
  for (int lane = 0; lane < width; ++lane) {
    lanes[lane] = absl::Substitute("$0(PASS 0, clamp(LANE(int, t$1, $2), 0, $3))", name,
                                   term.arguments[0], lane, last);
  }
  return absl::StrCat("MAKE(", TypeName(term.type, width), ", (", absl::StrJoin(lanes, ", "), "))");
}

std::string KernelWriter::LoadIfText(const std::string& name, const Expression& expression,
                                     const Term& term, const Reading& reading) {
  const bool whole =
      Holds(name + " one predicate", IsUniform(expression.Part(term.arguments[0]), reading));
  const int width = whole ? reading.width : 1;
  DefineLoad(name, expression.operands()[term.arguments[1]],
             {.cols = reading.cols, .width = width});
  std::vector<std::string> pieces(reading.width / width);
  const std::string cols = whole ? "" : definitions_.Size(name + "_end", reading.cols);
  for (size_t lane = 0; lane < pieces.size(); ++lane) {
    pieces[lane] =
        absl::Substitute("($0LANE(int, t$1, $2) != 0 ? $3(PASS row, col + $2) : SPLAT($4, 0))",
                         whole ? "" : absl::StrCat("col + ", lane, " < ", cols, " && "),
                         term.arguments[0], lane, name, TypeName(term.type, width));
  }
  return absl::StrCat("MAKE(", TypeName(term.type, reading.width), ", (",
                      absl::StrJoin(pieces, ", "), "))");
}

KernelWriter::Body KernelWriter::Compute(const std::string& name, const Expression& expression,
                                         const Reading& reading) {
  Body body;
  const std::vector<Term>& terms = expression.terms();
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    uses_long_ |= term.type == Arithmetic::kLong;
    const std::string type = TypeName(term.type, reading.width);
    const std::string term_name = absl::StrCat(name, "_", i);
    std::string value;
    if (term.opcode == Opcode::kLoad) {
      auto addressed = DefineLoad(term_name, expression.operands()[term.arguments[0]], reading);
      if (term.arguments[0] == 0) body.first_operand = std::move(addressed);
      value = absl::StrCat(term_name, "(PASS row, col)");
    } else if (term.opcode == Opcode::kLookUp) {
      value = LookUpText(term_name, term, expression.operands()[term.arguments[1]], reading.width);
    } else if (term.opcode == Opcode::kLoadIf) {
      value = LoadIfText(term_name, expression, term, reading);
    } else if (term.opcode == Opcode::kLiteral) {
      value = absl::StrCat("SPLAT(", type, ", ", LiteralText(term_name, term), ")");
    } else if (term.opcode == Opcode::kResult) {
      value = absl::StrCat("result", term.arguments[0]);
    } else {
      value = TermText(terms, term, reading.width, math_);
    }
    // Each step is the model's own: x - x is not 0 for an infinite x.
    absl::SubstituteAndAppend(&body.statements, "  $0 $1 t$2 = $3;\n",
                              ArgumentCount(term.opcode) > 0 ? "EXACT" : "const", type, i, value);
  }
  absl::SubstituteAndAppend(&body.statements, "  const $0 value = t$1;\n",
                            TypeName(expression.type(), reading.width), terms.size() - 1);
  return body;
}

void KernelWriter::DefineFunction(absl::string_view name, absl::string_view type,
                                  absl::string_view body, int results) {
  absl::SubstituteAndAppend(
      &accessors_,
      "FUNCTION $0 read_$1(CONTEXT int row, int col$3) {\n$2  return value;\n}\n"
      "#define $1(row, col$4) read_$1(PASS row, col$4)\n",
      type, name, body, Results(results, "Vector "), Results(results, ""));
}

std::optional<KernelWriter::Addressed> KernelWriter::Input(absl::string_view name,
                                                           const Expression& expression,
                                                           const Reading& reading) {
  Body body = Compute(std::string(name), expression, reading);
  DefineFunction(name, TypeName(expression.type(), reading.width), body.statements, /*results=*/0);
  if (auto read = plain_reads_.extract(absl::StrCat(name, "_0"));
      read && expression.Is(Opcode::kLoad))
    plain_reads_[std::string(name)] = std::move(read.mapped());
  return std::move(body.first_operand);
}

void KernelWriter::Formula(absl::string_view name, const Expression& expression,
                           const Reading& reading, int results) {
  DefineFunction(name, TypeName(expression.type(), reading.width),
                 Compute(std::string(name), expression, reading).statements, results);
}

bool KernelWriter::RawInput(absl::string_view name, Raw raw, const Expression& expression,
                            DataType type, const Reading& reading) {
  if (!expression.Is(Opcode::kLoad)) return false;
  const Operand& operand = expression.operands()[0];
  const ConstantPtr& constant = graph_.values[operand.value].constant;
  const bool fits = constant != nullptr ? IsRepacked(operand, reading) &&
                                              StoredTypeOf(graph_.values[operand.value], operand,
                                                           reading, target_) == type
                                        : operand.type == type && reading.cols > 1 &&
                                              InPlace(operand, reading.cols).Aligned(reading.width);
  if (!Holds(absl::StrCat(name, " raw"), fits) ||
      (reading.bricks && (constant == nullptr || !HasBricks(operand, reading))))
    return false;

  const Access placed = Place(std::string(name), operand, reading);
  const Access access = reading.bricks ? BricksAsWords(placed) : placed;
  const BindingKind kind = raw == Raw::kHalves ? BindingKindOf(operand, access, reading,
                                                               IsFetched(access, reading.width))
                                               : BindingKind::kBuffer;
  const char* fetch = raw == Raw::kBytes             ? "fetch_i32"
                      : kind == BindingKind::kBuffer ? "fetch_halves"
                                                     : "fetch_half_texel";
  const char* result = raw == Raw::kBytes ? "int4" : "half4";
  DefineAddress(std::string(name), access, reading.width);
  const std::string load = absl::StrCat(fetch, "(", BindForReading(operand, access, kind), ", ");
  plain_reads_[std::string(name)] = {load, std::string(name), access, reading.width};
  DefineFunction(name, result,
                 absl::Substitute("  const $0 value = $1$2_at(row, col));\n", result, load, name),
                 /*results=*/0);
  return true;
}

void KernelWriter::Output(const Op& op, int64_t cols, int width, bool ragged,
                          const std::string& prefix) {
  const Reading reading = {.cols = cols, .width = width};
  const std::string place = prefix + "destination";
  std::string body = Compute(prefix + "epilogue", op.epilogue, reading).statements;
  const Access access = Place(place, op.destination, reading);
  const absl::string_view why_float32 = graph_.values[op.destination.value].why_float32;
  if (access.type == DataType::kFloat32 && !why_float32.empty())
    dispatch_.why_float32.push_back(absl::StrCat("the result ", why_float32));
  const std::string buffer =
      Bind({.value = op.destination.value, .written = true}, BindingKind::kBuffer);
  DefineAddress(place, access, /*unit=*/1);
  ragged = !Holds(place + " whole vectors", cols % width == 0) || ragged;
  body += Watch(op, cols, width, ragged);
  const absl::string_view storage =
      graph_.values[op.destination.value].narrowed ? "watched" : StorageName(access.type);
  const bool one_move = Holds(place + " one move", IsOneMove(access, width));
  if (op.epilogue.StoresAtIndex()) {
    const Term& store = op.epilogue.terms().back();
    const bool whole =
        Holds(place + " one index", one_move && !ragged && store.literal.integer % width == 0 &&
                                        IsUniform(op.epilogue.Part(store.arguments[1]), reading));
    absl::SubstituteAndAppend(&body, "  $0(t$1, $2, $3, $4, store_$5, $6, $7_at, $8)\n",
                              whole ? "WRITE_AT_INDEX" : "WRITE_LANES_AT_INDEX", store.arguments[1],
                              definitions_.Size(place + "_index_pitch", store.literal.integer),
                              TypeName(op.epilogue.type(), 1), width, storage, buffer, place,
                              definitions_.Size(place + "_cols", cols));
  } else if (one_move && !ragged) {
    absl::SubstituteAndAppend(&body, "  store_$0($1, $2, $3_at(row, col), value);\n", storage,
                              width, buffer, place);
  } else {
    absl::SubstituteAndAppend(&body, "  $0($1, $2, store_$3, $4, $5_at, $6)\n",
                              one_move ? "WRITE_RAGGED" : "WRITE_LANES",
                              TypeName(op.epilogue.type(), 1), width, storage, buffer, place,
                              definitions_.Size(place + "_cols", cols));
  }
  const Arithmetic result =
      op.inputs.empty() ? op.epilogue.type() : ResultType(op.primitive, op.inputs.front().type());
  const int results = ResultCount(op.primitive);
  absl::SubstituteAndAppend(&accessors_,
                            "FUNCTION void $3write_result(CONTEXT int row, int col$0) {\n$1}\n"
                            "#define $3store(row, col$2) $3write_result(PASS row, col$2)\n",
                            Results(results, TypeName(result, width) + " "), body,
                            Results(results, ""), prefix);
}

}  // namespace litegpu
