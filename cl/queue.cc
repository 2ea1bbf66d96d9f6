#include "cl/queue.h"

#include <tuple>

#include "common/device/waiting.h"

namespace litegpu::cl {

absl::StatusOr<std::unique_ptr<Queue>> Queue::Open(const Context& context,
                                                   cl_command_queue_properties properties) {
  ASSIGN_OR_RETURN(Owned<cl_command_queue> handle,
                   Create("clCreateCommandQueue", context.api.clCreateCommandQueue,
                          context.api.clReleaseCommandQueue, context.handle.get(),
                          context.device.id, properties));
  return std::make_unique<Queue>(context, std::move(handle));
}

Queue::~Queue() {
  if (!stuck_) return;
  // Releasing the queue would block, and the driver may yet call back.
  std::ignore = handle_.release();
  std::ignore = waiter_.release();
}

absl::Status Queue::Wait(std::chrono::milliseconds timeout) {
  if (stuck_) return DeviceFailure("the device has stopped answering");
  const Functions& api = context_.api;
  cl_event marker = nullptr;
  RETURN_IF_ERROR(Check(api.clEnqueueMarkerWithWaitList(get(), 0, nullptr, &marker),
                        "clEnqueueMarkerWithWaitList"));
  const Owned<cl_event> owner(marker, {api.clReleaseEvent});
  RETURN_IF_ERROR(Check(api.clFlush(get()), "clFlush"));

  cl_int state = CL_QUEUED;
  const auto ended = [&] {
    return api.clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state,
                              nullptr) == CL_SUCCESS &&
           state <= CL_COMPLETE;
  };
  // At least once, as some drivers never call back about an event that is already complete.
  if (!ended() && !SpinUntil(context_.device.info, ended)) {
    ASSIGN_OR_RETURN(state, Sleep(marker, timeout));
  }
  if (const absl::Status failure = Check(state, "a command on the device"); !failure.ok())
    return absl::IsResourceExhausted(failure) ? failure : DeviceFailure(failure.message());
  // An event's state says nothing of memory: only a wait shows the host what was written.
  return Check(api.clWaitForEvents(1, &marker), "clWaitForEvents");
}

absl::StatusOr<cl_int> Queue::Sleep(cl_event event, std::chrono::milliseconds timeout) {
  waiter_->state.reset();
  const auto wake = [](cl_event, cl_int state, void* data) {
    auto& waiter = *static_cast<Waiter*>(data);
    const std::lock_guard lock(waiter.mutex);
    waiter.state = state;
    waiter.woken.notify_one();
  };
  RETURN_IF_ERROR(Check(context_.api.clSetEventCallback(event, CL_COMPLETE, wake, waiter_.get()),
                        "clSetEventCallback"));
  std::unique_lock lock(waiter_->mutex);
  stuck_ = !waiter_->woken.wait_for(lock, timeout, [&] { return waiter_->state.has_value(); });
  if (stuck_)
    return DeviceFailure(absl::StrCat("the device did not answer in ", timeout.count(), " ms"));
  return waiter_->state.value_or(CL_COMPLETE);
}

}  // namespace litegpu::cl
