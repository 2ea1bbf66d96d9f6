#ifndef LITEGPU_DELEGATE_HOST_LENT_MEMORY_H_
#define LITEGPU_DELEGATE_HOST_LENT_MEMORY_H_

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "delegate/host/abi.h"

namespace litegpu::host {

// Memory for the tensors of the host's arena that the arena has no room for, since the host
// has forgotten their nodes. Small tensors aside, it holds only those that are alive at one time.
class LentMemory {
 public:
  explicit LentMemory(Context& context) : context_(context) {}

  // For all that one kernel writes. Tensors outside the arena are passed over.
  void Lend(std::span<const int> tensors);
  // Others may then have their memory. Tensors that were lent none are passed over.
  void TakeBack(std::span<const int> tensors);
  // Frees all but the small tensors, and the persistent ones, in which kernels keep such things as
  // transposed weights.
  void EndCall();

 private:
  struct FreeBlock {
    void operator()(std::byte* data) const;
  };
  struct Block {
    std::unique_ptr<std::byte, FreeBlock> data;
    size_t bytes = 0;
    // It stays with its tensor from call to call.
    bool kept = false;
    // What its tensor pointed at: the host has memory for a constant that other nodes read too.
    std::byte* displaced = nullptr;
  };

  static Block Allocate(const Tensor& tensor);
  void Unbind(int tensor);

  Context& context_;
  // By tensor.
  std::vector<Block> blocks_;
  // The tensors that have had a block in this call.
  std::vector<int> borrowers_;
  // By size.
  std::multimap<size_t, Block> idle_;
};

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_LENT_MEMORY_H_
