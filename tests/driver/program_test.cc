// What a program may ask of each backend.
#include <fp16.h>

#include <cmath>
#include <limits>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "spirv-tools/libspirv.hpp"
#include "tests/driver/mock_driver.h"
#include "tests/driver/small_job.h"
#include "vulkan/spirv.h"

namespace litegpu {
namespace {

using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

class Programs : public ::testing::TestWithParam<Api> {
 protected:
  static const char* Pick(const char* glsl, const char* opencl) {
    return GetParam() == Api::kVulkan ? glsl : opencl;
  }
};

TEST_P(Programs, ReadTexturesFromWithinABuffer) {
  const std::unique_ptr<Device> device = OpenFirst(GetParam());
  if (device->info().features.most_texels == 0) GTEST_SKIP() << "the device has no textures";
  const char* read = Pick("texelFetch(x, i / 4)[i % 4]", "read_imagef(x, i / 4)[i % 4]");
  const SmallJob floats(*device, MapSource(GetParam(), read, BindingKind::kFloatTexture),
                        {.steps = 2});
  for (const float first : {0.25F, -7.0F})
    EXPECT_EQ(floats.Run(floats.Ramp(first)).value(), floats.Ramp(first));

  const SmallJob halves(*device, MapSource(GetParam(), read, BindingKind::kHalfTexture), {});
  std::vector<uint16_t> bits;
  for (const float value : halves.Ramp(-3.5F)) bits.push_back(fp16_ieee_from_fp32_value(value));
  EXPECT_EQ(halves.Run(bits).value(), halves.Ramp(-3.5F));
}

TEST_P(Programs, UseFloat16ArithmeticOrAreRefused) {
  const std::unique_ptr<Device> device = OpenFirst(GetParam());
  ProgramSource source =
      MapSource(GetParam(), Pick("float(float16_t(x[i]) + float16_t(1))", "(half)x[i] + (half)1"),
                BindingKind::kBuffer,
                Pick("#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require",
                     "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"));
  source.needs.half_arithmetic = true;
  if (!device->info().features.half_arithmetic) {
    EXPECT_TRUE(HasCause(device->Compile(source, {}).status(), Cause::kProgramRefused));
    return;
  }
  const SmallJob job(*device, source, {});
  // Halves are 4 apart here.
  EXPECT_THAT(job.Run(std::vector<float>(job.count, 4096)).value(), Each(4096));
}

TEST_P(Programs, KeepInfinitiesAndNans) {
  const std::unique_ptr<Device> device = OpenFirst(GetParam());
  const SmallJob job(
      *device,
      MapSource(GetParam(), "zero_if_finite(x[i]) == 0.0f ? 1.0f : 0.0f", BindingKind::kBuffer,
                absl::StrCat("float zero_if_finite(float x) { ", Pick("precise", "const"),
                             " float zero = x - x; return zero; }")),
      {});
  std::vector<float> input(job.count, 3);
  std::vector<float> finite(job.count, 1);
  input[5] = std::numeric_limits<float>::infinity();
  input[6] = std::nanf("");
  finite[5] = finite[6] = 0;
  EXPECT_EQ(job.Run(input).value(), finite);
}

TEST_P(Programs, CompileOnSeveralThreadsAtOnce) {
  const std::unique_ptr<Device> device = OpenFirst(GetParam());
  std::vector<std::jthread> threads;
  for (const int addend : {1, 2, 3, 4}) {
    threads.emplace_back([&, addend] {
      const SmallJob job(*device, MapSource(GetParam(), absl::StrCat("x[i] + ", addend)), {});
      EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(static_cast<float>(addend)));
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, Programs, ::testing::Values(Api::kVulkan, Api::kOpenCl),
                         [](const auto& test) { return std::string(Name(test.param)); });

TEST(VulkanPrograms, GetFullSubgroupsOfTheReportedSize) {
  MockDriver mock;
  VkPipelineShaderStageCreateFlags flags = 0;
  MOCK_VULKAN(mock, vkCreateComputePipelines,
              [&](auto real, auto device, auto cache, auto count, auto info, auto... rest) {
                flags = info->stage.flags;
                return real(device, cache, count, info, rest...);
              });
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  const Features& features = device->info().features;
  if (!features.full_subgroups || !features.subgroup_arithmetic ||
      kJobGroup % features.subgroup_size != 0)
    GTEST_SKIP() << "the device has no such subgroups";
  ProgramSource source = MapSource(Api::kVulkan, "subgroupAdd(x[i])", BindingKind::kBuffer,
                                   "#extension GL_KHR_shader_subgroup_arithmetic : require");
  source.needs = {.subgroup_arithmetic = true, .full_subgroups = true};
  const SmallJob job(*device, source, {});
  EXPECT_EQ(flags, VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT);
  EXPECT_THAT(job.Run(std::vector<float>(job.count, 1)).value(), Each(features.subgroup_size));

  source.group_threads = features.subgroup_size + 1;
  EXPECT_TRUE(HasCause(device->Compile(source, {}).status(), Cause::kProgramRefused));
}

// Runs a kernel with a tile of sums, and gives the module that the driver was handed.
std::string TiledModule(const VulkanDisguise& disguise) {
  MockDriver mock;
  Disguise(mock, disguise);
  std::string text;
  MOCK_VULKAN(mock, vkCreateShaderModule, [&](auto real, auto device, auto info, auto... rest) {
    spvtools::SpirvTools(SPV_ENV_VULKAN_1_1).Disassemble(info->pCode, info->codeSize / 4, &text);
    return real(device, info, rest...);
  });
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  const SmallJob job(*device, MapSource(Api::kVulkan, "tile(x[i])", BindingKind::kBuffer, R"(
      #extension GL_EXT_control_flow_attributes : require
      float tile(float x) {
        float sums[3][3];
        [[unroll]] for (int r = 0; r < 3; ++r) [[unroll]] for (int c = 0; c < 3; ++c) sums[r][c] = 0;
        for (int k = 0; k < int(x); ++k)
          [[unroll]] for (int r = 0; r < 3; ++r) [[unroll]] for (int c = 0; c < 3; ++c) sums[r][c] += r + c;
        return sums[2][1] - sums[1][1];
      })"),
                     {});
  EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(0));
  return text;
}

TEST(VulkanPrograms, AreUnrolledOnlyForDriversThatUnrollLate) {
  const auto driver = [](VkDriverId id) {
    return VulkanDisguise{.edit_chained = [id](VkBaseOutStructure& chained) {
      if (chained.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
        reinterpret_cast<VkPhysicalDeviceDriverProperties&>(chained).driverID = id;
    }};
  };
  const auto has_array = ContainsRegex("OpVariable [^ ]*arr[^ ]* Function");
  EXPECT_THAT(TiledModule(driver(VK_DRIVER_ID_MESA_RADV)), has_array);
  EXPECT_THAT(TiledModule(driver(VK_DRIVER_ID_MESA_V3DV)), Not(has_array));
}

TEST(VulkanPrograms, AskOnlyForTheFloatModesThatTheDriverOffers) {
  const auto offering = [](VkBool32 offered) {
    return VulkanDisguise{.edit_chained = [offered](VkBaseOutStructure& chained) {
      if (chained.sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES) return;
      reinterpret_cast<VkPhysicalDeviceFloatControlsProperties&>(chained)
          .shaderSignedZeroInfNanPreserveFloat32 = offered;
    }};
  };
  EXPECT_THAT(TiledModule(offering(VK_TRUE)), HasSubstr("SignedZeroInfNanPreserve 32"));
  EXPECT_THAT(TiledModule(offering(VK_FALSE)), Not(HasSubstr("SignedZeroInfNanPreserve 32")));
}

TEST(VulkanPrograms, CanAskForEveryModeOfFloat16) {
  const vulkan::FloatModes modes = {
      .special_halves = true, .subnormal_halves = true, .nearest_halves = true};
  std::string text;
  spvtools::SpirvTools(SPV_ENV_VULKAN_1_1)
      .Disassemble(vulkan::CompileToSpirv(MapSource(Api::kVulkan, "x[i]").text, {modes}).value(),
                   &text);
  for (const char* mode :
       {"SignedZeroInfNanPreserve 16", "DenormPreserve 16", "RoundingModeRTE 16"})
    EXPECT_THAT(text, HasSubstr(mode));
}

}  // namespace
}  // namespace litegpu
