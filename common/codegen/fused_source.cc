#include "common/codegen/fused_source.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "common/codegen/source_text.h"

namespace litegpu {

namespace {

using Renaming = std::map<std::string, std::string, std::less<>>;

// The name that a line at file scope declares, if it does.
absl::string_view DeclaredBy(absl::string_view line) {
  if (line.empty() || !absl::ascii_isalpha(line.front())) return {};
  if (absl::StartsWith(line, "SHARED(")) return LeadingWord(line.substr(line.find(", ") + 2));
  if (absl::StartsWith(line, "spirv_instruction(")) line.remove_prefix(line.find(')'));
  line = absl::StripTrailingAsciiWhitespace(line.substr(0, line.find_first_of("([{=;")));
  return line.substr(line.rfind(' ') + 1);
}

std::string Renamed(absl::string_view text, const Renaming& renaming) {
  std::string renamed;
  while (!text.empty()) {
    const absl::string_view word = text.substr(0, std::max<size_t>(LeadingWord(text).size(), 1));
    const auto found = renaming.find(word);
    absl::StrAppend(&renamed, found != renaming.end() ? found->second : word);
    text.remove_prefix(word.size());
  }
  return renamed;
}

// `text`, with none of its macros defined before or after it. A macro that starts with ONCE_ marks
// what all scopes share.
std::string Scoped(absl::string_view text) {
  std::set<absl::string_view> macros;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, "#define ") && !absl::StartsWith(line, "ONCE_"))
      macros.insert(LeadingWord(line));
  }
  std::string undefine;
  for (const absl::string_view macro : macros) absl::StrAppend(&undefine, "#undef ", macro, "\n");
  return absl::StrCat(undefine, text, undefine);
}

// What the dialect's declarations need to serve all parts: each flag that some part sets.
std::string JointDefinitions(const Dispatch& fused) {
  std::map<std::string, std::string> values;
  for (const Dispatch::Part& part : fused.parts) {
    for (absl::string_view line : absl::StrSplit(part.dispatch->definitions, '\n')) {
      const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
      if (words.size() != 3 || (words[2] != "0" && words[2] != "1")) continue;
      std::string& value = values[std::string(words[1])];
      value = std::max(value, std::string(words[2]));
    }
  }
  values["GROUP_SIZE_X"] = absl::StrCat(fused.group_size[0]);
  values["GROUP_SIZE_Y"] = "1";
  values["WATCHES_PEAKS"] = "0";
  values["BUFFERS(READ, WRITE, TEXTURE)"] = fused.BuffersText();
  values["SIZES(SIZE)"] = fused.PassedSizesText();
  std::string text;
  for (const auto& [name, value] : values)
    absl::StrAppend(&text, "#define ", name, " ", value, "\n");
  return text;
}

std::string PartSource(const Dispatch& fused, size_t index, Api api) {
  const Dispatch::Part& part = fused.parts[index];
  const Dispatch alone = fused.PartAlone(index);
  const auto [x, y, z] = alone.groups;
  SourceText text(api,
                  absl::StrCat(alone.AllDefinitions(),
                               absl::Substitute("#define FIRST_GROUP $0\n"
                                                "#define FUSED_THREADS $1\n"
                                                "#define PART_GROUPS_X $2\n"
                                                "#define PART_GROUPS_Y $3\n"
                                                "#define PART_GROUPS_Z $4\n",
                                                part.first_group, fused.group_size[0], x, y, z)));
  text.AppendDialect(SourceText::Dialect::kMacros);
  text.Append(SourcePiece::File("dialect/part.kernel"));
  alone.AppendKernel(text);
  const std::string source = text.Scope("END_OF_PART");

  std::set<absl::string_view> declared = {"kernel_body", "run_part", "PartMemory"};
  bool continued = false;
  for (const absl::string_view line : absl::StrSplit(source, '\n')) {
    if (!std::exchange(continued, absl::EndsWith(line, "\\"))) declared.insert(DeclaredBy(line));
  }
  for (const NamedSize& size : alone.sizes) {
    if (size.passed) declared.insert(size.name);
  }
  Renaming renaming;
  for (const absl::string_view name : declared) renaming.emplace(name, NameInPart(name, index));
  for (size_t slot = 0; slot < part.slots.size(); ++slot)
    renaming.emplace(absl::StrCat("buffer", slot), absl::StrCat("buffer", part.slots[slot]));
  return Scoped(Renamed(source, renaming));
}

// The kernel that runs each group's part. OpenCL passes it its buffers, sizes and shared memory.
std::string EntryText(const Dispatch& fused, Api api) {
  std::string memories;
  std::string calls;
  for (size_t index = fused.parts.size(); index-- > 0;) {
    const Dispatch::Part& part = fused.parts[index];
    std::string arguments;
    if (api == Api::kOpenCl) {
      absl::SubstituteAndAppend(&memories, "SHARED(PartMemory_part$0, memory_$0, 1)\n", index);
      for (const size_t slot : part.slots) absl::StrAppend(&arguments, "buffer", slot, ", ");
      for (const NamedSize& size :
           std::span(fused.sizes).subspan(part.first_size, part.dispatch->sizes.size())) {
        if (size.passed) absl::StrAppend(&arguments, size.name, ", ");
      }
      absl::StrAppend(&arguments, "memory_", index);
    }
    if (index > 0) absl::StrAppend(&calls, "  if (GROUP_X >= ", part.first_group, ")");
    absl::SubstituteAndAppend(&calls, " { run_part_part$0($1); }$2\n", index, arguments,
                              index > 0 ? " else" : "");
  }
  return absl::StrCat(memories, "KERNEL() {\n", calls, "}\n");
}

}  // namespace

std::string NameInPart(absl::string_view name, size_t part) {
  return absl::StrCat(name, "_part", part);
}

std::string FusedSource(const Dispatch& fused, Api api) {
  const std::string definitions = JointDefinitions(fused);
  SourceText declarations(api, definitions);
  declarations.AppendDialect(SourceText::Dialect::kAll);
  declarations.Append(
      SourcePiece::Text("FUNCTION int fused_group() { return GROUP_ID(0); }\n"
                        "FUNCTION int fused_thread() { return LOCAL_ID(0); }\n"));
  std::string text = absl::StrCat(SourceText::Preamble(api), Scoped(declarations.Scope("")));
  for (size_t index = 0; index < fused.parts.size(); ++index) text += PartSource(fused, index, api);
  SourceText entry(api, definitions);
  entry.AppendDialect(SourceText::Dialect::kMacros);
  entry.Append(SourcePiece::Text(EntryText(fused, api)));
  return text + entry.Scope("END_OF_KERNEL");
}

}  // namespace litegpu
