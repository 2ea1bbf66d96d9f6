#include "cl/recording.h"

#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "cl/program.h"

namespace litegpu::cl {

namespace {

using Clock = std::chrono::steady_clock;

// Drivers deliver callbacks late, so a short wait for a GPU is spent polling.
constexpr std::chrono::milliseconds kPollingTime(5);

cl_mem MemoryOf(const Range& range) {
  return static_cast<const DeviceBuffer*>(range.buffer)->memory.get();
}

struct Waiter {
  std::mutex mutex;
  std::condition_variable woken;
  std::optional<cl_int> state;
};

// Has a queue of its own, so that interpreters never wait for each other.
class QueuedRecording : public Recording {
 public:
  QueuedRecording(std::shared_ptr<const Context> context, Commands commands)
      : context_(std::move(context)),
        api_(context_->api),
        commands_(std::move(commands)),
        offsets_(StagingOffsets(commands_)) {}

  ~QueuedRecording() override {
    if (staged_ != nullptr)
      api_.clEnqueueUnmapMemObject(queue_.get(), staging_.get(), staged_, 0, nullptr, nullptr);
    if (queue_ == nullptr || (!stuck_ && (Wait(queue_.get()).ok() || !stuck_))) {
      // Newest first: PoCL searches a program's kernels from the newest.
      while (!kernels_.empty()) kernels_.pop_back();
      return;
    }
    // The device may still write here, and releasing its queue would block.
    std::ignore = staging_.release();
    std::ignore = queue_.release();
    std::ignore = waiter_.release();
  }

  absl::Status Initialize() {
    ASSIGN_OR_RETURN(queue_, CreateQueue(0));
    // Memory that the driver allocates is pinned, so copies run at full speed.
    const auto bytes = static_cast<size_t>(offsets_.back());
    ASSIGN_OR_RETURN(staging_,
                     Create("clCreateBuffer", api_.clCreateBuffer, api_.clReleaseMemObject,
                            context_->handle.get(), CL_MEM_ALLOC_HOST_PTR, bytes, nullptr));
    cl_int code = CL_SUCCESS;
    staged_ = static_cast<std::byte*>(api_.clEnqueueMapBuffer(queue_.get(), staging_.get(), CL_TRUE,
                                                              CL_MAP_READ | CL_MAP_WRITE, 0, bytes,
                                                              0, nullptr, nullptr, &code));
    RETURN_IF_ERROR(Check(code, "clEnqueueMapBuffer"));
    for (const Launch& launch : commands_.launches) {
      ASSIGN_OR_RETURN(kernels_.emplace_back(),
                       static_cast<const DeviceProgram*>(launch.program)->Bind(launch));
    }
    return absl::OkStatus();
  }

  std::byte* Input(size_t index) override { return staged_ + offsets_[index]; }
  const std::byte* Output(size_t index) override { return Input(commands_.inputs.size() + index); }

  absl::Status Run() override {
    if (stuck_) return DeviceFailure("the device has stopped answering");
    RETURN_IF_ERROR(Enqueue(queue_.get(), nullptr));
    return Wait(queue_.get());
  }

  absl::StatusOr<std::vector<double>> Time() override {
    ASSIGN_OR_RETURN(const Owned<cl_command_queue> queue, CreateQueue(CL_QUEUE_PROFILING_ENABLE));
    std::vector<Owned<cl_event>> events;
    const absl::Status enqueued = Enqueue(queue.get(), &events);
    RETURN_IF_ERROR(Wait(queue.get()));
    RETURN_IF_ERROR(enqueued);
    std::vector<double> seconds;
    for (const Owned<cl_event>& event : events) {
      ASSIGN_OR_RETURN(const cl_ulong start, Timestamp(event.get(), CL_PROFILING_COMMAND_START));
      ASSIGN_OR_RETURN(const cl_ulong end, Timestamp(event.get(), CL_PROFILING_COMMAND_END));
      seconds.push_back(static_cast<double>(end - start) * 1e-9);
    }
    return seconds;
  }

 private:
  absl::StatusOr<Owned<cl_command_queue>> CreateQueue(
      cl_command_queue_properties properties) const {
    return Create("clCreateCommandQueue", api_.clCreateCommandQueue, api_.clReleaseCommandQueue,
                  context_->handle.get(), context_->device, properties);
  }

  absl::StatusOr<cl_ulong> Timestamp(cl_event event, cl_profiling_info which) const {
    cl_ulong nanoseconds = 0;
    RETURN_IF_ERROR(Check(
        api_.clGetEventProfilingInfo(event, which, sizeof(nanoseconds), &nanoseconds, nullptr),
        "clGetEventProfilingInfo"));
    return nanoseconds;
  }

  absl::Status Enqueue(cl_command_queue queue, std::vector<Owned<cl_event>>* events) {
    for (size_t i = 0; i < commands_.inputs.size(); ++i) {
      const Range& range = commands_.inputs[i];
      RETURN_IF_ERROR(
          Check(api_.clEnqueueWriteBuffer(queue, MemoryOf(range), CL_FALSE, range.offset,
                                          range.bytes, Input(i), 0, nullptr, nullptr),
                "clEnqueueWriteBuffer"));
    }
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Launch& launch = commands_.launches[i];
      std::array<size_t, 3> threads{};
      std::array<size_t, 3> group{};
      for (size_t axis = 0; axis < group.size(); ++axis) {
        group[axis] = launch.group_size[axis];
        threads[axis] = launch.groups[axis] * launch.group_size[axis];
      }
      cl_event event = nullptr;
      RETURN_IF_ERROR(Check(api_.clEnqueueNDRangeKernel(queue, kernels_[i].get(), 3, nullptr,
                                                        threads.data(), group.data(), 0, nullptr,
                                                        events != nullptr ? &event : nullptr),
                            "clEnqueueNDRangeKernel"));
      if (events != nullptr) events->push_back({event, {api_.clReleaseEvent}});
      if (launch.ends_submission) RETURN_IF_ERROR(Check(api_.clFlush(queue), "clFlush"));
    }
    for (size_t i = 0; i < commands_.outputs.size(); ++i) {
      const Range& range = commands_.outputs[i];
      RETURN_IF_ERROR(Check(
          api_.clEnqueueReadBuffer(queue, MemoryOf(range), CL_FALSE, range.offset, range.bytes,
                                   Input(commands_.inputs.size() + i), 0, nullptr, nullptr),
          "clEnqueueReadBuffer"));
    }
    return absl::OkStatus();
  }

  // Like clFinish, but with a time limit.
  absl::Status Wait(cl_command_queue queue) {
    cl_event marker = nullptr;
    RETURN_IF_ERROR(Check(api_.clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker),
                          "clEnqueueMarkerWithWaitList"));
    const Owned<cl_event> owner(marker, {api_.clReleaseEvent});
    RETURN_IF_ERROR(Check(api_.clFlush(queue), "clFlush"));

    cl_int state = CL_QUEUED;
    const Clock::time_point start = Clock::now();
    // At least once, as some drivers never call back about an event that is already complete.
    do {
      RETURN_IF_ERROR(Check(api_.clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                sizeof(state), &state, nullptr),
                            "clGetEventInfo"));
      if (context_->info.software()) break;
      std::this_thread::yield();
    } while (state > CL_COMPLETE && Clock::now() - start < kPollingTime);
    if (state > CL_COMPLETE) {
      ASSIGN_OR_RETURN(state, Sleep(marker));
    }
    return WithCause(Cause::kDeviceFailed, Check(state, "a command on the device"));
  }

  absl::StatusOr<cl_int> Sleep(cl_event event) {
    waiter_->state.reset();
    const auto wake = [](cl_event, cl_int state, void* data) {
      auto& waiter = *static_cast<Waiter*>(data);
      const std::lock_guard lock(waiter.mutex);
      waiter.state = state;
      waiter.woken.notify_one();
    };
    RETURN_IF_ERROR(Check(api_.clSetEventCallback(event, CL_COMPLETE, wake, waiter_.get()),
                          "clSetEventCallback"));
    std::unique_lock lock(waiter_->mutex);
    stuck_ = !waiter_->woken.wait_for(lock, commands_.timeout,
                                      [&] { return waiter_->state.has_value(); });
    if (stuck_)
      return DeviceFailure(
          absl::StrCat("the device did not answer in ", commands_.timeout.count(), " ms"));
    return waiter_->state.value_or(CL_COMPLETE);
  }

  std::shared_ptr<const Context> context_;
  const Functions& api_;
  Commands commands_;
  std::vector<int64_t> offsets_;
  Owned<cl_command_queue> queue_;
  Owned<cl_mem> staging_;
  std::byte* staged_ = nullptr;
  std::vector<Owned<cl_kernel>> kernels_;
  std::unique_ptr<Waiter> waiter_ = std::make_unique<Waiter>();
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
