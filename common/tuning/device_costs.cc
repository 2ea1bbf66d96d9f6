#include "common/tuning/device_costs.h"

#include <algorithm>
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
  GraphBuilder product;
  const Tensor weights = product.Floats(std::vector<double>(side * side, 1));
  product.Output(MatrixProduct(product.Input(DataType::kFloat32, {2 * side, side}),
                               Reshape(weights, {side, side})));
  ASSIGN_OR_RETURN(const double multiplying, Seconds(builder, std::move(product).Finish(), true));
  ASSIGN_OR_RETURN(const double copying, Seconds(builder, Chain(elements, 1), true));
  return DevicePeaks{4 * std::pow(side, 3) / multiplying,
                     2 * sizeof(float) * static_cast<double>(elements) / copying};
}

}  // namespace litegpu
