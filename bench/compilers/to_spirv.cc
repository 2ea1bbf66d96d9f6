// Usage: to_spirv [--unroll] FILE...
// Compiles GLSL as the Vulkan backend does, into FILE.spv, or else writes FILE.error.
#include <fstream>
#include <sstream>
#include <string>

#include "vulkan/spirv.h"

int main(int count, char** words) {
  // Every driver that is measured keeps infinities and NaNs when asked.
  const litegpu::vulkan::SpirvOptions options = {
      .float_modes = {.special_floats = true},
      .unroll = count > 1 && std::string(words[1]) == "--unroll"};
  for (int i = options.unroll ? 2 : 1; i < count; ++i) {
    const std::string path = words[i];
    std::ostringstream source;
    source << std::ifstream(path).rdbuf();
    const auto module = litegpu::vulkan::CompileToSpirv(source.str(), options);
    std::ofstream file(path + (module.ok() ? ".spv" : ".error"), std::ios::binary);
    if (module.ok()) {
      file.write(reinterpret_cast<const char*>(module->data()),
                 static_cast<std::streamsize>(module->size() * sizeof(module->front())));
    } else {
      file << module.status().message();
    }
    if (!file.flush()) return 1;
  }
  return 0;
}
