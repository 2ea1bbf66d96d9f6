#include "cl/recording.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "cl/program.h"
#include "cl/queue.h"
#include "cl/staging.h"
#include "common/device/waiting.h"

namespace litegpu::cl {

namespace {

// The launches between two flushes.
struct Submission {
  std::span<const BoundKernel> kernels;
  Owned<CommandBuffer> recorded;  // Null where the driver could not record them.
};

// Unless memory has run out, a simpler kernel may be accepted.
absl::Status LaunchFailure(const Program* program, const absl::Status& status) {
  return status.ok() || IsOutOfMemory(status) ? status : Blame(program, status);
}

// Has a queue of its own, so that interpreters never wait for each other.
class QueuedRecording : public Recording {
 public:
  QueuedRecording(std::shared_ptr<const Context> context, Commands commands)
      : context_(std::move(context)),
        api_(context_->api),
        commands_(std::move(commands)),
        timeout_(FirstRunTimeout(commands_, context_->device.info)),
        staging_(api_) {}

  ~QueuedRecording() override {
    if (queue_ != nullptr && !stuck_) {
      staging_.EnqueueEnd(queue_->get());
      Wait(*queue_).IgnoreError();
    }
    if (stuck_) {
      staging_.Leak();
      for (Submission& submission : submissions_) std::ignore = submission.recorded.release();
    }
    submissions_.clear();
    // Newest first: PoCL searches a program's kernels from the newest.
    while (!kernels_.empty()) kernels_.pop_back();
  }

  absl::Status Initialize() {
    ASSIGN_OR_RETURN(queue_, Queue::Open(*context_));
    RETURN_IF_ERROR(CreateMarks());
    RETURN_IF_ERROR(staging_.Initialize(context_->handle.get(), queue_->get(), commands_));
    std::ranges::fill(HostMarks(), 0);  // Fresh memory may hold an earlier recording's.
    for (const Launch& launch : commands_.launches) {
      absl::StatusOr<BoundKernel> bound = static_cast<const DeviceProgram*>(launch.program)
                                              ->Bind(launch, marks_.memory.get(), kernels_.size());
      RETURN_IF_ERROR(LaunchFailure(launch.program, bound.status()));
      kernels_.push_back(*std::move(bound));
    }
    size_t first = 0;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      if (!commands_.launches[i].ends_submission) continue;
      AddSubmission(std::span(kernels_).subspan(first, i + 1 - first));
      first = i + 1;
    }
    AddSubmission(std::span(kernels_).subspan(first));
    // Command buffers have kept the arguments for later runs.
    return commands_.checks_first_run ? CheckAllLaunches(true) : absl::OkStatus();
  }

  std::byte* Input(size_t index) override { return staging_.input(index); }
  const std::byte* Output(size_t index) override { return staging_.output(index); }
  absl::Status Run() override { return Execute(*queue_, nullptr); }

  absl::StatusOr<std::vector<double>> Time() override {
    ASSIGN_OR_RETURN(const std::unique_ptr<Queue> queue,
                     Queue::Open(*context_, CL_QUEUE_PROFILING_ENABLE));
    std::vector<Owned<cl_event>> events;
    RETURN_IF_ERROR(Execute(*queue, &events));
    std::vector<double> seconds;
    for (const Owned<cl_event>& event : events) {
      ASSIGN_OR_RETURN(const cl_ulong start, Timestamp(event.get(), CL_PROFILING_COMMAND_START));
      ASSIGN_OR_RETURN(const cl_ulong end, Timestamp(event.get(), CL_PROFILING_COMMAND_END));
      seconds.push_back(static_cast<double>(end - start) * 1e-9);
    }
    return seconds;
  }

 private:
  absl::Status CheckAllLaunches(bool all) {
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Launch& launch = commands_.launches[i];
      RETURN_IF_ERROR(
          kernels_[i].SetMarkingGroup(api_, launch.MarkingGroup(all || launch.is_long)));
    }
    checks_all_ = all;
    return absl::OkStatus();
  }

  // The marks come back as one more output: those of the launches, and then of the submissions.
  absl::Status CreateMarks() {
    std::vector<uint32_t> zeros(commands_.launches.size() + commands_.SubmissionCount());
    const size_t bytes = zeros.size() * sizeof(uint32_t);
    ASSIGN_OR_RETURN(marks_.memory,
                     Create("clCreateBuffer", api_.clCreateBuffer, api_.clReleaseMemObject,
                            context_->handle.get(), CL_MEM_COPY_HOST_PTR, bytes, zeros.data()));
    commands_.outputs.push_back({.buffer = &marks_, .bytes = static_cast<int64_t>(bytes)});
    return absl::OkStatus();
  }

  std::span<uint32_t> HostMarks() const {
    const size_t last = commands_.outputs.size() - 1;
    return {reinterpret_cast<uint32_t*>(staging_.output(last)),
            commands_.outputs[last].bytes / sizeof(uint32_t)};
  }

  void AddSubmission(std::span<const BoundKernel> kernels) {
    Submission& submission = submissions_.emplace_back(Submission{.kernels = kernels});
    const auto& functions = context_->device.command_buffers;
    if (!functions || !commands_.may_use_command_buffers || kernels.size() < 2) return;
    if (auto recorded = functions->Record(queue_->get(), kernels); recorded.ok())
      submission.recorded = *std::move(recorded);
  }

  absl::StatusOr<cl_ulong> Timestamp(cl_event event, cl_profiling_info which) const {
    cl_ulong nanoseconds = 0;
    RETURN_IF_ERROR(Check(
        api_.clGetEventProfilingInfo(event, which, sizeof(nanoseconds), &nanoseconds, nullptr),
        "clGetEventProfilingInfo"));
    return nanoseconds;
  }

  // With `events`, gives one for each launch.
  absl::Status Execute(Queue& queue, std::vector<Owned<cl_event>>* events) {
    if (stuck_) return DeviceFailure("the device has stopped answering");
    absl::Status status = Enqueue(queue.get(), events);
    const absl::Status waited = Wait(queue);
    if (status.ok() || HasCause(waited, Cause::kDeviceFailed)) status = waited;
    // Drivers give this error both for work that is too large and for a lost device.
    if (absl::IsResourceExhausted(status) && (stuck_ || !Probe().ok()))
      return DeviceFailure(status.message());
    RETURN_IF_ERROR(status);
    staging_.AfterRun();
    timeout_ = commands_.timeout;
    RETURN_IF_ERROR(CheckMarks(HostMarks().subspan(kernels_.size()), runs_));
    if (!checks_all_ && !has_long_) return absl::OkStatus();
    RETURN_IF_ERROR(CheckLaunchMarks(commands_.launches, checks_all_, HostMarks(), /*stride=*/1));
    return checks_all_ ? CheckAllLaunches(false) : absl::OkStatus();
  }

  absl::Status Wait(Queue& queue) {
    absl::Status status = queue.Wait(timeout_);
    stuck_ |= queue.stuck();
    return status;
  }

  // Whether the device still does work.
  absl::Status Probe() {
    ASSIGN_OR_RETURN(const std::unique_ptr<Queue> queue, Queue::Open(*context_));
    RETURN_IF_ERROR(EnqueueMark(queue->get(), 0));
    return Wait(*queue);
  }

  absl::Status Enqueue(cl_command_queue queue, std::vector<Owned<cl_event>>* events) {
    ++runs_;
    RETURN_IF_ERROR(staging_.EnqueueBeforeLaunches(queue));
    if ((checks_all_ || has_long_) && !kernels_.empty())
      RETURN_IF_ERROR(FillMarks(queue, 0, kernels_.size(), 0));
    for (size_t i = 0; i < submissions_.size(); ++i) {
      if (i > 0) RETURN_IF_ERROR(Check(api_.clFlush(queue), "clFlush"));
      if (events != nullptr || checks_all_ || !Replay(submissions_[i]))
        RETURN_IF_ERROR(EnqueueEach(queue, submissions_[i].kernels, events));
      RETURN_IF_ERROR(EnqueueMark(queue, i));
    }
    return staging_.EnqueueAfterLaunches(queue);
  }

  // A driver refuses this while it counts the last replay as pending.
  bool Replay(const Submission& submission) const {
    const auto& functions = context_->device.command_buffers;
    return functions && submission.recorded != nullptr &&
           functions->enqueue(0, nullptr, submission.recorded.get(), 0, nullptr, nullptr) ==
               CL_SUCCESS;
  }

  absl::Status EnqueueEach(cl_command_queue queue, std::span<const BoundKernel> kernels,
                           std::vector<Owned<cl_event>>* events) const {
    const int launches_per_flush = context_->device.info.quirks.launches_per_flush;
    int launches = 0;
    for (const BoundKernel& bound : kernels) {
      cl_event event = nullptr;
      const cl_int code = api_.clEnqueueNDRangeKernel(
          queue, bound.kernel.get(), 3, nullptr, bound.threads.data(), bound.group.data(), 0,
          nullptr, events != nullptr ? &event : nullptr);
      RETURN_IF_ERROR(LaunchFailure(bound.program, Check(code, "clEnqueueNDRangeKernel")));
      if (events != nullptr) events->push_back({event, {api_.clReleaseEvent}});
      if (launches_per_flush > 0 && ++launches % launches_per_flush == 0)
        RETURN_IF_ERROR(Check(api_.clFlush(queue), "clFlush"));
    }
    return absl::OkStatus();
  }

  absl::Status EnqueueMark(cl_command_queue queue, size_t submission) const {
    return FillMarks(queue, kernels_.size() + submission, 1, runs_);
  }

  absl::Status FillMarks(cl_command_queue queue, size_t first, size_t count, uint32_t value) const {
    return Check(
        api_.clEnqueueFillBuffer(queue, marks_.memory.get(), &value, sizeof(value),
                                 first * sizeof(value), count * sizeof(value), 0, nullptr, nullptr),
        "clEnqueueFillBuffer");
  }

  std::shared_ptr<const Context> context_;
  const Functions& api_;
  Commands commands_;
  std::chrono::milliseconds timeout_;
  std::unique_ptr<Queue> queue_;
  Staging staging_;
  std::vector<BoundKernel> kernels_;
  std::vector<Submission> submissions_;
  // Each submission's mark is the number of the last run in which it ended.
  uint32_t runs_ = 0;
  DeviceBuffer marks_{nullptr, /*maps_in_place=*/false};
  bool has_long_ = commands_.HasLongLaunch();
  bool checks_all_ = false;  // Short launches leave their marks too.
  bool stuck_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> Record(std::shared_ptr<const Context> context,
                                                  const Commands& commands) {
  auto recording = std::make_unique<QueuedRecording>(std::move(context), commands);
  RETURN_IF_ERROR(recording->Initialize());
  return recording;
}

}  // namespace litegpu::cl
