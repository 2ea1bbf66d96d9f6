#include "delegate/session/model_buffers.h"

#include <algorithm>
#include <array>

namespace litegpu {

litert::BufferContext* ModelBuffers::BufferContextOf(host::Context& context) const {
  if (runtime_ == nullptr) return nullptr;
  return static_cast<litert::BufferContext*>(
      context.get_external_context(&context, litert::kBufferContextKind));
}

absl::Status ModelBuffers::Offer(host::Context& context, int tensor, Creates creates) const {
  litert::BufferContext* const buffers = BufferContextOf(context);
  if (buffers == nullptr) return absl::OkStatus();
  const litert::Runtime& runtime = *runtime_;
  // With host memory left out, a tensor that had once had such a buffer could take no other.
  std::array types = {litert::BufferType::kOurs, litert::BufferType::kHostMemory};
  if (creates == Creates::kCpuMemory) std::ranges::reverse(types);
  const host::Tensor& offered = context.tensors[tensor];
  if (offered.bytes == 0) return absl::OkStatus();
  litert::Requirements* requirements = nullptr;
  if (runtime.create_requirements(types.size(), types.data(), offered.bytes, 0, nullptr,
                                  &requirements) != litert::Result::kOk ||
      runtime.register_requirements(buffers, &offered, requirements) != litert::Result::kOk)
    return absl::InternalError(absl::StrCat("the host refuses our buffers for tensor ", tensor));
  return absl::OkStatus();
}

absl::Status ModelBuffers::Find(host::Context& context, Binding& binding, bool waits) const {
  constexpr litert::Result kOk = litert::Result::kOk;
  litert::BufferContext* const buffers = BufferContextOf(context);
  if (buffers == nullptr) return absl::OkStatus();
  const litert::Runtime& runtime = *runtime_;
  litert::TensorBuffer* buffer = nullptr;
  if (runtime.get_buffer(buffers, &context.tensors[binding.tensor], &buffer) != kOk)
    return absl::OkStatus();
  litert::BufferType type = litert::BufferType::kHostMemory;
  void* handle = nullptr;
  size_t bytes = 0;
  if (runtime.get_buffer_type(buffer, &type) == kOk && type == litert::BufferType::kOurs) {
    if (runtime.get_handle(buffer, &handle) == kOk)
      binding.resident = static_cast<ResidentTensor*>(handle);
  } else if (runtime.get_buffer_size(buffer, &bytes) == kOk &&
             runtime.get_host_memory(buffer, &binding.data) == kOk) {
    binding.capacity = static_cast<int64_t>(bytes);
  }
  bool has_event = false;
  litert::Event* event = nullptr;
  const bool ready =
      !waits || runtime.has_event(buffer, &has_event) != kOk || !has_event ||
      (runtime.get_event(buffer, &event) == kOk && runtime.wait_for_event(event, -1) == kOk);
  runtime.release_buffer(buffer);
  return ready ? absl::OkStatus()
               : Invalid("the event on the buffer of tensor ", binding.tensor,
                         " cannot be waited for");
}

}  // namespace litegpu
