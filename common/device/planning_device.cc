#include "common/device/planning_device.h"

#include <utility>
#include <vector>

namespace litegpu {

namespace {

class PlannedProgram : public Program {
 public:
  absl::StatusOr<std::string> Binary() const override {
    return Unsupported("a program that was only planned has no binary");
  }
};

class PlannedRecording : public Recording {
 public:
  PlannedRecording(const Commands& commands, absl::Status refusal)
      : inputs_(commands.inputs), refusal_(std::move(refusal)) {}

  std::byte* Input(size_t index) override {
    unread_.resize(inputs_[index].bytes);
    return unread_.data();
  }
  const std::byte* Output(size_t) override { return nullptr; }
  absl::Status Run() override { return refusal_; }
  absl::StatusOr<std::vector<double>> Time() override { return refusal_; }

 private:
  std::vector<Range> inputs_;
  absl::Status refusal_;
  std::vector<std::byte> unread_;  // Empty until someone tries to run.
};

class PlanningDevice : public Device {
 public:
  explicit PlanningDevice(DeviceInfo info) : info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t, const Contents&) override {
    return std::make_unique<Buffer>();
  }
  absl::StatusOr<std::unique_ptr<Buffer>> Import(void*) override { return Refusal(); }
  absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource&,
                                                   absl::string_view) override {
    return std::make_unique<PlannedProgram>();
  }
  absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) override {
    return std::make_unique<PlannedRecording>(commands, Refusal());
  }

 private:
  absl::Status Refusal() const {
    return absl::FailedPreconditionError(absl::StrCat(
        "target=", info_.profile, " only plans, and cannot run; defaults=", info_.profile,
        " runs that GPU's kernels on a real device"));
  }

  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> MakePlanningDevice(const DeviceInfo& info) {
  return std::make_unique<PlanningDevice>(info);
}

}  // namespace litegpu
