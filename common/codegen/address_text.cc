#include "common/codegen/address_text.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/base/integers.h"

namespace litegpu {

namespace {

struct DimensionSpecialization {
  Specialize sizes = Specialize::kAsChosen;
  Specialize strides = Specialize::kAsChosen;
  Specialize unit_strides = Specialize::kAlways;
};

// " + dimension * stride" for each dimension of `index`.
std::string DimensionsText(const std::string& name, const View::Dimensions& dimensions,
                           absl::string_view index, const DimensionSpecialization& specialize,
                           Definitions& definitions) {
  std::string text;
  std::string rest = absl::StrCat("(", index, ")");
  // Leading dimensions that do not move the address need no arithmetic.
  const auto first =
      std::ranges::find_if(dimensions,
                           [](const View::Dimension& dimension) { return dimension.stride != 0; }) -
      dimensions.begin();
  for (auto i = std::ssize(dimensions) - 1; i >= first; --i) {
    const auto [size, stride] = dimensions[i];
    std::string dimension = rest;
    if (i > 0) {
      const std::string radix = absl::StrCat(name, "_size", i);
      definitions.Divisor(radix, size,
                          specialize.sizes == Specialize::kAlways
                              ? Specialize::kAlways
                              : definitions.UnlessItMustVary(radix, size));
      const std::string quotient = absl::StrCat("over_", radix, "(", rest, ")");
      dimension = absl::StrCat("((", rest, ") - ", quotient, " * ", radix, ")");
      rest = quotient;
    }
    if (stride == 0) continue;
    absl::StrAppend(&text, " + ", dimension, " * ",
                    definitions.Size(absl::StrCat(name, "_stride", i), stride,
                                     stride == 1 ? specialize.unit_strides : specialize.strides));
  }
  return text;
}

View::Dimensions StridesIn(int unit, View::Dimensions dimensions) {
  for (View::Dimension& dimension : dimensions) dimension.stride /= unit;
  return dimensions;
}

// The dimensions of a column that is itself counted in units.
View::Dimensions ColumnIn(int unit, const View::Dimensions& dimensions) {
  if (unit == 1 || dimensions.empty()) return dimensions;
  View::Dimensions scaled = StridesIn(unit, dimensions);
  scaled.back() = {CeilDiv(dimensions.back().size, unit), 1};
  return scaled;
}

}  // namespace

// The address is in two parts, the one that loops change least first.
std::string AddressMacro(const std::string& name, const Access& access, int unit, bool any_rows,
                         Definitions& definitions) {
  const int64_t offset = access.row.offset() / unit;
  const std::string col = unit == 1 ? "(col)" : absl::StrCat("QUOTIENT(col, ", unit, ")");
  const View::Dimensions rows = StridesIn(unit, access.row.dimensions());
  const bool at_start = definitions.Holds(name + " at start", offset == 0);
  const Specialize if_at_start =
      definitions.for_any_size() ? Specialize::kAlways : Specialize::kUnlessShared;
  std::string first =
      definitions.Size(name + "_offset", offset, at_start ? if_at_start : Specialize::kAsChosen);
  std::string second = "0";
  if (access.layout != Reading::Layout::kAsGiven) {
    // A constant's sizes never change, and one panel or many make the same program.
    const bool panels = access.layout == Reading::Layout::kPanels;
    std::string across =
        panels ? absl::Substitute("REMAINDER($0, $1)", col, access.cols / unit) : col;
    if (access.brick_rows > 1) {
      absl::StrAppend(&across, " * ", access.brick_rows);
      if (access.any_col) {
        absl::SubstituteAndAppend(&across, " - REMAINDER(col, $0) * $1", kBrickCols,
                                  access.brick_rows - 1);
      }
    }
    first += " + " + across;
    if (panels) {
      absl::SubstituteAndAppend(&first, " + QUOTIENT($0, $1) * $2", col, access.cols / unit,
                                definitions.Size(name + "_panel", access.panel_pitch / unit));
    }
    second += DimensionsText(name + "_row", rows, "row",
                             {.sizes = Specialize::kAlways, .strides = SpecializeIf(panels)},
                             definitions);
  } else if (access.separable) {
    const std::string row = DimensionsText(
        name + "_row", rows, "row", {.unit_strides = Specialize::kUnlessShared}, definitions);
    first +=
        row.empty() && any_rows ? " + (row) * " + definitions.Size(name + "_row_stride0", 0) : row;
    second += DimensionsText(name + "_col", ColumnIn(unit, access.col.dimensions()), col, {},
                             definitions);
  } else {
    const std::string pitch = definitions.Size(name + "_pitch", access.cols);
    second +=
        DimensionsText(name, rows, absl::StrCat("(row) * ", pitch, " + (col)"), {}, definitions);
  }
  return absl::StrCat("#define ", name, "_at(row, col) (", first, ") + (", second, ")\n");
}

}  // namespace litegpu
