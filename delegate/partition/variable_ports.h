#ifndef LITEGPU_DELEGATE_PARTITION_VARIABLE_PORTS_H_
#define LITEGPU_DELEGATE_PARTITION_VARIABLE_PORTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "delegate/partition/piece.h"
#include "delegate/session/session.h"

namespace litegpu {

// A piece that assigns no more than this also copies it to the host in each call, so that its
// state outlives a device.
inline constexpr int64_t kMostMirroredBytes = 1 << 20;

// The variables that a piece reads and assigns, by their tensors.
class VariablePorts {
 public:
  VariablePorts(const Piece& piece, const Session& session);

  // From now on they pass through host memory, and are not used where they are.
  void KeepOnHost() { resident_ = false; }
  // Calls `run`, which reads and assigns them. If it fails, those in host memory have not changed.
  absl::Status Around(absl::FunctionRef<absl::Status()> run);

  bool Has(int tensor) const { return ports_.contains(tensor); }
  bool mirrored() const { return resident_ && assigned_bytes_ <= kMostMirroredBytes; }
  // These three are as in Surroundings.
  HostTensor Input(int tensor) const;
  std::byte* Output(int tensor);
  ResidentTensor* Resident(int tensor) const;

 private:
  struct Port {
    std::shared_ptr<Variable> variable;
    // It is read before it is assigned.
    bool needs_value = false;
    // That is by a loop or branch, which may assign it first.
    bool only_in_bodies = false;
    bool assigned = false;
    // In host memory: what it holds, during a call, and what it will hold after one.
    const std::byte* present = nullptr;
    std::vector<std::byte> next = {};
  };

  absl::Status Open(Port& port) const;

  std::map<int, Port> ports_;
  int64_t assigned_bytes_ = 0;
  bool resident_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_VARIABLE_PORTS_H_
