// Usage: to_spirv FILE...
// Compiles GLSL as the Vulkan backend does, into FILE.spv, or else writes FILE.error.
#include <fstream>
#include <sstream>
#include <string>

#include "vulkan/spirv.h"

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    const std::string path = words[i];
    std::ostringstream source;
    source << std::ifstream(path).rdbuf();
    const auto module = litegpu::vulkan::CompileToSpirv(source.str());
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
