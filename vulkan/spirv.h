#ifndef LITEGPU_VULKAN_SPIRV_H_
#define LITEGPU_VULKAN_SPIRV_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace litegpu::vulkan {

// What a module asks of its driver, which may otherwise assume that every value is finite,
// flush small ones to zero, and round as it likes.
struct FloatModes {
  bool operator==(const FloatModes&) const = default;
  std::string ToString() const {
    return absl::StrCat("float modes ", special_floats, special_halves, subnormal_halves,
                        nearest_halves);
  }

  // Signed zeros, infinities and NaNs are kept, in float32 and in float16.
  bool special_floats = false;
  bool special_halves = false;
  bool subnormal_halves = false;
  bool nearest_halves = false;
};

struct SpirvOptions {
  FloatModes float_modes = {};
  bool unroll = false;  // See Quirks::unrolls_late.
};

// Compiles a GLSL compute shader for Vulkan 1.1, and validates the module.
absl::StatusOr<std::vector<uint32_t>> CompileToSpirv(const std::string& source,
                                                     const SpirvOptions& options = {});

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_SPIRV_H_
