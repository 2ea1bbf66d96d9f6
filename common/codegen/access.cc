#include "common/codegen/access.h"

#include <algorithm>
#include <utility>

#include "common/base/integers.h"
#include "common/codegen/half_range.h"

namespace litegpu {

using Layout = Reading::Layout;

namespace {

Access Repack(const ConstantPtr& constant, const Operand& operand, const Reading& reading,
              DataType type, ConstantBindings& constants) {
  const int64_t panel = reading.panel > 0 ? reading.panel : RoundUp(reading.cols, reading.width);
  const Access given = InPlace(operand, reading.cols);
  const int brick_rows = HasBricks(operand, reading) ? BrickRows(type) : 1;
  // Rows that repeat, as a block's scales do, are stored once.
  View::Dimensions distinct;
  View::Dimensions rows = given.row.dimensions();
  int64_t pitch = panel;
  for (auto dimension = rows.rbegin(); dimension != rows.rend(); ++dimension) {
    if (dimension->stride == 0) continue;
    distinct.insert(distinct.begin(), *dimension);
    dimension->stride = std::exchange(pitch, pitch * dimension->size);
  }
  View col = View::Dense(panel);
  if (brick_rows > 1) {
    rows = {{given.row.count() / brick_rows, panel * brick_rows}, {brick_rows, kBrickCols}};
    col = View(0, {{panel / kBrickCols, int64_t{kBrickCols} * brick_rows}, {kBrickCols, 1}});
  }
  const auto [binding, start] = constants.Add({.source = constant,
                                               .source_type = operand.type,
                                               .rows = View(operand.view.offset(), distinct),
                                               .cols = given.col,
                                               .type = type,
                                               .panel = panel,
                                               .brick_rows = brick_rows});
  return {.type = type,
          .row = View(start, rows),
          .col = col,
          .cols = panel,
          .layout = reading.layout,
          .panel_pitch = pitch,
          .brick_rows = brick_rows,
          .any_col = reading.width == 1,
          .constants = binding};
}

Access CopySpan(const ConstantPtr& constant, const Operand& operand,
                std::pair<int64_t, int64_t> span, int64_t cols, DataType type,
                ConstantBindings& constants) {
  // The panels of one row follow each other with no gap, so any width will do.
  constexpr int64_t kPanel = 32;
  const auto [low, high] = span;
  const auto [binding, start] = constants.Add({.source = constant,
                                               .source_type = operand.type,
                                               .rows = View(low, {}),
                                               .cols = View::Dense(high - low),
                                               .type = type,
                                               .panel = kPanel});
  Access access = InPlace(
      {operand.value, type, View(operand.view.offset() - low + start, operand.view.dimensions())},
      cols);
  access.constants = binding;
  return access;
}

}  // namespace

bool Access::Contiguous(int width) const {
  const View::Dimension run = col.innermost();
  return width == 1 ||
         (separable && run.stride == 1 && (col.dimensions().size() <= 1 || run.size % width == 0));
}

bool Access::Aligned(int width) const {
  const auto whole = [&](const View::Dimension& dimension) {
    return dimension.stride % width == 0;
  };
  const View::Dimensions& dimensions = col.dimensions();
  return Contiguous(width) && row.offset() % width == 0 &&
         std::ranges::all_of(row.dimensions(), whole) &&
         std::all_of(dimensions.begin(), dimensions.end() - (dimensions.empty() ? 0 : 1), whole);
}

bool Access::Uniform(int width) const {
  const View::Dimension run = col.innermost();
  return separable && (col.dimensions().empty() ||
                       (run.stride == 0 && (run.size % width == 0 || run.size == cols)));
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

bool HasBricks(const Operand& operand, const Reading& reading) {
  if (!reading.bricks || reading.width > kBrickCols || reading.panel % kBrickCols != 0 ||
      BitsOf(operand.type) > 8 || !IsRepacked(operand, reading))
    return false;
  const View rows = InPlace(operand, reading.cols).row;
  return !rows.Repeats() && rows.innermost().size % BrickRows(operand.type) == 0;
}

DataType StoredType(const Constant& constant, const Operand& operand, const Reading& reading,
                    const Target& target) {
  if (!IsFloat(operand.type)) return operand.type;
  const bool weights = IsRepacked(operand, reading);
  if (operand.type != DataType::kFloat16) {
    return weights && target.half_storage && !reading.exact &&
                   FitsHalf(constant, operand, reading.cols)
               ? DataType::kFloat16
               : DataType::kFloat32;
  }
  // Widening saves a conversion at each read. That is not worth the memory of a table, which is
  // read in part, of a block's scales, or of weights that no cache holds.
  constexpr int64_t kLargestWidenedTable = 1 << 18;
  constexpr int64_t kLargestWidenedWeights = 1 << 24;
  const int64_t most =
      weights ? std::min(kLargestWidenedWeights, target.device.limits.binding_bytes / 2)
              : kLargestWidenedTable;
  const bool keep = (weights && (target.half_storage || operand.view.Repeats())) ||
                    Traffic(operand, DataType::kFloat32) > static_cast<double>(most);
  return keep ? DataType::kFloat16 : DataType::kFloat32;
}

Access Pack(const ConstantPtr& constant, const Operand& operand, std::pair<int64_t, int64_t> span,
            const Reading& reading, DataType type, ConstantBindings& constants) {
  return IsRepacked(operand, reading)
             ? Repack(constant, operand, reading, type, constants)
             : CopySpan(constant, operand, span, reading.cols, type, constants);
}

Access BricksAsWords(Access bricks) {
  const int in_word = std::exchange(bricks.brick_rows, 1);
  bricks.type = DataType::kInt32;
  bricks.row = View(bricks.row.offset() / in_word, {{bricks.row.count() / in_word, bricks.cols}});
  bricks.col = View::Dense(bricks.cols);
  bricks.panel_pitch /= in_word;
  return bricks;
}

double Traffic(const Operand& operand, DataType type) {
  const auto [low, high] = operand.view.Extent();
  return static_cast<double>(ByteCount(type, std::min(high - low, operand.view.count())));
}

}  // namespace litegpu
