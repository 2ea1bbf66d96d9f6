// Short measurements of what a device costs to use, and of the most it can do.
#ifndef LITEGPU_COMMON_TUNING_DEVICE_COSTS_H_
#define LITEGPU_COMMON_TUNING_DEVICE_COSTS_H_

#include "absl/status/statusor.h"
#include "common/tuning/trial.h"

namespace litegpu {

absl::StatusOr<DeviceCosts> MeasureCosts(const Builder& builder);
absl::StatusOr<DevicePeaks> MeasurePeaks(const Builder& builder, const DeviceInfo& device);
// The operations a second of one small matrix product, copies included. The product is sized
// to take a millisecond at the `expected` rate, so a far slower device is still safe.
absl::StatusOr<double> MeasureFlopsPerSecond(const Builder& builder, double expected);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_TUNING_DEVICE_COSTS_H_
