#ifndef LITEGPU_COMMON_SHAPE_VIEW_H_
#define LITEGPU_COMMON_SHAPE_VIEW_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "common/shape/shape.h"

namespace litegpu {

// Maps the row-major index of a tensor's element to its address in a buffer.
//
// The index is read as a mixed-radix number, with a digit for each dimension. The
// dimensions need not match the tensor's axes, so a reshape keeps its view. Slices,
// transposes, reversals and broadcasts are all views.
class View {
 public:
  struct Dimension {
    int64_t size;
    int64_t stride;
    bool operator==(const Dimension&) const = default;
  };
  using Dimensions = absl::InlinedVector<Dimension, 4>;  // Most significant first.

  View() = default;
  // Drops dimensions of size 1 and merges neighbours that run on.
  View(int64_t offset, const Dimensions& dimensions);

  static View Dense(int64_t count) { return View(0, {{count, 1}}); }
  static View Strided(int64_t offset, const Shape& shape, const Dims& strides);

  int64_t offset() const { return offset_; }
  const Dimensions& dimensions() const { return dimensions_; }
  int64_t count() const;
  // The least significant dimension.
  Dimension innermost() const { return dimensions_.empty() ? Dimension{1, 1} : dimensions_.back(); }
  bool IsDense() const { return *this == Dense(count()); }
  bool Repeats() const;

  int64_t Address(int64_t index) const;
  // The lowest address, and one past the highest.
  std::pair<int64_t, int64_t> Extent() const;

  // False only if the two have no address in common.
  bool MayOverlap(const View& other) const;

  // The view of the elements that `selection` picks from this view's, if one
  // view can express it.
  std::optional<View> Select(const View& selection) const;

  // For a view that permutes [0, count), the map from address back to index.
  std::optional<View> Inverse() const;

  // Views of the row and of the column whose addresses add up to this view's,
  // for rows of `cols` elements. The offset goes with the row.
  std::optional<std::pair<View, View>> Split(int64_t cols) const;

  // One stride per axis of `shape`, if that is enough to express the view.
  std::optional<Dims> AxisStrides(const Shape& shape) const;

  std::string ToString() const;
  bool operator==(const View&) const = default;

 private:
  int64_t offset_ = 0;
  Dimensions dimensions_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_SHAPE_VIEW_H_
