#ifndef LITEGPU_DELEGATE_PARTITION_SURROUNDINGS_H_
#define LITEGPU_DELEGATE_PARTITION_SURROUNDINGS_H_

#include <memory>

#include "delegate/host/abi.h"
#include "delegate/lowering/lowering.h"
#include "delegate/session/buffer_handles.h"

namespace litegpu {

// The tensors around a partition.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual HostTensor Input(int tensor) = 0;
  // Sizes an output or a state, and gives its memory.
  virtual absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) = 0;
  // The application's buffer on the device that stands for the tensor, if any.
  virtual std::shared_ptr<const Buffer> External(int /*tensor*/) { return nullptr; }
};

// The host's own tensors.
class HostSurroundings : public Surroundings {
 public:
  // Before inference, only what the host folded has its value.
  enum class Phase { kPreparing, kRunning };

  HostSurroundings(host::Context& context, Phase phase) : context_(context), phase_(phase) {}
  // Tensors that have a handle of `delegate` are used where they are.
  HostSurroundings(host::Context& context, BufferHandles& handles, const host::Delegate* delegate)
      : context_(context), phase_(Phase::kRunning), handles_(&handles), delegate_(delegate) {}

  bool running() const { return phase_ == Phase::kRunning; }
  HostTensor Input(int tensor) override;
  absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) override;
  std::shared_ptr<const Buffer> External(int tensor) override;

 private:
  host::Context& context_;
  Phase phase_;
  BufferHandles* handles_ = nullptr;
  const host::Delegate* delegate_ = nullptr;
};

inline bool HasHandle(const host::Tensor& tensor, const host::Delegate* delegate) {
  return tensor.delegate == delegate && tensor.buffer_handle != host::kNoBufferHandle;
}

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_SURROUNDINGS_H_
