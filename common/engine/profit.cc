#include "common/engine/profit.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/graph/work.h"

namespace litegpu {

namespace {

// A modest CPU, so that a piece stays on the device when it is a close call.
constexpr double kCpuFlopsPerSecond = 2e10;
constexpr double kCpuBytesPerSecond = 1e10;

// The share of the CPU's time that the device saves.
double SavedShare(const DeviceInfo& device) {
  // A device that is no faster still frees the CPU. That is worth a small loss of time.
  constexpr double kLeast = 0.1;
  if (device.software()) return kLeast;
  return std::max(1 - kCpuFlopsPerSecond / device.traits.flops_per_second, kLeast);
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  cpu_seconds += other.cpu_seconds;
  dispatches += other.dispatches;
  round_trips += other.round_trips;
  copied_bytes += other.copied_bytes;
  multiplies |= other.multiplies;
  return *this;
}

Work WorkOf(const Graph& graph) {
  Work work;
  for (const Op& op : graph.ops) {
    if (op.widens) continue;
    const auto written =
        static_cast<double>(ByteCount(op.destination.type, op.destination.view.count()));
    work.cpu_seconds += std::max(Flops(op) / kCpuFlopsPerSecond, 2 * written / kCpuBytesPerSecond);
    // Elementwise work mostly fuses.
    work.dispatches += op.As<Map>() == nullptr ? 1 : 0;
    work.multiplies |= op.As<MatMul>() != nullptr || op.As<Convolution>() != nullptr;
  }
  return work;
}

Verdict Weigh(const Work& work, const DeviceCosts& costs, const DeviceInfo& device) {
  const double saved = work.cpu_seconds * SavedShare(device);
  const double spent = work.round_trips * costs.round_trip_seconds +
                       work.dispatches * costs.dispatch_seconds +
                       work.copied_bytes / costs.copied_bytes_per_second;
  const bool pays = saved > spent;
  return {pays,
          absl::StrFormat("%s for its copies (it would save about %.0f us and cost %.0f us)%s",
                          pays ? "large enough to pay" : "too small to pay", saved * 1e6,
                          spent * 1e6, pays ? "" : "; placement=all takes it")};
}

}  // namespace litegpu
