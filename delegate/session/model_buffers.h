#ifndef LITEGPU_DELEGATE_SESSION_MODEL_BUFFERS_H_
#define LITEGPU_DELEGATE_SESSION_MODEL_BUFFERS_H_

#include <atomic>

#include "common/partition/bindings.h"
#include "delegate/host/accelerator_abi.h"

namespace litegpu {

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
  // Points the binding at the buffer that was last bound to its tensor, if that has been offered.
  // The model keeps the buffer until it is given another. With `waits`, it also waits for the event
  // that the buffer's producer may have attached.
  absl::Status Find(host::Context& context, Binding& binding, bool waits) const;

 private:
  // Null in an interpreter that is not a CompiledModel's.
  litert::BufferContext* BufferContextOf(host::Context& context) const;

  std::atomic<const litert::Runtime*> runtime_ = nullptr;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_MODEL_BUFFERS_H_
