#ifndef LITEGPU_DELEGATE_SESSION_MODEL_BUFFERS_H_
#define LITEGPU_DELEGATE_SESSION_MODEL_BUFFERS_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "delegate/host/accelerator_abi.h"
#include "delegate/session/resident_tensor.h"

namespace litegpu {

// What the application has bound to a tensor: a resident tensor, or else host memory.
struct TensorBinding {
  std::shared_ptr<ResidentTensor> resident = nullptr;
  std::span<std::byte> memory = {};
};

// The buffers of LiteRT's CompiledModel. Thread-safe.
class ModelBuffers {
 public:
  // Until this is called, no tensor is offered and none has a buffer.
  void Connect(const litert::Runtime& runtime) { runtime_ = &runtime; }

  // Has the model hand us any buffer that is bound to the tensor. Those that it creates are then as
  // large as the tensor has been at any offer.
  enum class Creates { kResident, kCpuMemory };
  absl::Status Offer(host::Context& context, int tensor, Creates creates) const;
  bool Serves(host::Context& context) const { return BufferContextOf(context) != nullptr; }
  // The buffer that was last bound to a tensor that has been offered.
  std::optional<TensorBinding> Find(host::Context& context, int tensor) const;

 private:
  // Null in an interpreter that is not a CompiledModel's.
  litert::BufferContext* BufferContextOf(host::Context& context) const;

  std::atomic<const litert::Runtime*> runtime_ = nullptr;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_MODEL_BUFFERS_H_
