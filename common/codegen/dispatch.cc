#include "common/codegen/dispatch.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/codegen/fused_source.h"
#include "common/codegen/source_text.h"

namespace litegpu {

namespace {

std::string SizesText(const Dispatch& dispatch) {
  std::string compiled_in;
  for (const NamedSize& size : dispatch.sizes) {
    if (!size.passed) compiled_in += size.Definition();
  }
  return absl::StrCat(compiled_in, "#define SIZES(SIZE)", dispatch.PassedSizesText(), "\n");
}

Digest KeyOf(const Dispatch& dispatch, std::string sizes) {
  std::string text = std::move(sizes);
  absl::StrAppend(&text, dispatch.path, dispatch.definitions);
  for (const SourcePiece& piece : dispatch.pieces) text += piece.content;
  return DigestOf(text);
}

std::string PlainSource(const Dispatch& dispatch, Api api) {
  SourceText text(api, dispatch.AllDefinitions());
  text.AppendDialect(SourceText::Dialect::kAll);
  dispatch.AppendKernel(text);
  return absl::StrCat(SourceText::Preamble(api), text.Scope("END_OF_KERNEL"));
}

}  // namespace

std::string NamedSize::Definition() const {
  return value == INT32_MIN ? absl::StrCat("#define ", name, " (-2147483647 - 1)\n")
                            : absl::StrCat("#define ", name, " (", value, ")\n");
}

size_t Dispatch::Bind(const Binding& binding, BindingKind kind) {
  size_t slot = 0;
  while (slot < bindings.size() &&
         (bindings[slot].value != binding.value || bindings[slot].index != binding.index ||
          binding_kinds[slot] != kind))
    ++slot;
  if (slot == bindings.size()) {
    bindings.push_back(binding);
    binding_kinds.push_back(kind);
  }
  bindings[slot].written |= binding.written;
  return slot;
}

std::string Dispatch::BuffersText() const {
  std::string text;
  for (size_t slot = 0; slot < bindings.size(); ++slot) {
    const char* use = binding_kinds[slot] != BindingKind::kBuffer ? "TEXTURE"
                      : bindings[slot].written                    ? "WRITE"
                                                                  : "READ";
    absl::SubstituteAndAppend(&text, " $0($1, buffer$1)", use, slot);
  }
  return text;
}

std::string Dispatch::PassedSizesText() const {
  std::string text;
  for (const NamedSize& size : sizes) {
    if (size.passed) absl::StrAppend(&text, " SIZE(", size.name, ")");
  }
  return text;
}

std::string Dispatch::AllDefinitions() const { return definitions + SizesText(*this); }

void Dispatch::AppendKernel(SourceText& text) const {
  for (const SourcePiece& piece : pieces) text.Append(piece);
  text.Append(SourcePiece::File(absl::StrCat(path, ".kernel")));
}

Dispatch Dispatch::PartAlone(size_t index) const {
  Dispatch alone = *parts[index].dispatch;
  size_t place = parts[index].first_size;
  for (NamedSize& size : alone.sizes) {
    size.value = sizes[place].value;
    size.passed = sizes[place++].passed;
  }
  return alone;
}

ProgramSource Dispatch::Source(Api api) const {
  return {.text = parts.empty() ? PlainSource(*this, api) : FusedSource(*this, api),
          .bindings = binding_kinds,
          .sizes = static_cast<int>(PassedSizes().size()),
          .group_threads = group_size[0] * group_size[1],
          .needs = needs};
}

Digest Dispatch::ProgramKey() const { return KeyOf(*this, SizesText(*this)); }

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
