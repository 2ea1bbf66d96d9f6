#ifndef LITEGPU_DELEGATE_PARTITION_TRIMMING_H_
#define LITEGPU_DELEGATE_PARTITION_TRIMMING_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "delegate/lowering/stage.h"

namespace litegpu {

// Makes a counted output dense, in place, and gives its shape. Takes its sizes from the front of
// `sizes`.
Shape Trim(const Stage::Port& port, std::span<const int32_t>& sizes, std::byte* data);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_TRIMMING_H_
