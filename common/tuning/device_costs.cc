#include "common/tuning/device_costs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/linear.h"
#include "common/builder/ops/movement.h"

namespace litegpu {
namespace {

constexpr int kSamples = 9;

// `length` dispatches, each of which reads the one before.
absl::StatusOr<Graph> Chain(int64_t elements, int length) {
  GraphBuilder builder;
  Tensor x = builder.Input(DataType::kFloat32, {elements});
  for (int i = 0; i < length; ++i) x = -x;
  builder.Output(x);
  return std::move(builder).Finish();
}

// Of [rows, side] by [side, side].
absl::StatusOr<Graph> SquareProduct(int64_t rows, int64_t side) {
  GraphBuilder builder;
  const Tensor weights = builder.Floats(std::vector<double>(side * side, 1));
  builder.Output(MatrixProduct(builder.Input(DataType::kFloat32, {rows, side}),
                               Reshape(weights, {side, side})));
  return std::move(builder).Finish();
}

absl::StatusOr<double> Seconds(const Builder& builder, absl::StatusOr<Graph> graph,
                               bool on_device) {
  RETURN_IF_ERROR(graph.status());
  Trial trial(*std::move(graph), builder);
  ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable, trial.Build(nullptr));
  std::vector<double> samples(kSamples);
  for (double& sample : samples) {
    ASSIGN_OR_RETURN(sample,
                     on_device ? DeviceSeconds(*executable, 0) : trial.WallSeconds(*executable));
  }
  return on_device ? std::ranges::min(samples) : Median(samples);
}

}  // namespace

absl::StatusOr<DeviceCosts> MeasureCosts(const Builder& builder) {
  constexpr int64_t kFew = 256;
  constexpr int64_t kMany = 1 << 18;
  constexpr int kLength = 33;
  constexpr double kLeast = 1e-7;
  ASSIGN_OR_RETURN(const double one, Seconds(builder, Chain(kFew, 1), false));
  ASSIGN_OR_RETURN(const double chain, Seconds(builder, Chain(kFew, kLength), false));
  ASSIGN_OR_RETURN(const double large, Seconds(builder, Chain(kMany, 1), false));
  return DeviceCosts{one, std::max((chain - one) / (kLength - 1), kLeast),
                     2 * sizeof(float) * kMany / std::max(large - one, kLeast)};
}

absl::StatusOr<DevicePeaks> MeasurePeaks(const Builder& builder, const DeviceInfo& device) {
  const bool large = device.kind == DeviceInfo::Kind::kDiscrete;
  const int64_t side = large ? 2048 : 384;
  const int64_t elements = large ? 1 << 24 : 1 << 23;
  ASSIGN_OR_RETURN(const double multiplying, Seconds(builder, SquareProduct(2 * side, side), true));
  ASSIGN_OR_RETURN(const double copying, Seconds(builder, Chain(elements, 1), true));
  return DevicePeaks{4 * std::pow(side, 3) / multiplying,
                     2 * sizeof(float) * static_cast<double>(elements) / copying};
}

absl::StatusOr<double> MeasureFlopsPerSecond(const Builder& builder, double expected) {
  constexpr double kSeconds = 1e-3;
  constexpr int64_t kSide = 512;
  constexpr double kRowFlops = 2 * kSide * kSide;
  const auto rows = static_cast<int64_t>(std::bit_floor(
      static_cast<uint64_t>(std::clamp(expected * kSeconds / kRowFlops, 32., 2048.))));
  ASSIGN_OR_RETURN(const double seconds, Seconds(builder, SquareProduct(rows, kSide), false));
  return static_cast<double>(rows) * kRowFlops / seconds;
}

}  // namespace litegpu
