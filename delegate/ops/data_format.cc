#include "delegate/ops/data_format.h"

#include <algorithm>

namespace litegpu {

absl::StatusOr<Dims> ChannelsLastOrder(const std::string& format, int rank) {
  if (format != "NHWC" && format != "NCHW" && format != "NDHWC" && format != "NCDHW") {
    return Unsupported("the data_format is not NHWC, NCHW, NDHWC or NCDHW");
  }
  if (std::ssize(format) != rank)
    return Invalid("the data_format ", format, " does not fit rank ", rank);
  Dims order = Iota(rank);
  if (format[1] == 'C') std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

absl::StatusOr<Spatial> SpatialList(absl::string_view name, const Dims& list, const Dims& order) {
  if (list.size() != order.size() || list[order.front()] != 1 || list[order.back()] != 1) {
    return Unsupported(name, " is ", ToString(list), "; ", order.size(),
                       " values with 1 for the batch and the channels are supported");
  }
  Dims spatial;
  for (size_t i = 1; i + 1 < order.size(); ++i) spatial.push_back(list[order[i]]);
  return ToSpatial(spatial);
}

}  // namespace litegpu
