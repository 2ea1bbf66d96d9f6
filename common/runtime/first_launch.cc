#include "common/runtime/first_launch.h"

#include <cstring>
#include <optional>
#include <utility>

#include "common/base/interrupt.h"

namespace litegpu {

namespace {

class InterruptibleStart : public Recording {
 public:
  InterruptibleStart(Device& device, Commands commands,
                     std::vector<std::shared_ptr<StoredProgram>> programs,
                     std::unique_ptr<Recording> whole)
      : device_(device),
        first_run_(std::move(commands)),
        programs_(std::move(programs)),
        whole_(std::move(whole)) {}

  std::byte* Input(size_t index) override { return whole_->Input(index); }
  const std::byte* Output(size_t index) override {
    return (last_part_ != nullptr ? last_part_ : whole_)->Output(index);
  }

  absl::Status Run() override {
    last_part_.reset();
    if (!first_run_) return whole_->Run();
    RETURN_IF_ERROR(RunInParts(*first_run_));
    first_run_.reset();
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<double>> Time() override {
    last_part_.reset();
    return whole_->Time();
  }

 private:
  // Of the part that begins there: the position of its second cold launch.
  size_t EndOfPart(size_t begin) {
    bool has_cold = false;
    for (size_t i = begin; i < programs_.size(); ++i) {
      if (programs_[i]->cold && std::exchange(has_cold, true)) return i;
      programs_[i]->cold = false;
    }
    return programs_.size();
  }

  absl::Status RunInParts(const Commands& all) {
    const InterruptWatch interrupt;
    for (size_t begin = 0;;) {
      const size_t end = EndOfPart(begin);
      const bool last = end == all.launches.size();
      if (begin == 0 && last) return whole_->Run();
      Commands commands{.launches = {all.launches.begin() + begin, all.launches.begin() + end},
                        .timeout = all.timeout,
                        .shares_buffers = all.shares_buffers,
                        .checks_first_run = all.checks_first_run,
                        .may_use_command_buffers = false};
      commands.launches.back().ends_submission = false;
      if (begin == 0) commands.inputs = all.inputs;
      if (last) commands.outputs = all.outputs;
      ASSIGN_OR_RETURN(std::unique_ptr<Recording> part, device_.Record(commands));
      for (size_t i = 0; i < commands.inputs.size(); ++i)
        std::memmove(part->Input(i), whole_->Input(i), commands.inputs[i].bytes);
      RETURN_IF_ERROR(part->Run());
      if (last) {
        last_part_ = std::move(part);
        return absl::OkStatus();
      }
      RETURN_IF_ERROR(interrupt.Check());
      begin = end;
    }
  }

  Device& device_;
  std::optional<Commands> first_run_;
  std::vector<std::shared_ptr<StoredProgram>> programs_;
  std::unique_ptr<Recording> whole_;
  // Holds the outputs of a run in parts.
  std::unique_ptr<Recording> last_part_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> RecordWithInterruptibleStart(
    Device& device, Commands commands, std::vector<std::shared_ptr<StoredProgram>> programs) {
  ASSIGN_OR_RETURN(std::unique_ptr<Recording> whole, device.Record(commands));
  return std::make_unique<InterruptibleStart>(device, std::move(commands), std::move(programs),
                                              std::move(whole));
}

}  // namespace litegpu
