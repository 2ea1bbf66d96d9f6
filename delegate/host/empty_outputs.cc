#include "delegate/host/empty_outputs.h"

#include <utility>

namespace litegpu::host {

namespace {

bool IsEmptyAndDynamic(const Tensor& tensor) {
  return tensor.allocation == Allocation::kDynamic && tensor.bytes == 0;
}

}  // namespace

void EmptyOutputs::Hide(Context& context, std::span<const int> outputs) {
  for (const int index : outputs) {
    Tensor& tensor = context.tensors[index];
    if (IsEmptyAndDynamic(tensor) && tensor.data != nullptr)
      hidden_[index] = std::exchange(tensor.data, nullptr);
  }
}

void EmptyOutputs::Restore(Context& context) {
  for (const auto& [index, data] : std::exchange(hidden_, {})) {
    Tensor& tensor = context.tensors[index];
    if (IsEmptyAndDynamic(tensor) && tensor.data == nullptr) tensor.data = data;
  }
}

}  // namespace litegpu::host
