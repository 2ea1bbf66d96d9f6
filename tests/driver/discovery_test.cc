// What litegpu makes of devices, with PoCL and lavapipe posing as others.
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "delegate/backends/devices.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/driver/mock_driver.h"

namespace litegpu {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr cl_device_info kUuid = 0x106A;
constexpr cl_device_info kAmdWavefrontWidth = 0x4043;
constexpr cl_device_info kIntelUnitsPerSubslice = 0x4254;

VulkanDisguise VulkanGpu(const char* name, uint32_t vendor, VkPhysicalDeviceType type) {
  return {.edit = [=](VkPhysicalDeviceProperties& properties) {
    std::strncpy(properties.deviceName, name, sizeof(properties.deviceName) - 1);
    properties.vendorID = vendor;
    properties.deviceType = type;
  }};
}

OpenClDisguise OpenClGpu(const char* name, cl_uint vendor, cl_uint units, const char* extensions) {
  return {{CL_DEVICE_NAME, name},
          {CL_DEVICE_VENDOR_ID, BytesOf(vendor)},
          {CL_DEVICE_TYPE, BytesOf<cl_device_type>(CL_DEVICE_TYPE_GPU)},
          {CL_DEVICE_HOST_UNIFIED_MEMORY, BytesOf<cl_bool>(CL_FALSE)},
          {CL_DEVICE_MAX_COMPUTE_UNITS, BytesOf(units)},
          {CL_DEVICE_EXTENSIONS, extensions}};
}

// Gives the device `extension` and no other.
void OfferOnly(MockDriver& mock, const char* extension) {
  MOCK_VULKAN(mock, vkEnumerateDeviceExtensionProperties,
              [extension](auto, auto, auto, uint32_t* count, VkExtensionProperties* list) {
                *count = 1;
                if (list != nullptr)
                  std::strncpy(list->extensionName, extension, sizeof(list->extensionName) - 1);
                return VK_SUCCESS;
              });
}

DeviceInfo First(Api api) { return ListDevices(api).devices.at(0); }

TEST(Discovery, VulkanCoresComeFromTheVendorsExtension) {
  MockDriver mock;
  VulkanDisguise disguise =
      VulkanGpu("NVIDIA GeForce RTX 4090", 0x10de, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  disguise.edit_chained = [](VkBaseOutStructure& chained) {
    if (chained.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
      reinterpret_cast<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV&>(chained).shaderSMCount = 128;
    if (chained.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM)
      reinterpret_cast<VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM&>(chained).shaderCoreCount =
          7;
  };
  Disguise(mock, disguise);
  OfferOnly(mock, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
  EXPECT_EQ(First(Api::kVulkan).traits.cores, 128);
  EXPECT_EQ(First(Api::kVulkan).profile, "rtx3060");
  OfferOnly(mock, VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME);
  EXPECT_EQ(First(Api::kVulkan).traits.cores, 7);
}

TEST(Discovery, OpenClComputeUnitsBecomeCores) {
  MockDriver mock;
  OpenClDisguise intel =
      OpenClGpu("Intel(R) Iris(R) Xe Graphics", 0x8086, 96,
                "cl_intel_subgroups cl_intel_device_attribute_query cl_khr_fp16");
  intel[kIntelUnitsPerSubslice] = BytesOf<cl_uint>(16);
  Disguise(mock, intel);
  const DeviceInfo xe = First(Api::kOpenCl);
  EXPECT_EQ(xe.traits.cores, 6);
  EXPECT_TRUE(xe.features.subgroup_arithmetic && xe.features.half_arithmetic);
  EXPECT_GT(xe.features.subgroup_size, 0);

  OpenClDisguise amd = OpenClGpu("gfx1030", 0x1002, 30, "cl_amd_device_attribute_query");
  amd[kAmdWavefrontWidth] = BytesOf<cl_uint>(32);
  Disguise(mock, amd);
  EXPECT_EQ(First(Api::kOpenCl).traits.cores, 60);
  EXPECT_FALSE(First(Api::kOpenCl).features.half_arithmetic);
}

TEST(Discovery, AnApuIsIntegratedUnderBothApisSoVulkanRanksFirst) {
  MockDriver mock;
  constexpr const char* kName = "AMD Radeon Graphics of a later year";
  Disguise(mock, VulkanGpu(kName, 0x1002, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU));
  OpenClDisguise rusticl = OpenClGpu(kName, 0x1002, 8, "cl_khr_device_uuid");
  rusticl[kUuid] = First(Api::kVulkan).uuid;
  Disguise(mock, rusticl);
  EXPECT_EQ(RankDevices(Options()).value().at(0).api, Api::kVulkan);
  rusticl[kUuid][0] ^= 1;  // Now it is another, discrete GPU.
  Disguise(mock, rusticl);
  EXPECT_EQ(RankDevices(Options()).value().at(0).api, Api::kOpenCl);
}

TEST(Discovery, RejectedDevicesAreNamedWithTheReason) {
  MockDriver mock;
  Disguise(mock, VulkanDisguise{.edit = [](VkPhysicalDeviceProperties& properties) {
             std::strncpy(properties.deviceName, "Mali-G52", sizeof(properties.deviceName) - 1);
             properties.apiVersion = VK_API_VERSION_1_0;
           }});
  Disguise(mock,
           OpenClDisguise{{CL_DEVICE_NAME, "FPGA Emulation Device"},
                          {CL_DEVICE_TYPE, BytesOf<cl_device_type>(CL_DEVICE_TYPE_ACCELERATOR)}});
  const DeviceList list = ListDevices();
  EXPECT_THAT(list.devices, IsEmpty());
  EXPECT_THAT(list.problems, Contains(HasSubstr("vulkan: Mali-G52 has only Vulkan 1.0")));
  EXPECT_THAT(
      std::string(RankDevices(list, Options()).status().message()),
      AllOf(HasSubstr("Mali-G52"), HasSubstr("FPGA Emulation Device is neither a GPU nor a CPU")));
}

TEST(Discovery, LoadersAreFoundUnderOtherNames) {
  MockDriver mock;
  const size_t count = ListDevices().devices.size();
  mock.Rename("libvulkan.so.1", "libvulkan.so");
  mock.Rename("libOpenCL.so.1", "libGLES_mali.so");
  EXPECT_EQ(ListDevices().devices.size(), count);
  mock.Rename("libOpenCL.so.1", "libNeverTried.so");
  EXPECT_THAT(ListDevices().problems, Contains("opencl: libOpenCL.so.1 is not installed"));
}

// Exits with the number of instances that were created for portability drivers too.
[[noreturn]] void CountInstancesOfManyDelegates() {
  MockDriver mock;
  int instances = 0;
  MOCK_VULKAN(mock, vkCreateInstance, [&](auto real, auto info, auto... rest) {
    instances += info->flags == VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR ? 1 : 0;
    return real(info, rest...);
  });
  for (int i = 0; i < 3; ++i) OpenDevice(First(Api::kVulkan)).value().reset();
  std::_Exit(instances);
}

TEST(Discovery, AProcessHasOneVulkanInstance) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // Starts a fresh process.
  EXPECT_EXIT(CountInstancesOfManyDelegates(), ::testing::ExitedWithCode(1), "");
}

TEST(Discovery, OnlyPoclHasItsQuirks) {
  MockDriver mock;
  for (const bool pocl : {true, false}) {
    Disguise(mock, OpenClDisguise{{CL_DEVICE_TYPE, BytesOf<cl_device_type>(CL_DEVICE_TYPE_CPU)},
                                  {CL_DEVICE_VERSION, pocl ? "OpenCL 1.2 PoCL" : "OpenCL 1.2"}});
    EXPECT_EQ(First(Api::kOpenCl).quirks.no_images_of_sub_buffers, pocl);
    EXPECT_EQ(First(Api::kOpenCl).quirks.slow_binaries, pocl);
  }
}

}  // namespace
}  // namespace litegpu
