#ifndef LITEGPU_DELEGATE_HOST_HOST_KERNELS_H_
#define LITEGPU_DELEGATE_HOST_HOST_KERNELS_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/status.h"
#include "delegate/host/kernel_calls.h"
#include "delegate/host/lent_memory.h"
#include "delegate/host/spare_tensors.h"
#include "delegate/host/tensors.h"

namespace litegpu::host {

// A kernel of ours, for nodes that the host's cannot run.
class FallbackKernel {
 public:
  virtual ~FallbackKernel() = default;
  // Sizes the outputs, or makes them dynamic.
  virtual absl::Status Prepare() = 0;
  virtual absl::Status Invoke() = 0;
};

// Runs a partition on the host's own CPU kernels, when the device cannot.
//
// The host has forgotten these nodes, so they get their own kernel state here,
// and the tensors that its arena has no room for are lent memory while they run.
class HostKernels {
 public:
  struct Step {
    // The host's node, unless its kernels cannot run the step.
    std::optional<int> node;
    // May be null for a node, whose place it takes if the host's kernel refuses it.
    std::function<std::unique_ptr<FallbackKernel>()> make_fallback;
    // Of a step that is no node.
    std::vector<int> inputs = {};
    std::vector<int> outputs = {};
  };

  // To be made during `init`, while nodes can be read. `written` are the tensors that the host
  // keeps memory for, in ascending order.
  HostKernels(Context& context, const std::vector<Step>& steps, std::vector<int> written);
  HostKernels(const HostKernels&) = delete;
  HostKernels& operator=(const HostKernels&) = delete;
  ~HostKernels();

  // Sizes the outputs, or makes them dynamic if their sizes depend on values.
  absl::Status Prepare();
  absl::Status Invoke();
  // To be called when something else has sized or written the outputs.
  void ForgetOutputs() { outputs_changed_ = true; }

 private:
  struct Kernel {
    Step step;
    Node node = {};
    KernelCalls calls{Registration{}};
    // Takes the place of `calls`.
    std::unique_ptr<FallbackKernel> fallback = nullptr;
    // The tensors that no later kernel reads.
    std::vector<int> last_uses = {};
    // For a WHILE, its outputs as BypassDroppedOutputs last saw them.
    std::vector<int> loop_outputs = {};
    // Its outputs that UnfoldOutputs has changed.
    std::vector<int> unfolded = {};
    bool initialized = false;
    bool prepared = false;
    // The rank and the sizes of each input when it was last prepared.
    std::vector<int> input_shapes = {};
  };

  bool IsWritten(int tensor) const;
  bool NeedsPreparing(Kernel& kernel);
  absl::Status PrepareKernel(Kernel& kernel);
  void BypassDroppedOutputs(Kernel& loop);
  void FindLastUses();
  void UnfoldOutputs();
  absl::Status InvokeKernel(Kernel& kernel);
  absl::Status OrOnFallback(absl::Status (HostKernels::*call)(Kernel&), Kernel& kernel);

  Context& context_;
  std::vector<Kernel> kernels_;
  // The lists of the kernels' nodes.
  std::vector<OwnedArray> arrays_;
  std::vector<int> written_;  // Sorted.
  bool outputs_changed_ = false;
  // Spares each kernel an allocation.
  std::vector<int> scratch_;
  LentMemory memory_;
  SpareTensors spares_;
};

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_HOST_KERNELS_H_
