#include "common/codegen/dispatch.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/embedded.h"

namespace litegpu {

namespace {

// Each piece says where it is from, so that a compiler's errors name the line of its file.
void AppendPiece(const SourcePiece& piece, std::string& text) {
  if (piece.kind == SourcePiece::Kind::kText) {
    absl::StrAppend(&text, "#line 1 \"generated\"\n", piece.content);
    return;
  }
  const std::string path = absl::StrCat("shaders/", piece.content);
  absl::StrAppend(&text, "#line 1 \"", path, "\"\n", EmbeddedText(path));
}

// OpenCL C cannot put a kernel's body into a function, as GLSL does, since it declares shared
// memory. So from KERNEL on, `return` jumps to END_OF_KERNEL, which leaves the mark.
void RedirectReturns(absl::string_view file, std::string& text) {
  const size_t body = file.rfind("\nKERNEL(") + 1;
  const auto line = 1 + std::count(file.begin(), file.begin() + body, '\n');
  text.insert(text.size() - file.size() + body,
              absl::StrCat("#define return goto end_of_kernel\n#line ", line, "\n"));
}

}  // namespace

ProgramSource Dispatch::Source(Api api) const {
  const bool glsl = api == Api::kVulkan;
  std::string text = absl::StrCat(
      glsl ? "#version 450\n#extension GL_GOOGLE_cpp_style_line_directive : require\n" : "",
      definitions);
  for (const char* file : {"features", "prelude", "storage"})
    AppendPiece(SourcePiece::File(absl::StrCat("dialect/", file, glsl ? ".glsl" : ".cl")), text);
  AppendPiece(SourcePiece::File("dialect/common.kernel"), text);
  for (const SourcePiece& piece : pieces) AppendPiece(piece, text);
  AppendPiece(SourcePiece::File(absl::StrCat(path, ".kernel")), text);
  if (!glsl) RedirectReturns(EmbeddedText(absl::StrCat("shaders/", path, ".kernel")), text);
  absl::StrAppend(&text, "END_OF_KERNEL\n");
  return {.text = std::move(text),
          .bindings = binding_kinds,
          .sizes = static_cast<int>(sizes.size()),
          .group_threads = group_size[0] * group_size[1],
          .needs = needs};
}

Digest Dispatch::ProgramKey() const {
  std::string text = absl::StrCat(path, definitions);
  for (const SourcePiece& piece : pieces) text += piece.content;
  return DigestOf(text);
}

}  // namespace litegpu
