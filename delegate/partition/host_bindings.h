#ifndef LITEGPU_DELEGATE_PARTITION_HOST_BINDINGS_H_
#define LITEGPU_DELEGATE_PARTITION_HOST_BINDINGS_H_

#include <memory>
#include <optional>
#include <vector>

#include "common/lowering/stage.h"
#include "common/partition/bindings.h"
#include "delegate/host/host_kernels.h"
#include "delegate/session/session.h"

namespace litegpu {

// A partition's bindings, as they are collected from the host's tensors: its own memory, custom
// allocations, buffer handles and a CompiledModel's buffers.
class HostBindings {
 public:
  // Where the application's buffers are found.
  struct Buffers {
    const Session* session = nullptr;
    const host::Delegate* delegate = nullptr;
  };

  HostBindings(host::Context& context, const Partition& partition, Buffers buffers);

  Bindings& io() { return io_; }
  absl::Status Collect(Phase phase);
  // Before inference. With null, they are sized in each call from then on.
  absl::Status SizeOutputs(const std::vector<Stage::Port>* outputs);
  absl::Status Commit(absl::Status ran);

  // The host's kernels know only the host's memory, so they are lent the inputs, and allocate the
  // outputs that lie in buffers. Those are then staged.
  absl::Status PrepareOnCpu(host::HostKernels& kernels);
  absl::Status RunOnCpu(host::HostKernels& kernels);

 private:
  // An input of the subgraph that other nodes read, perhaps after we have written to its buffer.
  struct SharedInput {
    Binding binding;
    std::unique_ptr<ResidentTensor> copy = nullptr;
  };

  bool HasHandle(const host::Tensor& tensor) const;
  absl::Status Collect(Binding& binding, Phase phase) const;
  std::vector<SharedInput>& SharedInputs();
  absl::Status SaveIfOverwritten(SharedInput& input);

  host::Context& context_;
  Partition partition_;
  Buffers buffers_;
  Bindings io_;
  // The ports that are no variables.
  std::vector<Binding*> inputs_;
  std::vector<Binding*> outputs_;
  // Found when an output first lies in a buffer, since that takes a walk of the whole subgraph.
  std::optional<std::vector<SharedInput>> shared_inputs_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_HOST_BINDINGS_H_
