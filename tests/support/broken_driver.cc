// A copy of the library over a driver that gets one thing wrong, and reports no error.
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "cl/command_buffer.h"
#include "tests/driver/mock_driver.h"

namespace litegpu {
namespace {

constexpr size_t kHeaderWords = 5;  // Of a SPIR-V module.

// Set while no driver is in use.
std::string fault;
uint32_t driver_version = 0;

// Changes one instruction of a SPIR-V module. `narrow` gathers the types that are made of float16,
// and the narrow integers, and has a barrier's opcode once the module has had one.
void Miscompile(std::vector<uint32_t>& words, std::set<uint32_t>& narrow) {
  enum Opcode : uint16_t {
    kExtendedInstruction = 12,
    kFloatType = 22,
    kVectorType = 23,
    kStore = 62,
    kCopy = 83,
    kUnsignedConversion = 113,
    kBarrier = 224,
    kSubgroupSum = 350,
    kSubgroupMax = 358,
    kSignedDot = 4450,
    kMixedDot = 4452,
    kMatrixMultiplyAdd = 4459,
  };
  constexpr uint32_t kFma = 50;
  constexpr uint32_t kMix = 46;
  uint32_t opcode = words[0] & 0xffff;
  if ((opcode == kFloatType && words[2] == 16) ||
      (opcode == kVectorType && narrow.contains(words[2])))
    narrow.insert(words[1]);
  if (fault == "subgroups" && opcode == kSubgroupSum) opcode = kSubgroupMax;
  if (fault == "dot_products" && opcode == kSignedDot) opcode = kMixedDot;
  if (fault == "fp16" && opcode == kExtendedInstruction && narrow.contains(words[1]) &&
      words[4] == kFma)
    words[4] = kMix;
  if (fault == "matrices" && opcode == kMatrixMultiplyAdd) {
    opcode = kCopy;
    words = {0, words[1], words[2], words[5]};
  }
  // Only a narrow store converts to a narrow integer. Now it stores nothing.
  if (fault == "narrow_stores" && opcode == kUnsignedConversion) narrow.insert(words[2]);
  if (fault == "narrow_stores" && opcode == kStore && narrow.contains(words[2]))
    return words.clear();
  if (fault == "branched_barriers" && opcode == kBarrier && !narrow.insert(kBarrier).second)
    return words.clear();
  words[0] = static_cast<uint32_t>(words.size()) << 16 | opcode;
}

void BreakVulkan(MockDriver& mock) {
  MOCK_VULKAN(mock, vkGetPhysicalDeviceProperties, [](auto real, auto device, auto properties) {
    real(device, properties);
    properties->driverVersion += driver_version;
  });
  MOCK_VULKAN(mock, vkCreateShaderModule, [](auto real, auto device, auto info, auto... rest) {
    std::span words(info->pCode, info->codeSize / sizeof(uint32_t));
    std::vector<uint32_t> module(words.begin(), words.begin() + kHeaderWords);
    std::set<uint32_t> narrow;
    for (words = words.subspan(kHeaderWords); !words.empty();
         words = words.subspan(words[0] >> 16)) {
      std::vector<uint32_t> instruction(words.begin(), words.begin() + (words[0] >> 16));
      Miscompile(instruction, narrow);
      module.insert(module.end(), instruction.begin(), instruction.end());
    }
    VkShaderModuleCreateInfo changed = *info;
    changed.pCode = module.data();
    changed.codeSize = module.size() * sizeof(uint32_t);
    return real(device, &changed, rest...);
  });
  MOCK_VULKAN(mock, vkCreateBufferView, [](auto real, auto device, auto info, auto... rest) {
    VkBufferViewCreateInfo changed = *info;
    if (fault == "textures" && info->format != VK_FORMAT_R32_UINT) changed.offset = 0;
    return real(device, &changed, rest...);
  });
}

// The programs of PoCL's best kernel for products, and their kernels.
class Victims {
 public:
  void Set(const void* object, bool victim) {
    const std::lock_guard lock(mutex_);
    if (victim) {
      objects_.insert(object);
    } else {
      objects_.erase(object);
    }
  }
  bool Has(const void* object) {
    const std::lock_guard lock(mutex_);
    return objects_.contains(object);
  }

 private:
  std::mutex mutex_;
  std::set<const void*> objects_;
};

void BreakOpenCl(MockDriver& mock) {
  static Victims victims;
  MOCK_OPENCL(mock, clGetDeviceInfo,
              [](auto real, auto device, auto name, size_t room, void* value, auto needed) {
                const cl_int code = real(device, name, room, value, needed);
                if (name == CL_DRIVER_VERSION && value != nullptr && driver_version > 0)
                  *static_cast<char*>(value) = static_cast<char>('a' + driver_version);
                return code;
              });
  MOCK_OPENCL(mock, clCreateProgramWithSource,
              [](auto real, auto context, auto count, const char** texts, auto... rest) {
                const bool victim = absl::StrContains(texts[0], "cpu_gemm.kernel") &&
                                    absl::StrContains(texts[0], "#define TILE_ROWS 6\n");
                std::string text = texts[0];
                if (fault == "barriers")
                  absl::StrReplaceAll({{"barrier(CLK_LOCAL_MEM_FENCE)", ""}}, &text);
                const char* changed = text.c_str();
                cl_program program = real(context, count, &changed, rest...);
                victims.Set(program, victim);
                return program;
              });
  MOCK_OPENCL(mock, clBuildProgram, [](auto real, auto program, auto... rest) {
    if (fault == "compiler" && victims.Has(program)) std::abort();
    return real(program, rest...);
  });
  MOCK_OPENCL(mock, clCreateKernel, [](auto real, auto program, auto... rest) {
    cl_kernel kernel = real(program, rest...);
    victims.Set(kernel, victims.Has(program));
    return kernel;
  });
  MOCK_OPENCL(mock, clEnqueueNDRangeKernel, [](auto real, auto queue, auto kernel, auto... rest) {
    if (fault == "launch" && victims.Has(kernel)) return CL_OUT_OF_RESOURCES;
    return fault == "skip" && victims.Has(kernel) ? CL_SUCCESS : real(queue, kernel, rest...);
  });
  MOCK_OPENCL(
      mock, clCreateImage,
      [](auto real, auto context, auto flags, auto format, auto shape, auto data, cl_int* code) {
        // The images of the known-answer kernels are smaller.
        if (fault != "large_images" || shape->image_width <= 512)
          return real(context, flags, format, shape, data, code);
        *code = CL_INVALID_IMAGE_SIZE;
        return cl_mem{};
      });
  MOCK_OPENCL(mock, clGetExtensionFunctionAddressForPlatform,
              [](auto real, auto platform, const char* name) {
                static decltype(cl::CommandBufferFunctions::enqueue) enqueue = nullptr;
                void* const function = real(platform, name);
                if (absl::string_view(name) != "clEnqueueCommandBufferKHR") return function;
                enqueue = reinterpret_cast<decltype(enqueue)>(function);
                const decltype(enqueue) dropping = [](auto... arguments) {
                  return fault == "command_buffers" ? CL_SUCCESS : enqueue(arguments...);
                };
                return reinterpret_cast<void*>(dropping);
              });
}

}  // namespace
}  // namespace litegpu

// `fault` is a name of the option `disable`, or another of the words above. With another `version`
// it is a driver that litegpu has yet to check.
extern "C" void litegpu_test_break_driver(const char* fault, uint32_t version) {
  [[maybe_unused]] static const litegpu::MockDriver* const kMock = [] {
    auto* mock = new litegpu::MockDriver();
    litegpu::BreakVulkan(*mock);
    litegpu::BreakOpenCl(*mock);
    return mock;
  }();
  litegpu::fault = fault;
  litegpu::driver_version = version;
}
