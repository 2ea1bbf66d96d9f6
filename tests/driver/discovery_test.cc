// What litegpu makes of devices, with PoCL and lavapipe posing as others.
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "delegate/backends/devices.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/driver/mock_driver.h"
#include "vulkan/backend.h"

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

// Calls `edit` with each struct of that type that a query of properties is given.
template <typename Struct, typename Edit>
void EditChained(VulkanDisguise& disguise, VkStructureType type, Edit edit) {
  disguise.edit_chained = [=, earlier = disguise.edit_chained](VkBaseOutStructure& chained) {
    earlier(chained);
    if (chained.sType == type) edit(reinterpret_cast<Struct&>(chained));
  };
}

VulkanDisguise WithDriver(VulkanDisguise disguise, VkDriverId id) {
  EditChained<VkPhysicalDeviceDriverProperties>(disguise,
                                                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
                                                [id](auto& driver) { driver.driverID = id; });
  return disguise;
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

TEST(Discovery, APixelsLibraryIsTurnedOnAndAskedForItsFunctions) {
  static bool enabled = false;
  static void* const kLoader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NODELETE);
  MockDriver mock;
  mock.Rename("libOpenCL.so.1", "libNeverTried.so");
  mock.Rename("libm.so.6", "libOpenCL-pixel.so");  // It has none of OpenCL's functions.
  EXPECT_THAT(ListDevices(Api::kOpenCl).problems, Contains(HasSubstr("pixel.so lacks cl")));
  mock.Provide("enableOpenCL", reinterpret_cast<void*>(+[] { enabled = true; }));
  mock.Provide("loadOpenCLPointer", reinterpret_cast<void*>(+[](const char* name) {
                 return enabled ? dlsym(kLoader, name) : nullptr;
               }));
  EXPECT_FALSE(ListDevices(Api::kOpenCl).devices.empty());
}

TEST(Discovery, TheFirstOpenClLibraryWithAPlatformIsUsed) {
  MockDriver mock;
  Dl_info loader{};
  ASSERT_NE(dladdr(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clFlush"), &loader), 0);
  mock.Rename(loader.dli_fname, "libmali.so");
  mock.Rename("libOpenCL.so.1", "libOpenCL.so.1");  // And so none has the name libOpenCL.so.
  int without_platform = 1;
  MOCK_OPENCL(mock, clGetPlatformIDs, [&](auto real, auto... arguments) {
    return without_platform-- > 0 ? cl_int{-1001} : real(arguments...);
  });
  cl_uint platforms = 0;
  EXPECT_EQ(cl::Functions::Load().value().clGetPlatformIDs(0, nullptr, &platforms), CL_SUCCESS);
  EXPECT_EQ(without_platform, -2);  // Asked of the loader, of the driver, and by this test.
  without_platform = 99;
  EXPECT_THAT(ListDevices(Api::kOpenCl).problems, Contains("opencl: no driver is installed"));
}

TEST(Discovery, AnAdrenosModelComesFromItsVersion) {
  MockDriver mock;
  OpenClDisguise adreno = OpenClGpu("QUALCOMM Adreno(TM)", 0xbf4d3c4b, 6, "");
  adreno[CL_DEVICE_VERSION] = "OpenCL 2.0 Adreno(TM) 740";
  Disguise(mock, adreno);
  const DeviceInfo info = First(Api::kOpenCl);
  EXPECT_EQ(info.name, "QUALCOMM Adreno(TM) 740");
  EXPECT_EQ(info.traits.flops_per_second,
            FindProfile("adreno-740")->opencl.traits.flops_per_second);
}

TEST(Discovery, OpenClRanksBeforeOnlyQualcommsAndArmsOwnVulkan) {
  MockDriver mock;
  OpenClDisguise opencl = OpenClGpu("A mobile GPU", 0x1234, 4, "");
  opencl[CL_DEVICE_HOST_UNIFIED_MEMORY] = BytesOf<cl_bool>(CL_TRUE);
  Disguise(mock, opencl);
  const VulkanDisguise gpu =
      VulkanGpu("A mobile GPU", 0x1234, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
  for (const auto& [driver, best] : {std::pair{VK_DRIVER_ID_QUALCOMM_PROPRIETARY, Api::kOpenCl},
                                     {VK_DRIVER_ID_ARM_PROPRIETARY, Api::kOpenCl},
                                     {VK_DRIVER_ID_MESA_TURNIP, Api::kVulkan}}) {
    Disguise(mock, WithDriver(gpu, driver));
    EXPECT_EQ(RankDevices(Options()).value().at(0).api, best) << driver;
  }
}

TEST(Discovery, OnlyKnownVersionsOfCommandBuffersAreUsed) {
  constexpr cl_device_info kExtensionVersions = 0x1060;
  struct Extension {
    cl_uint version;
    std::array<char, 64> name = {"cl_khr_command_buffer"};
  };
  MockDriver mock;
  if (!First(Api::kOpenCl).features.command_buffers) GTEST_SKIP() << "the driver has none";
  for (const auto& [version, used] :
       {std::pair{9U << 12 | 5, true}, {9U << 12 | 9, false}, {1U << 22, false}}) {
    Disguise(mock, OpenClDisguise{{kExtensionVersions, BytesOf(Extension{version})}});
    EXPECT_EQ(First(Api::kOpenCl).features.command_buffers, used) << version;
  }
}

#ifdef VK_KHR_cooperative_matrix
// Gives the device one shape of cooperative matrices.
void OfferMatrices(MockDriver& mock) {
  MOCK_VULKAN(mock, vkEnumerateDeviceExtensionProperties,
              [](auto real, auto device, auto layer, uint32_t* count, VkExtensionProperties* list) {
                const VkResult result = real(device, layer, count, list);
                if (list != nullptr) list[*count] = {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME};
                ++*count;
                return result;
              });
  MOCK_VULKAN(mock, vkGetPhysicalDeviceFeatures2, [](auto real, auto device, auto features) {
    auto* matrices = static_cast<VkPhysicalDeviceCooperativeMatrixFeaturesKHR*>(features->pNext);
    if (matrices != nullptr &&
        matrices->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR) {
      matrices->cooperativeMatrix = VK_TRUE;
    } else {
      real(device, features);
    }
  });
  const auto list = [](VkPhysicalDevice, uint32_t* count, VkCooperativeMatrixPropertiesKHR* kind) {
    *count = 1;
    if (kind == nullptr) return VK_SUCCESS;
    kind->MSize = kind->NSize = kind->KSize = 16;
    kind->AType = kind->BType = VK_COMPONENT_TYPE_FLOAT16_KHR;
    kind->CType = kind->ResultType = VK_COMPONENT_TYPE_FLOAT32_KHR;
    kind->scope = VK_SCOPE_SUBGROUP_KHR;
    return VK_SUCCESS;
  };
  mock.Provide("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", reinterpret_cast<void*>(+list));
}

TEST(Discovery, CooperativeMatricesAreUsedOnlyWhereTheyServe) {
  if (!vulkan::BuiltWithMatrices()) GTEST_SKIP() << "this build has no kernels for them";
  struct Row {
    uint32_t vendor;
    VkDriverId driver;
    uint32_t subgroup_size;
    VkBool32 mixed_dot;
    bool used;
  };
  MockDriver mock;
  OfferMatrices(mock);
  for (const Row& row : {Row{0x10de, VK_DRIVER_ID_NVIDIA_PROPRIETARY, 32, 0, true},
                         {0x8086, VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 8, 1, false},
                         {0x8086, VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 16, 1, true},
                         {0x1002, VK_DRIVER_ID_AMD_PROPRIETARY, 32, 0, false},
                         {0x1002, VK_DRIVER_ID_AMD_PROPRIETARY, 32, 1, true},
                         {0x1002, VK_DRIVER_ID_MESA_RADV, 32, 0, true},
                         {0x5143, VK_DRIVER_ID_QUALCOMM_PROPRIETARY, 64, 1, false},
                         {0x10005, VK_DRIVER_ID_MESA_LLVMPIPE, 8, 0, true},
                         {0x10005, VK_DRIVER_ID_MESA_LLVMPIPE, 16, 0, false}}) {
    VulkanDisguise gpu = WithDriver(
        VulkanGpu("A GPU", row.vendor, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU), row.driver);
    EditChained<VkPhysicalDeviceSubgroupProperties>(
        gpu, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
        [&](auto& subgroups) { subgroups.subgroupSize = row.subgroup_size; });
    EditChained<VkPhysicalDeviceSubgroupSizeControlProperties>(
        gpu, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
        [&](auto& sizes) { sizes.minSubgroupSize = row.subgroup_size; });
    EditChained<VkPhysicalDeviceShaderIntegerDotProductProperties>(
        gpu, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES,
        [&](auto& dot) {
          dot.integerDotProduct4x8BitPackedMixedSignednessAccelerated = row.mixed_dot;
        });
    Disguise(mock, gpu);
    EXPECT_EQ(!First(Api::kVulkan).features.matrix_shapes.empty(), row.used)
        << row.driver << " " << row.subgroup_size;
  }
}
#endif

TEST(Discovery, AQueueWithNoGraphicsIsTakenUnlessItIsDisabled) {
  MockDriver mock;
  MOCK_VULKAN(mock, vkGetPhysicalDeviceQueueFamilyProperties,
              [](auto, auto, uint32_t* count, VkQueueFamilyProperties* families) {
                *count = 3;
                if (families == nullptr) return;
                families[0] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 1, 64};
                families[1] = {VK_QUEUE_TRANSFER_BIT, 1, 64};
                families[2] = {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 1, 64};
              });
  std::vector<uint32_t> asked;
  MOCK_VULKAN(mock, vkCreateDevice, [&](auto, auto, auto info, auto...) {
    asked.push_back(info->pQueueCreateInfos->queueFamilyIndex);
    return VK_ERROR_INITIALIZATION_FAILED;
  });
  Options options{.backend = Api::kVulkan, .device = "0"};
  EXPECT_FALSE(OpenDevice(options).ok());
  options.disabled = {Feature::kComputeQueue};
  EXPECT_FALSE(OpenDevice(options).ok());
  EXPECT_THAT(asked, ::testing::ElementsAre(2, 0));
}

TEST(Discovery, ProgramsAreCachedApartForOtherFloatModes) {
  MockDriver mock;
  const auto key_with = [&](VkBool32 offered) {
    VulkanDisguise disguise;
    EditChained<VkPhysicalDeviceFloatControlsProperties>(
        disguise, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES,
        [=](auto& controls) { controls.shaderSignedZeroInfNanPreserveFloat32 = offered; });
    Disguise(mock, disguise);
    return DriverKey(OpenDevice(First(Api::kVulkan)).value()->info());
  };
  EXPECT_EQ(key_with(VK_TRUE), key_with(VK_TRUE));
  EXPECT_NE(key_with(VK_TRUE), key_with(VK_FALSE));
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
