#include "vulkan/recording.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/device/waiting.h"
#include "common/memory/barriers.h"
#include "vulkan/command_list.h"
#include "vulkan/descriptors.h"
#include "vulkan/launch_marks.h"
#include "vulkan/program.h"
#include "vulkan/staging.h"

namespace litegpu::vulkan {

namespace {

class CommandRecording : public Recording {
 public:
  CommandRecording(ContextPtr context, Commands commands)
      : context_(std::move(context)),
        api_(context_->api()),
        commands_(std::move(commands)),
        timeout_(FirstRunTimeout(commands_, context_->info())) {}

  absl::Status Initialize() {
    ASSIGN_OR_RETURN(staging_, Staging::Create(context_, commands_));
    ASSIGN_OR_RETURN(marks_, LaunchMarks::Create(context_, commands_));
    ASSIGN_OR_RETURN(descriptors_, Descriptors::Create(context_, commands_.launches, marks_));
    ASSIGN_OR_RETURN(list_, RecordList(/*checks_all=*/false));
    if (commands_.checks_first_run) {
      ASSIGN_OR_RETURN(first_list_, RecordList(/*checks_all=*/true));
    }
    return absl::OkStatus();
  }

  std::byte* Input(size_t index) override { return staging_.input(index); }
  const std::byte* Output(size_t index) override { return staging_.output(index); }

  absl::Status Run() override {
    RETURN_IF_ERROR(Execute(first_list_ ? *first_list_ : list_, first_list_.has_value()));
    first_list_.reset();
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<double>> Time() override {
    const FoundDevice& physical = context_->physical();
    const uint32_t bits = physical.timestamp_bits[physical.queue_family];
    if (bits == 0) return Unsupported("the device has no timestamps");
    std::vector<uint64_t> ticks(commands_.launches.size() + 1);
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = static_cast<uint32_t>(ticks.size())};
    ASSIGN_OR_RETURN(const Owned<VkQueryPool> queries,
                     LITEGPU_VULKAN_CREATE(context_, QueryPool, info));
    ASSIGN_OR_RETURN(const CommandList list, RecordList(/*checks_all=*/false, queries.get()));
    RETURN_IF_ERROR(Execute(list, /*checks_all=*/false));
    RETURN_IF_ERROR(Check(
        api_.vkGetQueryPoolResults(context_->device(), queries.get(), 0, info.queryCount,
                                   ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults"));
    // A clock of fewer than 64 bits wraps around.
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    std::vector<double> seconds;
    for (size_t i = 1; i < ticks.size(); ++i) {
      seconds.push_back(static_cast<double>((ticks[i] - ticks[i - 1]) & mask) *
                        physical.seconds_per_tick);
    }
    return seconds;
  }

 private:
  absl::Status Execute(const CommandList& list, bool checks_all) {
    RETURN_IF_ERROR(marks_.Clear(checks_all));
    RETURN_IF_ERROR(staging_.BeforeRun());
    RETURN_IF_ERROR(list.SubmitAndWait(timeout_));
    timeout_ = commands_.timeout;
    RETURN_IF_ERROR(marks_.Check(checks_all));
    return staging_.AfterRun();
  }

  void RecordLaunch(VkCommandBuffer buffer, size_t index, bool checks_all) const {
    const Launch& launch = commands_.launches[index];
    const DeviceProgram& program = ProgramOf(launch);
    api_.vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, program.pipeline());
    api_.vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, program.layout(), 0, 1,
                                 &descriptors_.set(index), 0, nullptr);
    std::vector<int32_t> numbers = launch.sizes;
    numbers.push_back(launch.MarkingGroup(checks_all || launch.is_long));
    api_.vkCmdPushConstants(buffer, program.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            numbers.size() * sizeof(int32_t), numbers.data());
    api_.vkCmdDispatch(buffer, launch.groups[0], launch.groups[1], launch.groups[2]);
  }

  // With `queries`, launches run one at a time, between timestamps.
  absl::StatusOr<CommandList> RecordList(bool checks_all,
                                         VkQueryPool queries = VK_NULL_HANDLE) const {
    using Stage = CommandList::Stage;
    const bool timed = queries != VK_NULL_HANDLE;
    ASSIGN_OR_RETURN(CommandList list, CommandList::Begin(context_, commands_.SubmissionCount()));
    const auto stamp = [&](size_t index) {
      if (timed)
        api_.vkCmdWriteTimestamp(list.current(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries,
                                 index);
    };
    if (timed) api_.vkCmdResetQueryPool(list.current(), queries, 0, commands_.launches.size() + 1);

    staging_.RecordCopiesIn(list);
    stamp(0);
    const std::vector<bool> barriers = PlaceBarriers(commands_.launches);
    for (size_t i = 0; i < barriers.size(); ++i) {
      if (barriers[i] || timed) list.Barrier(Stage::kCompute);
      RecordLaunch(list.current(), i, checks_all);
      stamp(i + 1);
      if (commands_.launches[i].ends_submission) RETURN_IF_ERROR(list.Cut());
    }
    staging_.RecordCopiesOut(list);
    RETURN_IF_ERROR(list.End());
    return list;
  }

  ContextPtr context_;
  const DeviceFunctions& api_;
  Commands commands_;
  std::chrono::milliseconds timeout_;
  Staging staging_;
  LaunchMarks marks_;
  Descriptors descriptors_;
  CommandList list_;
  std::optional<CommandList> first_list_;  // Until a run has checked every launch.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> Record(const ContextPtr& context,
                                                  const Commands& commands) {
  auto recording = std::make_unique<CommandRecording>(context, commands);
  RETURN_IF_ERROR(recording->Initialize());
  return recording;
}

}  // namespace litegpu::vulkan
