#include "common/codegen/dispatch.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "common/codegen/source_text.h"

namespace litegpu {

namespace {

std::string SizesText(const std::vector<NamedSize>& sizes) {
  std::string compiled_in;
  std::string passed;
  for (const NamedSize& size : sizes) {
    if (size.passed) {
      absl::StrAppend(&passed, " SIZE(", size.name, ")");
    } else {
      compiled_in += size.Definition();
    }
  }
  return absl::StrCat(compiled_in, "#define SIZES(SIZE)", passed, "\n");
}

Digest KeyOf(const Dispatch& dispatch, std::string sizes) {
  std::string text = std::move(sizes);
  absl::StrAppend(&text, dispatch.path, dispatch.definitions);
  for (const SourcePiece& piece : dispatch.pieces) text += piece.content;
  return DigestOf(text);
}

}  // namespace

std::string NamedSize::Definition() const {
  return value == INT32_MIN ? absl::StrCat("#define ", name, " (-2147483647 - 1)\n")
                            : absl::StrCat("#define ", name, " (", value, ")\n");
}

ProgramSource Dispatch::Source(Api api) const {
  SourceText text(api, definitions + SizesText(sizes));
  const char* ending = api == Api::kVulkan ? ".glsl" : ".cl";
  for (const char* file : {"features", "prelude", "storage"})
    text.Append(SourcePiece::File(absl::StrCat("dialect/", file, ending)));
  text.Append(SourcePiece::File("dialect/common.kernel"));
  for (const SourcePiece& piece : pieces) text.Append(piece);
  text.Append(SourcePiece::File(absl::StrCat(path, ".kernel")));
  return {.text = text.Finish(),
          .bindings = binding_kinds,
          .sizes = static_cast<int>(PassedSizes().size()),
          .group_threads = group_size[0] * group_size[1],
          .needs = needs};
}

Digest Dispatch::ProgramKey() const { return KeyOf(*this, SizesText(sizes)); }

Digest Dispatch::FamilyKey() const {
  std::string names;
  for (const NamedSize& size : sizes) absl::StrAppend(&names, size.name, " ");
  return KeyOf(*this, std::move(names));
}

std::vector<int32_t> Dispatch::PassedSizes() const {
  std::vector<int32_t> values;
  for (const NamedSize& size : sizes) {
    if (size.passed) values.push_back(size.value);
  }
  return values;
}

}  // namespace litegpu
