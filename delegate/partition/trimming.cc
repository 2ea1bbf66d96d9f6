#include "delegate/partition/trimming.h"

#include <algorithm>
#include <cstring>

#include "common/shape/view.h"

namespace litegpu {

Shape Trim(const Stage::Port& port, std::span<const int32_t>& sizes, std::byte* data) {
  Shape shape = port.shape;
  int last_cut = 0;
  for (int axis = 0; axis < Rank(shape); ++axis) {
    shape[axis] = std::clamp<int64_t>(sizes[axis], 0, port.shape[axis]);
    if (shape[axis] < port.shape[axis]) last_cut = axis;
  }
  sizes = sizes.subspan(shape.size());
  if (ElementCount(shape) == 0) return shape;
  const View runs = View::Strided(0, Subshape(shape, 0, last_cut),
                                  Subshape(DenseStrides(port.shape), 0, last_cut));
  const int64_t bytes = ByteCount(port.type, ElementCount(shape) / runs.count());
  for (int64_t run = 1; run < runs.count(); ++run)
    std::memmove(data + run * bytes, data + ByteCount(port.type, runs.Address(run)), bytes);
  return shape;
}

}  // namespace litegpu
