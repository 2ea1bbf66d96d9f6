#include "common/codegen/address_text.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/base/integers.h"

namespace litegpu {

namespace {

struct DigitBaking {
  Bake sizes = Bake::kAsChosen;
  Bake strides = Bake::kAsChosen;
};

// " + digit * stride" for each digit of `index`.
std::string DigitsText(const std::string& name, const View::Digits& digits, absl::string_view index,
                       const DigitBaking& bake, Definitions& definitions) {
  std::string text;
  std::string rest = absl::StrCat("(", index, ")");
  // Leading digits that do not move the address need no arithmetic.
  const auto first =
      std::ranges::find_if(digits, [](const View::Digit& digit) { return digit.stride != 0; }) -
      digits.begin();
  for (auto i = std::ssize(digits) - 1; i >= first; --i) {
    const auto [size, stride] = digits[i];
    std::string digit = rest;
    if (i > 0) {
      const std::string radix = definitions.Size(absl::StrCat(name, "_size", i), size, bake.sizes);
      digit = absl::StrCat("REMAINDER(", rest, ", ", radix, ")");
      rest = absl::StrCat("QUOTIENT(", rest, ", ", radix, ")");
    }
    if (stride == 0) continue;
    absl::StrAppend(&text, " + ", digit, " * ",
                    definitions.Size(absl::StrCat(name, "_stride", i), stride,
                                     stride == 1 ? Bake::kAlways : bake.strides));
  }
  return text;
}

View::Digits StridesIn(int unit, View::Digits digits) {
  for (View::Digit& digit : digits) digit.stride /= unit;
  return digits;
}

// The digits of a column that is itself counted in units.
View::Digits ColumnIn(int unit, const View::Digits& digits) {
  if (unit == 1 || digits.empty()) return digits;
  View::Digits scaled = StridesIn(unit, digits);
  scaled.back() = {CeilDiv(digits.back().size, unit), 1};
  return scaled;
}

}  // namespace

// The address is in two parts, the one that loops change least first.
std::string AddressMacro(const std::string& name, const Access& access, int unit, bool any_rows,
                         Definitions& definitions) {
  const int64_t offset = access.row.offset() / unit;
  const std::string col = unit == 1 ? "(col)" : absl::StrCat("QUOTIENT(col, ", unit, ")");
  const View::Digits rows = StridesIn(unit, access.row.digits());
  std::string first = definitions.Size(name + "_offset", offset, BakeIf(offset == 0));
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
    second += DigitsText(name + "_row", rows, "row",
                         {.sizes = Bake::kAlways, .strides = BakeIf(panels)}, definitions);
  } else if (access.separable) {
    const std::string row = DigitsText(name + "_row", rows, "row", {}, definitions);
    first +=
        row.empty() && any_rows ? " + (row) * " + definitions.Size(name + "_row_stride0", 0) : row;
    second += DigitsText(name + "_col", ColumnIn(unit, access.col.digits()), col, {}, definitions);
  } else {
    const std::string pitch = definitions.Size(name + "_pitch", access.cols);
    second += DigitsText(name, rows, absl::StrCat("(row) * ", pitch, " + (col)"), {}, definitions);
  }
  return absl::StrCat("#define ", name, "_at(row, col) (", first, ") + (", second, ")\n");
}

}  // namespace litegpu
