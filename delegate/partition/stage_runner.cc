#include "delegate/partition/stage_runner.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/interrupt.h"
#include "delegate/partition/trimming.h"

namespace litegpu {

namespace {

// Holds what stages pass on, and the results until all stages have succeeded.
class Between : public Surroundings {
 public:
  Between(const Subgraph& subgraph, Surroundings& outside)
      : subgraph_(subgraph), outside_(outside) {}

  HostTensor Input(int tensor) override {
    if (const auto held = held_.find(tensor); held != held_.end())
      return {held->second.shape, held->second.bytes.data()};
    came_in_.push_back(tensor);
    return outside_.Input(tensor);
  }

  absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) override {
    Held& held = held_[tensor];
    held.shape = shape;
    held.bytes.resize(ByteCount(subgraph_.tensors[tensor].type, ElementCount(shape)));
    return held.bytes.data();
  }

  absl::Status Deliver(std::span<const int> outputs) {
    for (const auto& [tensor, held] : held_) {
      if (std::ranges::count(outputs, tensor) == 0 && std::ranges::count(came_in_, tensor) == 0)
        continue;
      ASSIGN_OR_RETURN(std::byte* const data, outside_.Output(tensor, held.shape));
      std::ranges::copy(held.bytes, data);
    }
    return absl::OkStatus();
  }

 private:
  struct Held {
    Shape shape;
    std::vector<std::byte> bytes;
  };

  const Subgraph& subgraph_;
  Surroundings& outside_;
  std::map<int, Held> held_;
  std::vector<int> came_in_;
};

// The surroundings, as a plan's key sees them.
class SurroundingTensors : public CallTensors {
 public:
  SurroundingTensors(const Subgraph& subgraph, Surroundings& surroundings)
      : subgraph_(subgraph), surroundings_(surroundings) {}

  Shape ShapeOf(int tensor) override { return surroundings_.Input(tensor).shape; }
  std::optional<int> FirstSharerOf(int tensor) override {
    return surroundings_.FirstSharerOf(tensor);
  }
  std::span<const std::byte> BytesOf(int tensor) override {
    const HostTensor host = surroundings_.Input(tensor);
    if (host.data == nullptr) return {};
    const int64_t bytes = ByteCount(subgraph_.tensors[tensor].type, ElementCount(host.shape));
    return {host.data, static_cast<size_t>(bytes)};
  }

 private:
  const Subgraph& subgraph_;
  Surroundings& surroundings_;
};

PlanKey KeyOf(const Stage& stage, CallTensors& call) {
  PlanKey key{.shapes = stage.shapes_used};
  for (const int tensor : stage.values_used) {
    const std::span<const std::byte> bytes = call.BytesOf(tensor);
    key.values[tensor].assign(bytes.begin(), bytes.end());
  }
  for (const auto* ports : {&stage.inputs, &stage.outputs}) {
    for (const Stage::Port& port : *ports) {
      if (ElementCount(port.shape) > 0)
        key.first_sharers[port.tensor] = call.FirstSharerOf(port.tensor);
    }
  }
  return key;
}

}  // namespace

absl::Status StageRunner::OnDevice(absl::FunctionRef<absl::Status()> work) {
  absl::Status status = session_.engines().Run(rank_, [&](Engine& engine) {
    if (std::exchange(engine_, &engine) != &engine) plans_.clear();
    return work();
  });
  if (HasCause(status, Cause::kDeviceFailed)) plans_.clear();
  return status;
}

absl::StatusOr<StageRunner::Plan*> StageRunner::PlanFrom(size_t begin, Surroundings& surroundings) {
  PlanCache<Plan>& plans = PlansFrom(begin);
  SurroundingTensors call(subgraph(), surroundings);
  if (Plan* const known = plans.Find(call)) return known;

  const InterruptWatch interrupt;
  Capabilities capabilities = session_.CapabilitiesOf(*engine_);
  capabilities.assumes_shapes = assumes_shapes_;
  ASSIGN_OR_RETURN(Stage stage, LowerStage(piece_.node_set(), begin, capabilities,
                                           [&](int tensor) { return surroundings.Input(tensor); }));
  ASSIGN_OR_RETURN(Plan* const made, plans.Add(KeyOf(stage, call), [&] {
    stage.graph.shapes_vary = plans.shapes_vary();
    stage.graph.caution = caution_;
    return Compile(std::move(stage), surroundings);
  }));
  ++plans_made_;
  // Such a plan was for the model's stored shapes, which the application does not use.
  plans.EraseIf([&](const Plan& plan) { return !plan.has_run && &plan != made; });
  return made;
}

absl::StatusOr<StageRunner::Plan> StageRunner::Compile(Stage stage, Surroundings& surroundings) {
  Plan plan;
  plan.residents = ResidentPorts(stage, surroundings);
  ASSIGN_OR_RETURN(plan.executable, engine_->Compile(std::exchange(stage.graph, {})));
  plan.inputs.resize(stage.inputs.size());
  plan.outputs.resize(stage.outputs.size());
  plan.counted_sizes.resize(stage.counted_sizes);
  if (stage.counted_sizes > 0)
    plan.outputs.push_back(std::as_writable_bytes(std::span(plan.counted_sizes)).data());
  for (const auto* ports : {&stage.inputs, &stage.outputs}) {
    for (const Stage::Port& port : *ports) {
      const bool converts = port.type != subgraph().tensors[port.tensor].type;
      if (!converts && !port.counted) continue;
      if (converts && surroundings.Resident(port.tensor) != nullptr)
        return Unsupported(TensorLabel(subgraph(), port.tensor), " has another type on the device");
      plan.converted[port.tensor].resize(ByteCount(port.type, ElementCount(port.shape)));
    }
  }
  plan.stage = std::move(stage);
  return plan;
}

absl::StatusOr<const std::vector<Stage::Port>*> StageRunner::Prepare(Surroundings& surroundings) {
  const Plan* first = nullptr;
  const absl::Status status = OnDevice([&]() -> absl::Status {
    ASSIGN_OR_RETURN(first, PlanFrom(0, surroundings));
    return absl::OkStatus();
  });
  if (HasCause(status, Cause::kUnknownValue)) return nullptr;
  RETURN_IF_ERROR(status);
  const bool certain = !first->stage.assumes_shapes && first->stage.counted_sizes == 0;
  return IsLast(*first) && certain ? &first->stage.outputs : nullptr;
}

absl::Status StageRunner::RunPlan(Plan& plan, Surroundings& surroundings) {
  const auto host_type = [&](const Stage::Port& port) {
    return subgraph().tensors[port.tensor].type;
  };
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    const Stage::Port& port = plan.stage.inputs[i];
    plan.inputs[i] = surroundings.Input(port.tensor).data;
    if (plan.inputs[i] == nullptr && ElementCount(port.shape) > 0 &&
        surroundings.Resident(port.tensor) == nullptr)
      return Invalid(TensorLabel(subgraph(), port.tensor), " has no data");
    if (port.type == host_type(port)) continue;
    ConvertElements(host_type(port), plan.inputs[i], port.type, plan.converted[port.tensor].data(),
                    ElementCount(port.shape));
    plan.inputs[i] = plan.converted[port.tensor].data();
  }
  for (size_t i = 0; i < plan.stage.outputs.size(); ++i) {
    const Stage::Port& port = plan.stage.outputs[i];
    if (!port.counted) {
      ASSIGN_OR_RETURN(plan.outputs[i], surroundings.Output(port.tensor, port.shape));
    }
    if (port.counted || port.type != host_type(port))
      plan.outputs[i] = plan.converted[port.tensor].data();
  }
  plan.has_run = true;
  const auto run = [&] { return plan.executable->Run(plan.inputs, plan.outputs); };
  const absl::Status status =
      plan.residents.empty()
          ? run()
          : plan.residents.Around(*plan.executable, surroundings, session_.HomeOn(*engine_), run);
  if (const std::optional<Trip> trip = plan.executable->trip()) Heed(*trip);
  if (const std::optional<Trip>& trip = plan.residents.trip()) Heed(*trip);
  RETURN_IF_ERROR(status);
  std::span<const int32_t> sizes = plan.counted_sizes;
  for (size_t i = 0; i < plan.stage.outputs.size(); ++i) {
    const Stage::Port& port = plan.stage.outputs[i];
    if (port.type == host_type(port) && !port.counted) continue;
    const Shape shape = port.counted ? Trim(port, sizes, plan.outputs[i]) : port.shape;
    ASSIGN_OR_RETURN(std::byte* const data, surroundings.Output(port.tensor, shape));
    ConvertElements(port.type, plan.outputs[i], host_type(port), data, ElementCount(shape));
  }
  return absl::OkStatus();
}

absl::Status StageRunner::Run(Surroundings& surroundings) {
  return OnDevice([&] {
    absl::Status status = RunHeedingGuards(surroundings);
    if (!HasCause(status, Cause::kOtherShape)) return status;
    assumes_shapes_ = false;
    const absl::Cleanup restore = [&] { assumes_shapes_ = true; };
    return RunHeedingGuards(surroundings);
  });
}

absl::Status StageRunner::RunHeedingGuards(Surroundings& surroundings) {
  absl::Status status = RunStages(surroundings);
  while (HasCause(status, Cause::kGuardTripped)) {
    // The old plans keep the weights on the device until the new ones are made.
    const auto outdated = std::exchange(plans_, {});
    status = RunStages(surroundings);
  }
  return status;
}

void StageRunner::Heed(const Trip& trip) {
  caution_.Heed(trip);
  if (trip.kind == Trip::Kind::kUntame) {
    session_.logger().Log(
        LogLevel::kInfo, "a cache may hold extreme values, so its partition reads masked keys too");
    return;
  }
  const std::string tensor =
      trip.origins.empty()
          ? "a tensor"
          : TensorLabel(subgraph(), subgraph().nodes[trip.origins.back()].outputs.front());
  if (trip.kind == Trip::Kind::kWinograd) {
    session_.logger().Log(LogLevel::kInfo, "the convolution that gives ", tensor,
                          " met an extreme value, so its partition does without Winograd's method");
    return;
  }
  session_.logger().Log(
      std::exchange(warned_of_range_, true) ? LogLevel::kInfo : LogLevel::kWarning, tensor,
      trip.kind == Trip::Kind::kOverflow ? " is too large" : " is too small",
      " for float16, so this call and later ones use float32 for ",
      caution_.allows_any_halves() ? "it" : "all tensors of its partition");
}

absl::Status StageRunner::RunStages(Surroundings& surroundings) {
  ASSIGN_OR_RETURN(Plan * plan, PlanFrom(0, surroundings));
  if (IsLast(*plan)) return RunPlan(*plan, surroundings);
  Between between(subgraph(), surroundings);
  while (true) {
    RETURN_IF_ERROR(RunPlan(*plan, between));
    if (IsLast(*plan)) return between.Deliver(piece_.outputs);
    ASSIGN_OR_RETURN(plan, PlanFrom(plan->stage.end, between));
  }
}

absl::StatusOr<std::vector<PlanReport>> StageRunner::Report(const ReportDetail& detail) {
  std::vector<PlanReport> reports;
  if (!session_.engines().Works(rank_)) return reports;
  for (const Plan* plan = PlansFrom(0).latest(); plan != nullptr;
       plan = IsLast(*plan) ? nullptr : PlansFrom(plan->stage.end).latest()) {
    ASSIGN_OR_RETURN(reports.emplace_back(), plan->executable->Report(detail));
  }
  return reports;
}

}  // namespace litegpu
