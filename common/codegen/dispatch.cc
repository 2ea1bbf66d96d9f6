#include "common/codegen/dispatch.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "common/codegen/source_text.h"

namespace litegpu {

ProgramSource Dispatch::Source(Api api) const {
  SourceText text(api, definitions);
  const char* ending = api == Api::kVulkan ? ".glsl" : ".cl";
  for (const char* file : {"features", "prelude", "storage"})
    text.Append(SourcePiece::File(absl::StrCat("dialect/", file, ending)));
  text.Append(SourcePiece::File("dialect/common.kernel"));
  for (const SourcePiece& piece : pieces) text.Append(piece);
  text.Append(SourcePiece::File(absl::StrCat(path, ".kernel")));
  return {.text = text.Finish(),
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
