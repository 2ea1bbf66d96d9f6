#include "common/codegen/dispatch.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/embedded.h"

namespace litegpu {

namespace {

absl::string_view Shader(absl::string_view path) {
  return EmbeddedText(absl::StrCat("shaders/", path));
}

}  // namespace

ProgramSource Dispatch::Source(Api api) const {
  const bool glsl = api == Api::kVulkan;
  std::string text = absl::StrCat(glsl ? "#version 450\n" : "", definitions,
                                  Shader(glsl ? "dialect/prelude.glsl" : "dialect/prelude.cl"),
                                  Shader("dialect/common.kernel"));
  for (absl::string_view line : absl::StrSplit(accessors, '\n')) {
    absl::StrAppend(&text, absl::ConsumePrefix(&line, "#include ") ? Shader(line) : line, "\n");
  }
  absl::StrAppend(&text, Shader(absl::StrCat(kernel, ".kernel")), "END_OF_KERNEL\n");
  return {.text = text,
          .bindings = std::vector(bindings.size(), BindingKind::kBuffer),
          .sizes = static_cast<int>(sizes.size()),
          .group_threads = group_size[0] * group_size[1],
          .needs = needs};
}

Digest Dispatch::ProgramKey() const {
  return DigestOf(absl::StrCat(kernel, definitions, accessors));
}

}  // namespace litegpu
