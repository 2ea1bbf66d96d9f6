#ifndef LITEGPU_DELEGATE_HOST_LENT_MEMORY_H_
#define LITEGPU_DELEGATE_HOST_LENT_MEMORY_H_

#include <cstddef>
#include <map>
#include <memory>
#include <span>

#include "delegate/host/abi.h"

namespace litegpu::host {

// Memory for the tensors of the host's arena that the arena has no room for, since the host
// has forgotten their nodes. It never holds more than the tensors that are alive at one time.
class LentMemory {
 public:
  explicit LentMemory(Context& context) : context_(context) {}

  // For all that one kernel writes. Tensors outside the arena are passed over.
  void Lend(std::span<const int> tensors);
  // Others may then have their memory. Tensors that were lent none are passed over.
  void TakeBack(std::span<const int> tensors);
  // Frees all but the persistent tensors, in which kernels keep such things as transposed weights.
  void EndCall();

 private:
  struct FreeBlock {
    void operator()(std::byte* data) const;
  };
  struct Block {
    std::unique_ptr<std::byte, FreeBlock> data;
    size_t bytes = 0;
  };

  static Block Allocate(size_t bytes);
  void Unbind(int tensor, const Block& block);

  Context& context_;
  // By tensor.
  std::map<int, Block> lent_;
  std::map<int, Block> persistent_;
  // By size.
  std::multimap<size_t, Block> idle_;
};

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_LENT_MEMORY_H_
