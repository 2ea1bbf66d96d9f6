#include "delegate/host/lent_memory.h"

#include <algorithm>
#include <new>
#include <utility>

#include "delegate/host/tensors.h"

namespace litegpu::host {

namespace {

// The host aligns its tensors, and its kernels may read a little past them.
constexpr size_t kTensorAlignment = 64;

}  // namespace

void LentMemory::FreeBlock::operator()(std::byte* data) const {
  operator delete(data, std::align_val_t{kTensorAlignment});
}

LentMemory::Block LentMemory::Allocate(size_t bytes) {
  void* data = operator new(bytes + kTensorAlignment, std::align_val_t{kTensorAlignment});
  return {{static_cast<std::byte*>(data), {}}, bytes};
}

void LentMemory::Lend(std::span<const int> tensors) {
  for (const int index : tensors) {
    const Tensor& tensor = context_.tensors[index];
    if (tensor.allocation != Allocation::kArena) continue;
    if (auto idle = idle_.extract(tensor.bytes)) lent_[index] = std::move(idle.mapped());
  }
  // What fits none of them goes before more is allocated.
  idle_.clear();
  for (const int index : tensors) {
    Tensor& tensor = context_.tensors[index];
    if (!InArena(tensor)) continue;
    const bool persistent = tensor.allocation == Allocation::kPersistentArena;
    Block& block = (persistent ? persistent_ : lent_)[index];
    if (block.data == nullptr || block.bytes != tensor.bytes) {
      block = Allocate(tensor.bytes);
      if (persistent) std::fill_n(block.data.get(), block.bytes, std::byte{0});
    }
    tensor.data = block.data.get();
  }
}

void LentMemory::TakeBack(std::span<const int> tensors) {
  for (const int index : tensors) {
    auto loan = lent_.extract(index);
    if (!loan) continue;
    Unbind(index, loan.mapped());
    idle_.emplace(loan.mapped().bytes, std::move(loan.mapped()));
  }
}

void LentMemory::EndCall() {
  for (const auto* loans : {&lent_, &persistent_}) {
    for (const auto& [index, block] : *loans) Unbind(index, block);
  }
  lent_.clear();
  idle_.clear();
}

// A kernel may have resized the tensor, or made it dynamic.
void LentMemory::Unbind(int tensor, const Block& block) {
  if (context_.tensors[tensor].data == block.data.get()) context_.tensors[tensor].data = nullptr;
}

}  // namespace litegpu::host
