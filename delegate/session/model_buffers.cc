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
  litert::Requirements* requirements = nullptr;
  if (runtime.create_requirements(types.size(), types.data(), offered.bytes, 0, nullptr,
                                  &requirements) != litert::Result::kOk ||
      runtime.register_requirements(buffers, &offered, requirements) != litert::Result::kOk)
    return absl::InternalError(absl::StrCat("the host refuses our buffers for tensor ", tensor));
  return absl::OkStatus();
}

std::optional<TensorBinding> ModelBuffers::Find(host::Context& context, int tensor) const {
  constexpr litert::Result kOk = litert::Result::kOk;
  litert::BufferContext* const buffers = BufferContextOf(context);
  if (buffers == nullptr) return std::nullopt;
  const litert::Runtime& runtime = *runtime_;
  litert::TensorBuffer* buffer = nullptr;
  if (runtime.get_buffer(buffers, &context.tensors[tensor], &buffer) != kOk) return std::nullopt;
  const std::unique_ptr<litert::TensorBuffer, void (*)(litert::TensorBuffer*)> reference(
      buffer, runtime.release_buffer);
  litert::BufferType type = litert::BufferType::kHostMemory;
  if (runtime.get_buffer_type(buffer, &type) != kOk) return std::nullopt;
  if (type == litert::BufferType::kOurs) {
    void* handle = nullptr;
    if (runtime.get_handle(buffer, &handle) != kOk) return std::nullopt;
    return TensorBinding{.resident = static_cast<ResidentTensor*>(handle)->shared_from_this()};
  }
  std::byte* memory = nullptr;
  size_t bytes = 0;
  if (runtime.get_host_memory(buffer, &memory) != kOk ||
      runtime.get_buffer_size(buffer, &bytes) != kOk)
    return std::nullopt;
  return TensorBinding{.memory = {memory, bytes}};
}

}  // namespace litegpu
