#include "common/engine/cost_model.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_format.h"
#include "common/graph/work.h"
#include "common/passes/passes.h"

namespace litegpu {

namespace {

// A modest CPU, so that a partition stays on the device when it is a close call.
constexpr double kCpuFlopsPerSecond = 2e10;
constexpr double kCpuBytesPerSecond = 1e10;

// The share of the CPU's time that the device saves.
double SavedShare(const DeviceInfo& device) {
  // A device that is no faster still frees the CPU. That is worth a small loss of time.
  constexpr double kLeast = 0.1;
  if (device.software()) return kLeast;
  return std::max(1 - kCpuFlopsPerSecond / device.traits.flops_per_second, kLeast);
}

Work WorkOfOp(const Op& op, double runs) {
  if (op.widens) return {};
  const auto written =
      static_cast<double>(ByteCount(op.destination.type, op.destination.view.count()));
  return {.cpu_seconds =
              runs * std::max(Flops(op) / kCpuFlopsPerSecond, 2 * written / kCpuBytesPerSecond),
          .ops = runs,
          // Elementwise work mostly fuses.
          .dispatches = op.As<Map>() == nullptr ? runs : 0,
          .multiplies = op.As<MatMul>() != nullptr || op.As<Convolution>() != nullptr};
}

Work WorkOfSteps(const Graph& graph, size_t begin, size_t end, std::span<const Loop> loops,
                 double runs) {
  // For a loop whose values decide. What counts most is that each iteration pays or does not.
  constexpr int64_t kLikelyIterations = 32;
  Work work;
  const auto add_loop = [&](const Loop& loop) {
    const bool fixed = loop.kind == Loop::Kind::kFixed;
    const double iterations =
        runs *
        static_cast<double>(fixed ? loop.iterations : std::min(loop.iterations, kLikelyIterations));
    work += WorkOfSteps(graph, loop.begin, loop.end, loop.inner, iterations);
    // No elementwise work fuses from one iteration into the next.
    work.dispatches += iterations * static_cast<double>(loop.end - loop.copies);
    if (!fixed)
      work.round_trips += loop.kind == Loop::Kind::kConditional ? runs + iterations : 2 * runs;
    return absl::OkStatus();
  };
  WalkSteps(
      begin, end, loops, [&](size_t step) { work += WorkOfOp(graph.ops[step], runs); }, add_loop)
      .IgnoreError();
  return work;
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  cpu_seconds += other.cpu_seconds;
  interpreting_seconds += other.interpreting_seconds;
  ops += other.ops;
  dispatches += other.dispatches;
  round_trips += other.round_trips;
  copied_bytes += other.copied_bytes;
  multiplies |= other.multiplies;
  return *this;
}

Work WorkOf(const Graph& graph) { return WorkOfSteps(graph, 0, graph.ops.size(), graph.loops, 1); }

Work WorkOfLoop(Graph graph) {
  // Half of what LiteRT takes for each op of a small LSTM, on a server's core.
  constexpr double kInterpretingSeconds = 0.25e-6;
  constexpr int kUsualBindings = 8;
  Work work = WorkOf(graph);
  work.interpreting_seconds = work.ops * kInterpretingSeconds;
  Optimize(graph, {.max_bindings = kUsualBindings});
  work.dispatches = WorkOf(graph).ops;
  return work;
}

Decision Weigh(const Work& work, Engine& engine) {
  const DeviceCosts costs = engine.costs();
  const double saved = work.cpu_seconds * SavedShare(engine.device()) + work.interpreting_seconds;
  const double spent = work.round_trips * costs.round_trip_seconds +
                       work.dispatches * costs.dispatch_seconds +
                       work.copied_bytes / costs.copied_bytes_per_second;
  const bool profitable = saved > spent;
  return {profitable,
          absl::StrFormat("%s for its copies (it would save about %.0f us and cost %.0f us)%s",
                          profitable ? "large enough to pay" : "too small to pay", saved * 1e6,
                          spent * 1e6, profitable ? "" : "; placement=all takes it")};
}

}  // namespace litegpu
