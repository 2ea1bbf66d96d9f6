// The part of KernelWriter that lets a loop step from an address that was computed before it.
// Several GPU compilers never move address arithmetic out of a loop by themselves.

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/substitute.h"
#include "common/codegen/kernel_writer.h"

namespace litegpu {

namespace {

// Whether equal steps down a matrix of `rows`, and along its rows, move the address equally.
bool IsLinear(const Access& access, int64_t rows) {
  const bool down = access.row.dimensions().size() <= 1 || access.row.innermost().size % rows == 0;
  return access.separable && down && access.col.dimensions().size() <= 1 &&
         access.col.innermost().stride == 1;
}

}  // namespace

void KernelWriter::Cursor(absl::string_view name, int64_t rows) {
  const auto found = plain_reads_.find(name);
  if (found == plain_reads_.end() || !IsLinear(found->second.access, rows)) {
    absl::SubstituteAndAppend(
        &accessors_,
        "#define $0_start(row, col) 0\n"
        "#define $0_from(start, row, col, down, across) $0((row) + (down), (col) + (across))\n",
        name);
    return;
  }
  const auto& [load, address, access, unit] = found->second;
  const bool panels = access.layout == Reading::Layout::kPanels;
  const std::string down = definitions_.Size(
      absl::StrCat(name, "_down"), access.row.innermost().stride / unit, SpecializeIf(panels));
  const std::string across =
      panels ? absl::Substitute("QUOTIENT(across, $0) * $1_panel", access.cols, address)
             : absl::StrCat("QUOTIENT(across, ", unit, ")");
  absl::SubstituteAndAppend(
      &accessors_,
      "#define $0_start(row, col) ($1_at(row, col))\n"
      "#define $0_from(start, row, col, down, across) $2(start) + (down) * $3 + $4)\n",
      name, address, load, down, across);
}

}  // namespace litegpu
