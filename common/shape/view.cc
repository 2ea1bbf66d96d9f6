#include "common/shape/view.h"

#include <algorithm>
#include <cstdlib>

namespace litegpu {

View::View(int64_t offset, const Dimensions& dimensions) : offset_(offset) {
  for (const Dimension& dimension : dimensions) {
    if (dimension.size == 0) {
      offset_ = 0;
      dimensions_ = {{0, 1}};
      return;
    }
    if (dimension.size == 1) continue;
    if (!dimensions_.empty() && dimensions_.back().stride == dimension.size * dimension.stride) {
      dimensions_.back() = {dimensions_.back().size * dimension.size, dimension.stride};
    } else {
      dimensions_.push_back(dimension);
    }
  }
}

View View::Strided(int64_t offset, const Shape& shape, const Dims& strides) {
  Dimensions dimensions;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    dimensions.push_back({shape[axis], strides[axis]});
  return {offset, dimensions};
}

int64_t View::count() const {
  int64_t product = 1;
  for (const Dimension& dimension : dimensions_) product *= dimension.size;
  return product;
}

bool View::Repeats() const {
  const auto [low, high] = Extent();
  return count() > high - low || std::ranges::any_of(dimensions_, [](const Dimension& dimension) {
           return dimension.stride == 0;
         });
}

int64_t View::Address(int64_t index) const {
  int64_t address = offset_;
  for (auto dimension = dimensions_.rbegin(); dimension != dimensions_.rend(); ++dimension) {
    address += index % dimension->size * dimension->stride;
    index /= dimension->size;
  }
  return address;
}

std::pair<int64_t, int64_t> View::Extent() const {
  int64_t low = offset_;
  int64_t high = offset_ + 1;
  for (const Dimension& dimension : dimensions_) {
    if (dimension.size == 0) return {0, 0};
    (dimension.stride < 0 ? low : high) += (dimension.size - 1) * dimension.stride;
  }
  return {low, high};
}

bool View::MayOverlap(const View& other) const {
  const auto apart = [](const View& a, const View& b) {
    return a.Extent().second <= b.Extent().first || b.Extent().second <= a.Extent().first;
  };
  if (apart(*this, other)) return false;
  if (dimensions_.empty() || dimensions_.front().stride <= 1) return true;
  // Both may be columns of a matrix whose rows are `pitch` apart.
  const int64_t pitch = dimensions_.front().stride;
  const auto columns = [&](const View& view) -> std::optional<View> {
    Dimensions within;
    for (const Dimension& dimension : view.dimensions_) {
      if (dimension.stride % pitch != 0) within.push_back(dimension);
    }
    const View row(view.offset_ % pitch, within);
    return row.Extent().first >= 0 && row.Extent().second <= pitch ? std::optional(row)
                                                                   : std::nullopt;
  };
  const std::optional<View> own = columns(*this);
  const std::optional<View> theirs = columns(other);
  return !own || !theirs || !apart(*own, *theirs);
}

std::optional<View> View::Select(const View& selection) const {
  if (selection.count() == 0 || count() == 0) return Dense(0);
  if (dimensions_.size() <= 1) {
    const int64_t stride = innermost().stride;
    Dimensions scaled = selection.dimensions_;
    for (Dimension& dimension : scaled) dimension.stride *= stride;
    return View(offset_ + selection.offset_ * stride, scaled);
  }

  // Each dimension of the selection must move one of ours, with no carry between
  // ours. `low` and `high` track the values that each of ours takes.
  Shape sizes;
  for (const Dimension& dimension : dimensions_) sizes.push_back(dimension.size);
  const Dims weights = DenseStrides(sizes);
  Dims low;
  for (size_t i = 0; i < sizes.size(); ++i)
    low.push_back(selection.offset_ / weights[i] % sizes[i]);
  Dims high = low;

  Dimensions result;
  for (auto dimension = selection.dimensions_.rbegin(); dimension != selection.dimensions_.rend();
       ++dimension) {
    auto [left, stride] = *dimension;
    if (stride == 0) result.push_back(*dimension);
    while (stride != 0 && left > 1) {
      size_t i = 0;
      while (weights[i] > std::abs(stride)) ++i;
      if (stride % weights[i] != 0) return std::nullopt;
      const int64_t step = stride / weights[i];
      const int64_t taken = std::min(left, (sizes[i] - 1) / std::abs(step) + 1);
      if (taken == 1 || left % taken != 0) return std::nullopt;
      (step < 0 ? low : high)[i] += (taken - 1) * step;
      if (low[i] < 0 || high[i] >= sizes[i]) return std::nullopt;
      result.push_back({taken, step * dimensions_[i].stride});
      left /= taken;
      stride *= taken;
    }
  }
  std::ranges::reverse(result);
  return View(Address(selection.offset_), result);
}

std::optional<View> View::Inverse() const {
  if (offset_ != 0) return std::nullopt;
  struct Place {
    Dimension dimension;
    int64_t weight;
  };
  absl::InlinedVector<Place, 4> places;
  int64_t weight = 1;
  for (auto dimension = dimensions_.rbegin(); dimension != dimensions_.rend(); ++dimension) {
    places.push_back({*dimension, weight});
    weight *= dimension->size;
  }
  std::ranges::sort(places, {}, [](const Place& place) { return place.dimension.stride; });
  Dimensions inverse;
  int64_t covered = 1;
  for (const Place& place : places) {
    if (place.dimension.stride != covered) return std::nullopt;
    covered *= place.dimension.size;
    inverse.insert(inverse.begin(), {place.dimension.size, place.weight});
  }
  return View(0, inverse);
}

std::optional<std::pair<View, View>> View::Split(int64_t cols) const {
  Dimensions row = dimensions_;
  Dimensions col;
  while (cols > 1) {
    if (row.empty() || row.back().size == 0) return std::nullopt;
    Dimension& dimension = row.back();
    const int64_t taken = std::min(cols, dimension.size);
    if (cols % taken != 0 || dimension.size % taken != 0) return std::nullopt;
    col.insert(col.begin(), {taken, dimension.stride});
    dimension = {dimension.size / taken, dimension.stride * taken};
    if (dimension.size == 1) row.pop_back();
    cols /= taken;
  }
  return std::pair(View(offset_, row), View(0, col));
}

std::optional<Dims> View::AxisStrides(const Shape& shape) const {
  Dims strides(shape.size());
  View rest = *this;
  for (int axis = Rank(shape) - 1; axis >= 0; --axis) {
    const auto parts = rest.Split(shape[axis]);
    if (!parts || parts->second.dimensions_.size() > 1) return std::nullopt;
    strides[axis] = parts->second.innermost().stride;
    rest = parts->first;
  }
  return strides;
}

std::string View::ToString() const {
  std::string text = absl::StrCat(offset_);
  for (const Dimension& dimension : dimensions_)
    absl::StrAppend(&text, "+", dimension.size, "x", dimension.stride);
  return text;
}

}  // namespace litegpu
