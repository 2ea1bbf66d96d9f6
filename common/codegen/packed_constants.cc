#include "common/codegen/packed_constants.h"

#include <fp16.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "common/base/integers.h"
#include "common/codegen/matrix_walk.h"

namespace litegpu {

int64_t PackedConstants::Add(ConstantPtr source, const Operand& operand, int64_t cols,
                             int64_t panel, DataType type) {
  const auto same = std::ranges::find_if(pieces_, [&](const Piece& piece) {
    return piece.operand == operand && piece.cols == cols && piece.panel == panel &&
           piece.type == type;
  });
  if (same != pieces_.end()) return same->offset * 8 / BitsOf(type);
  const int64_t offset = bytes_;
  pieces_.push_back({std::move(source), operand, cols, panel, type, offset});
  bytes_ +=
      RoundUp(ByteCount(type, operand.view.count() / cols * RoundUp(cols, panel)), kPieceAlignment);
  return offset * 8 / BitsOf(type);
}

Digest PackedConstants::Key() const {
  std::string description;
  for (const Piece& piece : pieces_) {
    absl::StrAppend(&description, ToHex(piece.source->digest()), Name(piece.operand.type), " ",
                    piece.operand.view.ToString(), " ", piece.cols, " ", piece.panel,
                    Name(piece.type), ";");
  }
  return DigestOf(description);
}

void PackedConstants::Pack(std::byte* destination) const {
  for (const Piece& piece : pieces_) {
    const std::byte* source = piece.source->data();
    std::byte* packed = destination + piece.offset;
    const DataType type = piece.operand.type;
    const auto pack = [&](const auto& copy) {
      const int64_t panel = piece.panel;
      const int64_t rows = piece.operand.view.count() / piece.cols;
      int64_t panel_start = -panel;  // The first column of the panel at hand.
      int64_t shift = 0;
      WalkMatrix(piece.operand.view, piece.cols, panel,
                 [&](int64_t row, int64_t col, int64_t from) {
                   if (col >= panel_start + panel) {
                     panel_start += panel;
                     shift = panel_start * (rows - 1);
                   }
                   copy(shift + row * panel + col, from);
                 });
    };
    // The usual weight types have loops of their own, for a quick start.
    if (type == piece.type && BitsOf(type) == 32) {
      pack([&](int64_t to, int64_t from) { std::memcpy(packed + to * 4, source + from * 4, 4); });
    } else if (type == piece.type && BitsOf(type) == 16) {
      pack([&](int64_t to, int64_t from) { std::memcpy(packed + to * 2, source + from * 2, 2); });
    } else if (type == piece.type && BitsOf(type) == 8) {
      pack([&](int64_t to, int64_t from) { packed[to] = source[from]; });
    } else {
      pack([&](int64_t to, int64_t from) {
        StoreElement(piece.type, packed, to, LoadElement(type, source, from));
      });
    }
  }
}

}  // namespace litegpu
