#include "common/codegen/source_text.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "common/base/embedded.h"

namespace litegpu {

absl::string_view LeadingWord(absl::string_view text) {
  const auto in_word = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  return text.substr(0, std::ranges::find_if_not(text, in_word) - text.begin());
}

SourceText::SourceText(Api api, absl::string_view definitions)
    : api_(api), definitions_(definitions) {
  for (absl::string_view line : absl::StrSplit(definitions, '\n')) {
    if (absl::ConsumePrefix(&line, "#define ")) given_.emplace(LeadingWord(line));
  }
}

void SourceText::AppendDialect(Dialect which) {
  const char* ending = api_ == Api::kVulkan ? ".glsl" : ".cl";
  for (const char* file : {"features", "prelude", "storage"})
    Append(SourcePiece::File(absl::StrCat("dialect/", file, ending)));
  Append(SourcePiece::File("dialect/common.kernel"));
  if (which == Dialect::kAll) return;
  const std::string all = std::exchange(text_, "");
  bool continued = false;
  for (const absl::string_view line : absl::StrSplit(all, '\n')) {
    const bool directive = continued || absl::StartsWith(line, "#");
    absl::StrAppend(&text_, directive ? line : "", "\n");
    continued = directive && absl::EndsWith(line, "\\");
  }
}

void SourceText::Append(const SourcePiece& piece) {
  if (piece.kind == SourcePiece::Kind::kText) return AppendLines("generated", piece.content);
  files_.insert(piece.content);
  const std::string path = absl::StrCat("shaders/", piece.content);
  const absl::string_view text = EmbeddedText(path);
  if (text.empty()) absl::StrAppend(&text_, "#error there is no ", path, "\n");
  AppendLines(path, text);
}

void SourceText::AppendLines(absl::string_view origin, absl::string_view text) {
  absl::StrAppend(&text_, "#line 1 \"", origin, "\"\n");
  int next = 1;
  bool shifted = false;
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n')) {
    ++next;
    const bool longer = AppendLine(line);
    shifted |= longer;
    // A #line in a branch that is not taken counts for nothing.
    if (longer || (shifted && (absl::StartsWith(line, "#el") || line == "#endif")))
      absl::StrAppend(&text_, "#line ", next, " \"", origin, "\"\n");
  }
}

bool SourceText::AppendLine(absl::string_view line) {
  absl::string_view rest = line;
  if (absl::ConsumePrefix(&rest, "#include \"")) {
    const absl::string_view path = rest.substr(0, rest.find('"'));
    if (!files_.contains(path)) Append(SourcePiece::File(std::string(path)));
    return true;
  }
  if (absl::ConsumePrefix(&rest, "#if ")) return AppendCondition("#if", rest);
  if (absl::ConsumePrefix(&rest, "#elif ")) return AppendCondition("#elif", rest);
  if (absl::ConsumePrefix(&rest, "#define ")) {
    const absl::string_view name = LeadingWord(rest);
    macro_bodies_.emplace(name, rest.substr(name.size()));
  } else if (api_ == Api::kOpenCl && absl::ConsumePrefix(&rest, "SHARED(")) {
    AppendSharedArray(rest.substr(0, rest.rfind(')')));
    return true;
  } else if (api_ == Api::kOpenCl && absl::ConsumePrefix(&rest, "struct ")) {
    absl::SubstituteAndAppend(&text_, "typedef struct $0 $0; ", LeadingWord(rest));
  }
  absl::StrAppend(&text_, line, "\n");
  return false;
}

void SourceText::CollectUncertain(absl::string_view expression, Names& names) const {
  bool tested = false;
  while (!expression.empty()) {
    const absl::string_view word = LeadingWord(expression);
    expression.remove_prefix(std::max<size_t>(word.size(), 1));
    if (word.empty() || std::exchange(tested, word == "defined")) continue;
    // Names that start otherwise are numbers, or the compiler's own.
    if (!absl::ascii_isupper(word.front()) || given_.contains(word) || !names.emplace(word).second)
      continue;
    for (auto [body, end] = macro_bodies_.equal_range(word); body != end; ++body)
      CollectUncertain(body->second, names);
  }
}

bool SourceText::AppendCondition(absl::string_view directive, absl::string_view condition) {
  Names uncertain;
  CollectUncertain(condition, uncertain);
  for (const std::string& name : uncertain) {
    absl::SubstituteAndAppend(&text_, "$0 !defined($1)\n#error $1 is not defined\n", directive,
                              name);
    directive = "#elif";
  }
  absl::StrAppend(&text_, directive, " ", condition, "\n");
  return !uncertain.empty();
}

// OpenCL C has shared arrays only in the kernel, so CONTEXT takes a pointer to each.
void SourceText::AppendSharedArray(absl::string_view arguments) {
  std::vector<absl::string_view> parts = absl::StrSplit(arguments, absl::MaxSplits(", ", 2));
  parts.resize(3);
  shared_arrays_.emplace(parts[1]);
  absl::SubstituteAndAppend(&text_,
                            "#define $1 ((SHARED_SPACE $0*)$1_memory)\n"
                            "#undef ALLOCATE_$1_memory\n"
                            "#define ALLOCATE_$1_memory(space) space $0 $1_memory[$2];\n",
                            parts[0], parts[1], parts[2]);
}

absl::string_view SourceText::Preamble(Api api) {
  return api == Api::kVulkan
             ? "#version 450\n#extension GL_GOOGLE_cpp_style_line_directive : require\n"
             : "";
}

std::string SourceText::Scope(absl::string_view ending) const {
  if (api_ == Api::kVulkan) return absl::StrCat(definitions_, text_, ending, "\n");
  // An array in a branch that is not taken stays one element, which nothing uses.
  std::string arrays = "#define SHARED_ARRAYS(ARRAY)";
  std::string absent;
  for (const std::string& name : shared_arrays_) {
    absl::SubstituteAndAppend(&arrays, " ARRAY($0_memory)", name);
    absl::SubstituteAndAppend(&absent,
                              "#define ALLOCATE_$0_memory(space) space int $0_memory[1];\n", name);
  }
  return absl::StrCat(definitions_, arrays, "\n", absent, text_, ending, "\n");
}

}  // namespace litegpu
