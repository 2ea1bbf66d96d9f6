#ifndef LITEGPU_CL_QUEUE_H_
#define LITEGPU_CL_QUEUE_H_

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "cl/context.h"

namespace litegpu::cl {

// An in-order queue whose waits have a time limit. The context must outlive it.
class Queue {
 public:
  static absl::StatusOr<std::unique_ptr<Queue>> Open(const Context& context,
                                                     cl_command_queue_properties properties = 0);

  Queue(const Context& context, Owned<cl_command_queue> handle)
      : context_(context), handle_(std::move(handle)) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  cl_command_queue get() const { return handle_.get(); }
  // A wait ran out of time, so the device may still use all that the commands name.
  bool stuck() const { return stuck_; }

  // Like clFinish.
  absl::Status Wait(std::chrono::milliseconds timeout);

 private:
  // The event's last state, or nothing if it has not ended.
  std::optional<cl_int> Poll(cl_event event) const;
  // The same, once it has ended or the time is up.
  std::optional<cl_int> Sleep(cl_event event, std::chrono::milliseconds timeout) const;

  const Context& context_;
  Owned<cl_command_queue> handle_;
  bool stuck_ = false;
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_QUEUE_H_
