#ifndef LITEGPU_DELEGATE_OPS_DATA_FORMAT_H_
#define LITEGPU_DELEGATE_OPS_DATA_FORMAT_H_

// TensorFlow's attributes that name the axes of an image.

#include <string>

#include "common/base/status.h"
#include "common/shape/window.h"

namespace litegpu {

// The transposition that brings a tensor of this data_format to channels last.
absl::StatusOr<Dims> ChannelsLastOrder(const std::string& format, int rank);

// The spatial values of a list with one for each axis, which is 1 for the batch and the channels.
absl::StatusOr<Spatial> SpatialList(absl::string_view name, const Dims& list, const Dims& order);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_DATA_FORMAT_H_
