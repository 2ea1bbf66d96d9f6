#ifndef LITEGPU_COMMON_CODEGEN_PACKED_CONSTANTS_H_
#define LITEGPU_COMMON_CODEGEN_PACKED_CONSTANTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/base/digest.h"
#include "common/base/integers.h"
#include "common/graph/constant.h"
#include "common/shape/view.h"

namespace litegpu {

// The columns of a brick.
inline constexpr int kBrickCols = 4;

// A constant matrix as the device stores it: cut into panels of `panel` columns that follow each
// other, the last padded with zeros. In a panel, `brick_rows` rows at a time stand side by side in
// bricks, each of which holds kBrickCols columns row after row.
struct StoredMatrix {
  int64_t bytes() const { return ByteCount(type, rows.count() * RoundUp(cols.count(), panel)); }
  bool operator==(const StoredMatrix&) const = default;

  ConstantPtr source;
  DataType source_type;
  // An element's address in `source` is the sum of these two.
  View rows;
  View cols;
  DataType type;
  int64_t panel;
  // Must divide the innermost dimension of `rows`.
  int brick_rows = 1;
};

// The constants behind one binding. Packing waits until it is known that the device does not hold
// them already.
class PackedConstants {
 public:
  // These give the index of the matrix's first element, as its stored type.
  int64_t Add(StoredMatrix matrix);
  std::optional<int64_t> Find(const StoredMatrix& matrix) const;

  // With room behind the last piece for a vector that reaches past it.
  int64_t bytes() const { return bytes_ > 0 ? bytes_ + kPieceAlignment : 0; }
  // Equal for equal contents.
  Digest Key() const;
  // See Constant::HasChanged.
  bool HaveChanged() const;
  // Writes the bytes from `offset` on to `part`, which holds zeros. It may reach past either end,
  // and must not divide an element.
  void Pack(int64_t offset, std::span<std::byte> part) const;

 private:
  static constexpr int64_t kPieceAlignment = 128;

  struct Piece {
    StoredMatrix matrix;
    int64_t offset;
  };

  std::vector<Piece> pieces_;
  int64_t bytes_ = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_PACKED_CONSTANTS_H_
