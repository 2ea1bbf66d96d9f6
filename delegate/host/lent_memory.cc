#include "delegate/host/lent_memory.h"

#include <algorithm>
#include <new>
#include <utility>

#include "delegate/host/tensors.h"

namespace litegpu::host {

namespace {

// The host aligns its tensors, and its kernels may read a little past them.
constexpr size_t kTensorAlignment = 64;
// Below this, to find memory takes longer than a kernel's work.
constexpr size_t kSmallBytes = 8192;

}  // namespace

void LentMemory::FreeBlock::operator()(std::byte* data) const {
  operator delete(data, std::align_val_t{kTensorAlignment});
}

LentMemory::Block LentMemory::Allocate(const Tensor& tensor) {
  auto* data = static_cast<std::byte*>(operator new(tensor.bytes + kTensorAlignment,
                                                    std::align_val_t{kTensorAlignment}));
  const bool persistent = tensor.allocation == Allocation::kPersistentArena;
  if (persistent) std::fill_n(data, tensor.bytes, std::byte{0});
  return {{data, {}}, tensor.bytes, persistent || tensor.bytes <= kSmallBytes};
}

void LentMemory::Lend(std::span<const int> tensors) {
  // Kernels add tensors as they prepare.
  blocks_.resize(context_.tensor_count);
  for (const int index : tensors) {
    // A kernel that has failed may still have it.
    Unbind(index);
    const Tensor& tensor = context_.tensors[index];
    if (tensor.allocation != Allocation::kArena || tensor.bytes <= kSmallBytes) continue;
    if (auto idle = idle_.extract(tensor.bytes)) blocks_[index] = std::move(idle.mapped());
  }
  for (const int index : tensors) {
    Tensor& tensor = context_.tensors[index];
    if (!InArena(tensor)) continue;
    Block& block = blocks_[index];
    if (block.data == nullptr || block.bytes != tensor.bytes) {
      // What fits none of them goes before more is allocated.
      idle_.clear();
      block = Allocate(tensor);
    }
    block.displaced = std::exchange(tensor.data, block.data.get());
    borrowers_.push_back(index);
  }
}

void LentMemory::TakeBack(std::span<const int> tensors) {
  for (const int index : tensors) {
    if (index < 0 || blocks_[index].data == nullptr || blocks_[index].kept) continue;
    Unbind(index);
    const size_t bytes = blocks_[index].bytes;
    idle_.emplace(bytes, std::exchange(blocks_[index], {}));
  }
}

void LentMemory::EndCall() {
  for (const int index : borrowers_) {
    Unbind(index);
    if (!blocks_[index].kept) blocks_[index] = {};
  }
  borrowers_.clear();
  idle_.clear();
}

// A kernel may have resized the tensor, or made it dynamic.
void LentMemory::Unbind(int tensor) {
  std::byte*& data = context_.tensors[tensor].data;
  if (data == blocks_[tensor].data.get()) data = blocks_[tensor].displaced;
}

}  // namespace litegpu::host
