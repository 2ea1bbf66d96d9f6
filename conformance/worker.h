#ifndef LITEGPU_CONFORMANCE_WORKER_H_
#define LITEGPU_CONFORMANCE_WORKER_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "common/os/process.h"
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

  void Send(size_t index) const;
  // To await before Receive.
  const os::Child& process() const { return process_; }
  // Reads once. What a validation layer has printed since the last outcome fails the next.
  std::optional<Message> Receive();
  void Kill() { process_.Kill(); }

 private:
  std::optional<Message> TakeLines();

  os::Child process_;
  std::string pending_;
  std::string complaint_;
  std::string last_line_;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_WORKER_H_
