#include "common/codegen/access.h"

#include <algorithm>
#include <utility>

#include "common/base/integers.h"
#include "common/codegen/half_range.h"

namespace litegpu {

using Layout = Reading::Layout;

namespace {

Access Repack(const ConstantPtr& constant, const Operand& operand, const Reading& reading,
              DataType type, PackedConstants& constants) {
  const int64_t panel =
      reading.layout == Layout::kPanels ? reading.panel : RoundUp(reading.cols, reading.width);
  const Access given = InPlace(operand, reading.cols);
  // Rows that repeat, as a block's scales do, are stored once.
  View::Digits distinct = given.col.digits();
  View::Digits rows = given.row.digits();
  int64_t pitch = panel;
  for (auto digit = rows.rbegin(); digit != rows.rend(); ++digit) {
    if (digit->stride == 0) continue;
    distinct.insert(distinct.begin(), *digit);
    digit->stride = std::exchange(pitch, pitch * digit->size);
  }
  const Operand stored = {operand.value, operand.type, View(operand.view.offset(), distinct)};
  return {.type = type,
          .row = View(constants.Add(constant, stored, reading.cols, panel, type), rows),
          .col = View::Dense(panel),
          .cols = panel,
          .layout = reading.layout,
          .panel_pitch = pitch};
}

Access CopySpan(const ConstantPtr& constant, const Operand& operand, int64_t cols, DataType type,
                PackedConstants& constants) {
  const auto [low, high] = operand.view.Extent();
  const Operand span = {operand.value, operand.type, View(low, {{high - low, 1}})};
  const int64_t start = constants.Add(constant, span, high - low, high - low, type);
  return InPlace(
      {operand.value, type, View(operand.view.offset() - low + start, operand.view.digits())},
      cols);
}

}  // namespace

bool Access::Contiguous(int width) const {
  const View::Digit run = col.innermost();
  return width == 1 ||
         (separable && run.stride == 1 && (col.digits().size() <= 1 || run.size % width == 0));
}

bool Access::Aligned(int width) const {
  const auto whole = [&](const View::Digit& digit) { return digit.stride % width == 0; };
  const View::Digits& digits = col.digits();
  return Contiguous(width) && row.offset() % width == 0 &&
         std::ranges::all_of(row.digits(), whole) &&
         std::all_of(digits.begin(), digits.end() - (digits.empty() ? 0 : 1), whole);
}

bool Access::Uniform(int width) const {
  const View::Digit run = col.innermost();
  return separable &&
         (col.digits().empty() || (run.stride == 0 && (run.size % width == 0 || run.size == cols)));
}

Access InPlace(const Operand& operand, int64_t cols) {
  const auto parts = operand.view.Split(cols);
  if (!parts) return {.type = operand.type, .separable = false, .row = operand.view, .cols = cols};
  return {.type = operand.type, .row = parts->first, .col = parts->second, .cols = cols};
}

bool IsRepacked(const Operand& operand, const Reading& reading) {
  if (reading.layout == Layout::kAsGiven) return false;
  const auto parts = operand.view.Split(reading.cols);
  return parts && !parts->second.Repeats();
}

DataType StoredType(const Constant& constant, const Operand& operand, const Reading& reading,
                    const Target& target) {
  if (!IsFloat(operand.type)) return operand.type;
  const bool weights = IsRepacked(operand, reading);
  if (operand.type != DataType::kFloat16) {
    return weights && target.half_storage && FitsHalf(constant, operand, reading.cols)
               ? DataType::kFloat16
               : DataType::kFloat32;
  }
  // Widening saves a conversion at each read. That is not worth the memory of a table, which
  // is read in part, nor can it go past the size of a binding.
  constexpr double kLargestWidenedTable = 1 << 18;
  const double most =
      weights ? static_cast<double>(target.device.limits.binding_bytes) / 2 : kLargestWidenedTable;
  const bool keep = reading.keep_half || (weights && target.half_storage) ||
                    Traffic(operand, DataType::kFloat32) > most;
  return keep ? DataType::kFloat16 : DataType::kFloat32;
}

Access Pack(const ConstantPtr& constant, const Operand& operand, const Reading& reading,
            DataType type, PackedConstants& constants) {
  return IsRepacked(operand, reading) ? Repack(constant, operand, reading, type, constants)
                                      : CopySpan(constant, operand, reading.cols, type, constants);
}

double Traffic(const Operand& operand, DataType type) {
  const auto [low, high] = operand.view.Extent();
  return static_cast<double>(ByteCount(type, std::min(high - low, operand.view.count())));
}

}  // namespace litegpu
