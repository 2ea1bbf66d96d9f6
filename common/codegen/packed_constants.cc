#include "common/codegen/packed_constants.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace litegpu {

namespace {

// Spares the usual view its divisions.
int64_t AddressIn(const View& view, int64_t index) {
  return view.dimensions().size() > 1 ? view.Address(index)
                                      : view.offset() + index * view.innermost().stride;
}

// A line is `brick_rows` rows of one panel. This is an element's place in it, and its address
// beside that of the line's first row.
struct LineElement {
  int64_t to;
  int64_t from;
};

void ListLineElements(const StoredMatrix& matrix, int64_t first_col,
                      std::vector<LineElement>& elements) {
  const int64_t count = std::min(matrix.panel, matrix.cols.count() - first_col);
  const int64_t down = matrix.rows.innermost().stride;
  elements.clear();
  for (int64_t col = 0; col < count; ++col) {
    const int64_t to = col / kBrickCols * kBrickCols * matrix.brick_rows + col % kBrickCols;
    const int64_t from = AddressIn(matrix.cols, first_col + col);
    for (int64_t row = 0; row < matrix.brick_rows; ++row)
      elements.push_back({to + row * kBrickCols, from + row * down});
  }
}

// Calls copy(to, from) for the `count` stored elements from `first` on; `to` counts from there.
template <typename Copy>
void WalkStored(const StoredMatrix& matrix, int64_t first, int64_t count, const Copy copy) {
  const int64_t line_length = matrix.panel * matrix.brick_rows;
  const int64_t panel_lines = matrix.rows.count() / matrix.brick_rows;
  const int64_t end = std::min(panel_lines * CeilDiv(matrix.cols.count(), matrix.panel),
                               CeilDiv(first + count, line_length));
  std::vector<LineElement> elements;
  for (int64_t line = std::max<int64_t>(first, 0) / line_length; line < end; ++line) {
    const int64_t row = line % panel_lines * matrix.brick_rows;
    if (row == 0 || elements.empty())
      ListLineElements(matrix, line / panel_lines * matrix.panel, elements);
    const int64_t line_to = line * line_length - first;
    const int64_t line_from = AddressIn(matrix.rows, row);
    for (const LineElement& element : elements) {
      const int64_t to = line_to + element.to;
      if (to >= 0 && to < count) copy(to, line_from + element.from);
    }
  }
}

void PackMatrix(const StoredMatrix& matrix, int64_t offset, std::span<std::byte> part) {
  const std::byte* source = matrix.source->data();
  std::byte* packed = part.data();
  const int bits = BitsOf(matrix.type);
  const auto walk = [&](const auto& copy) {
    WalkStored(matrix, offset * 8 / bits, std::ssize(part) * 8 / bits, copy);
  };
  // The usual weight types have loops of their own, for a quick start.
  const bool same = matrix.type == matrix.source_type;
  if (same && bits == 32) {
    walk([=](int64_t to, int64_t from) { std::memcpy(packed + to * 4, source + from * 4, 4); });
  } else if (same && bits == 16) {
    walk([=](int64_t to, int64_t from) { std::memcpy(packed + to * 2, source + from * 2, 2); });
  } else if (same && bits == 8) {
    walk([=](int64_t to, int64_t from) { packed[to] = source[from]; });
  } else if (same && bits == 4) {
    walk([=](int64_t to, int64_t from) {
      packed[to >> 1] |= (source[from >> 1] >> (from & 1) * 4 & std::byte{15}) << (to & 1) * 4;
    });
  } else if (same && bits == 2) {
    walk([=](int64_t to, int64_t from) {
      packed[to >> 2] |= (source[from >> 2] >> (from & 3) * 2 & std::byte{3}) << (to & 3) * 2;
    });
  } else {
    walk([&](int64_t to, int64_t from) {
      StoreElement(matrix.type, packed, to, LoadElement(matrix.source_type, source, from));
    });
  }
}

}  // namespace

int64_t PackedConstants::Add(StoredMatrix matrix) {
  const int64_t offset = std::exchange(bytes_, bytes_ + RoundUp(matrix.bytes(), kPieceAlignment));
  pieces_.push_back({std::move(matrix), offset});
  return offset * 8 / BitsOf(pieces_.back().matrix.type);
}

std::optional<int64_t> PackedConstants::Find(const StoredMatrix& matrix) const {
  const auto same = std::ranges::find(pieces_, matrix, &Piece::matrix);
  if (same == pieces_.end()) return std::nullopt;
  return same->offset * 8 / BitsOf(matrix.type);
}

Digest PackedConstants::Key() const {
  std::string description;
  for (const auto& [matrix, offset] : pieces_) {
    absl::StrAppend(&description, ToHex(matrix.source->digest()), Name(matrix.source_type), " ",
                    matrix.rows.ToString(), " ", matrix.cols.ToString(), " ", matrix.panel, " ",
                    matrix.brick_rows, Name(matrix.type), ";");
  }
  return DigestOf(description);
}

bool PackedConstants::HaveChanged() const {
  return std::ranges::any_of(pieces_,
                             [](const Piece& one) { return one.matrix.source->HasChanged(); });
}

void PackedConstants::Pack(int64_t offset, std::span<std::byte> part) const {
  for (const auto& [matrix, start] : pieces_) {
    const int64_t left = start + matrix.bytes() - offset;
    if (left <= 0 || start >= offset + std::ssize(part)) continue;
    PackMatrix(matrix, offset - start, part);
    matrix.source->ReleasePages();
    if (left <= std::ssize(part)) matrix.source->DropComputedBytes();
  }
}

}  // namespace litegpu
