#include "common/tuning/trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <random>
#include <utility>

#include "common/base/status.h"

namespace litegpu {

Trial::Trial(Graph graph, Builder builder)
    : graph_(std::move(graph)), builder_(std::move(builder)) {
  // Made-up inputs need not be valid indices, and kernels clamp them.
  graph_.checks.clear();
  graph_.checks_guards = false;
  for (Value& value : graph_.values) value.resident.reset();
  std::minstd_rand random(1);  // NOLINT(cert-msc51-cpp): trials must be repeatable.
  std::uniform_real_distribution<double> real(-1, 1);
  for (const ValueId id : graph_.inputs) {
    const Value& value = graph_.values[id];
    std::vector<std::byte>& bytes = inputs_.emplace_back(value.bytes());
    for (int64_t i = 0; i < value.count; ++i)
      StoreElement(value.type, bytes.data(), i,
                   {real(random),
                    static_cast<int64_t>(random() % (value.type == DataType::kBool ? 2 : 100))});
  }
  for (const ValueId id : graph_.outputs) outputs_.emplace_back(graph_.values[id].bytes());
}

absl::Status Trial::Run(Executable& executable) {
  std::vector<const std::byte*> inputs(inputs_.size());
  std::vector<std::byte*> outputs(outputs_.size());
  std::ranges::transform(inputs_, inputs.begin(), [](const auto& bytes) { return bytes.data(); });
  std::ranges::transform(outputs_, outputs.begin(), [](auto& bytes) { return bytes.data(); });
  return RequireDone(executable.Run(inputs, outputs));
}

bool Trial::Matches() const {
  for (size_t i = 0; expected_ && i < outputs_.size(); ++i) {
    const Value& value = graph_.values[graph_.outputs[i]];
    double error = 0;
    double size = 0;
    for (int64_t index = 0; index < value.count; ++index) {
      const Number got = LoadElement(value.type, outputs_[i].data(), index);
      const Number want = LoadElement(value.type, (*expected_)[i].data(), index);
      if (got.integer != want.integer || std::isfinite(got.real) != std::isfinite(want.real))
        return false;
      if (!std::isfinite(want.real)) continue;
      error += (got.real - want.real) * (got.real - want.real);
      size += want.real * want.real;
    }
    const double limit = value.type == DataType::kFloat16 ? 2e-3 : 2e-5;
    if (error > limit * limit * size) return false;
  }
  return true;
}

absl::StatusOr<std::unique_ptr<Executable>> Trial::Build(const Chooser& chooser) {
  ASSIGN_OR_RETURN(std::unique_ptr<Executable> executable, builder_(graph_, chooser));
  RETURN_IF_ERROR(Run(*executable));
  if (!Matches()) return absl::DataLossError("its result is wrong");
  if (!expected_) expected_ = outputs_;
  return executable;
}

absl::StatusOr<double> Trial::WallSeconds(Executable& executable) {
  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(Run(executable));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

absl::StatusOr<double> DeviceSeconds(Executable& executable, double dispatch_seconds) {
  ASSIGN_OR_RETURN(const PlanReport report, executable.Report({.times = true}));
  double seconds = 0;
  for (const PlanReport::Step& step : report.steps) seconds += step.seconds + dispatch_seconds;
  return seconds;
}

double Quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(share * static_cast<double>(samples.size()))];
}

}  // namespace litegpu
