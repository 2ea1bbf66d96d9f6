#ifndef LITEGPU_CONFORMANCE_WORKER_H_
#define LITEGPU_CONFORMANCE_WORKER_H_

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "conformance/runner.h"

namespace litegpu::conformance {

struct OpenedDevice {
  std::string description;
  // After which a case counts as hung.
  std::chrono::seconds timeout;
};

// Called in each worker. Fills in `device`, and gives the function that runs a case by its index.
using CaseRunner = std::function<Outcome(size_t index)>;
using Setup = std::function<absl::StatusOr<CaseRunner>(OpenedDevice& device)>;

// A child process that opens the device, and then runs the cases that it is sent.
class Worker {
 public:
  // A status tells why the worker has ended.
  using Message = std::variant<OpenedDevice, Outcome, absl::Status>;

  explicit Worker(const Setup& setup);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Send(size_t index) const;
  // To poll before Receive.
  int output() const { return output_; }
  // Reads once. What a validation layer has printed since the last outcome fails the next.
  std::optional<Message> Receive();
  // Does not wait, as a process inside a hung driver may be slow to die.
  void Kill();

 private:
  std::optional<Message> TakeLines();
  std::string Reap();

  pid_t process_ = -1;
  int input_ = -1;
  int output_ = -1;
  std::string pending_;
  std::string complaint_;
  std::string last_line_;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_WORKER_H_
