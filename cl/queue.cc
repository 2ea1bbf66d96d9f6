#include "cl/queue.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <tuple>

#include "common/device/waiting.h"

namespace litegpu::cl {

namespace {

// Wakes all who wait for any event. A callback may come when its queue is long gone.
class Alarm {
 public:
  static Alarm& Get() {
    static Alarm& alarm = *new Alarm();
    return alarm;
  }

  static void Ring(cl_event, cl_int, void*) {
    const std::lock_guard lock(Get().mutex_);
    ++Get().rings_;
    Get().rung_.notify_all();
  }

  // Ends early unless `rings` is how often it has rung, and updates that count.
  void Nap(std::chrono::nanoseconds time, uint64_t& rings) {
    std::unique_lock lock(mutex_);
    rung_.wait_for(lock, time, [&] { return rings_ != rings; });
    rings = rings_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
  uint64_t rings_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Queue>> Queue::Open(const Context& context,
                                                   cl_command_queue_properties properties) {
  ASSIGN_OR_RETURN(Owned<cl_command_queue> handle,
                   Create("clCreateCommandQueue", context.api.clCreateCommandQueue,
                          context.api.clReleaseCommandQueue, context.handle.get(),
                          context.device.id, properties));
  return std::make_unique<Queue>(context, std::move(handle));
}

Queue::~Queue() {
  if (stuck_) std::ignore = handle_.release();  // Releasing it would block.
}

absl::Status Queue::Wait(std::chrono::milliseconds timeout) {
  if (stuck_) return DeviceFailure("the device has stopped answering");
  const Functions& api = context_.api;
  cl_event marker = nullptr;
  RETURN_IF_ERROR(Check(api.clEnqueueMarkerWithWaitList(get(), 0, nullptr, &marker),
                        "clEnqueueMarkerWithWaitList"));
  const Owned<cl_event> owner(marker, {api.clReleaseEvent});
  RETURN_IF_ERROR(Check(api.clFlush(get()), "clFlush"));

  std::optional<cl_int> state;
  const auto ended = [&] { return (state = Poll(marker)).has_value(); };
  if (!ended() && !SpinUntil(context_.device.info, ended)) state = Sleep(marker, timeout);
  if (!state) {
    stuck_ = true;
    return DeviceFailure(absl::StrCat("the device did not answer in ", timeout.count(), " ms"));
  }
  // An event's state says nothing of memory: only a wait shows the host what was written.
  const absl::Status status = Check(
      *state == CL_COMPLETE ? api.clWaitForEvents(1, &marker) : *state, "a command on the device");
  return status.ok() || absl::IsResourceExhausted(status) ? status
                                                          : DeviceFailure(status.message());
}

std::optional<cl_int> Queue::Poll(cl_event event) const {
  cl_int state = CL_QUEUED;
  // If the driver does not say, the wait that follows tells why.
  if (context_.api.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state,
                                  nullptr) != CL_SUCCESS)
    return CL_COMPLETE;
  return state <= CL_COMPLETE ? std::optional(state) : std::nullopt;
}

// OpenCL does not say when a callback comes, and Wine refuses them. So one only cuts a nap short.
std::optional<cl_int> Queue::Sleep(cl_event event, std::chrono::milliseconds timeout) const {
  using Clock = std::chrono::steady_clock;
  const bool calls_back =
      context_.api.clSetEventCallback(event, CL_COMPLETE, Alarm::Ring, nullptr) == CL_SUCCESS;
  // Each poll takes a core from kernels that run on the host.
  const Clock::duration shortest_nap = std::chrono::microseconds(
      calls_back && context_.device.info.traits.uses_host_cores ? 2000 : 50);
  const Clock::time_point start = Clock::now();
  uint64_t rings = 0;
  for (Clock::duration waited{}; waited < timeout; waited = Clock::now() - start) {
    // Naps grow with the wait, and so add at most a small share to it.
    Alarm::Get().Nap(std::max(shortest_nap, waited / 64), rings);
    if (const std::optional<cl_int> state = Poll(event)) return state;
  }
  return std::nullopt;
}

}  // namespace litegpu::cl
