#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "common/base/embedded.h"
#include "common/device/classify.h"
#include "common/device/profile.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "vulkan/memory_types.h"

namespace litegpu {
namespace {

TEST(Classify, FindsTheNearestProfileAndTheCores) {
  using enum DeviceInfo::Kind;
  struct Row {
    const char* name;
    uint32_t vendor;
    uint32_t id;
    DeviceInfo::Kind kind;
    const char* profile;
    int cores;
  };
  for (const Row& row : std::vector<Row>{
           {"NVIDIA H100 PCIe", 0x10de, 0x2331, kDiscrete, "h100", 132},
           {"NVIDIA Tegra Orin (nvgpu)", 0x10de, 0, kIntegrated, "rtx3060", 4},
           {"AMD Radeon RX 7900 XTX (RADV NAVI31)", 0x1002, 0x744c, kDiscrete, "navi31", 96},
           {"Intel(R) Arc(tm) A750 Graphics (DG2)", 0x8086, 0x56a1, kDiscrete, "intel-arc", 28},
           {"Intel(R) UHD Graphics 630 (CFL GT2)", 0x8086, 0x3e92, kIntegrated, "intel-xe", 2},
           {"Intel(R) Graphics (LNL)", 0x8086, 0x64a0, kIntegrated, "intel-xe", 8},
           {"Mali-G610 r0p0", 0xa8670000, 0, kIntegrated, "mali-g610", 4},
           {"Turnip Adreno (TM) 740", 0x5143, 0, kIntegrated, "adreno-740", 6},
           {"V3D 7.1.7", 0x14e4, 0, kIntegrated, "v3d", 1},
           {"A GPU of no known maker", 0x1234, 0, kIntegrated, "mali-g610", 1}}) {
    DeviceInfo info{
        .name = row.name, .vendor_id = row.vendor, .device_id = row.id, .kind = row.kind};
    Classify(std::nullopt, info);
    EXPECT_EQ(info.profile, row.profile) << row.name;
    EXPECT_EQ(info.traits.cores, row.cores) << row.name;
    Classify(3, info);
    EXPECT_EQ(info.traits.cores, 3) << row.name;
  }
}

TEST(Classify, OlderMobileGpusGetNoTexturesAndMoreFlushesUnderOpenCl) {
  struct Row {
    const char* name;
    bool textures;
    int launches_per_flush;
  };
  for (const Row& row : {Row{"Mali-T860", false, 24},
                         {"Mali-G72", false, 24},
                         {"Mali-G720", true, 24},
                         {"Mali-G57", true, 24},
                         {"PowerVR Rogue GE8320", false, 16},
                         {"QUALCOMM Adreno(TM) 618", true, 16},
                         {"QUALCOMM Adreno(TM) 650", true, 0}}) {
    for (const Api api : {Api::kOpenCl, Api::kVulkan}) {
      DeviceInfo info{.api = api, .name = row.name, .features = {.most_texels = 1}};
      Classify(std::nullopt, info);
      EXPECT_EQ(info.features.most_texels > 0, row.textures || api == Api::kVulkan) << row.name;
      EXPECT_EQ(info.quirks.launches_per_flush, api == Api::kOpenCl ? row.launches_per_flush : 0)
          << row.name;
    }
  }
}

TEST(Classify, EveryFamilyNamesAProfile) {
  for (const nlohmann::json& family : nlohmann::json::parse(EmbeddedText("data/gpu_families.json")))
    EXPECT_NE(FindProfile(family.at("profile").get<std::string>()), nullptr) << family;
}

TEST(Profiles, ImitationKeepsOnlyTheDriversLimitsAndQuirks) {
  DeviceInfo cpu{.name = "llvmpipe", .kind = DeviceInfo::Kind::kSoftware};
  cpu.features = {.cpu_dot = CpuDot::kAvx2, .subgroup_arithmetic = true, .subgroup_size = 8};
  Classify(2, cpu);
  ASSERT_EQ(Profiles().size(), 9);
  for (const Profile& profile : Profiles()) {
    const DeviceInfo info = Imitate(profile, cpu);
    EXPECT_EQ(info.traits.cores, profile.vulkan.traits.cores);
    EXPECT_EQ(info.traits.threads_per_core, profile.vulkan.traits.threads_per_core);
    EXPECT_EQ(info.features.cpu_dot, CpuDot::kNone);
    EXPECT_EQ(info.features.subgroup_size, 8);
    EXPECT_FALSE(info.features.half_arithmetic);
    EXPECT_EQ(info.limits.group_size, cpu.limits.group_size);
    EXPECT_EQ(info.quirks.loop_budget, cpu.quirks.loop_budget);
  }
}

VkPhysicalDeviceMemoryProperties MemoryWith(const std::vector<VkMemoryType>& types) {
  VkPhysicalDeviceMemoryProperties memory{.memoryTypeCount = static_cast<uint32_t>(types.size())};
  std::ranges::copy(types, memory.memoryTypes);
  return memory;
}

TEST(VulkanMemory, ResultsAreReadFromCachedMemoryAndWindowsAreNotUnified) {
  constexpr VkFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkFlags kCoherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkFlags kCached =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  constexpr uint32_t kAny = vulkan::kAnyMemoryType;
  const auto adreno = MemoryWith({{kLocal | kCoherent, 0}, {kLocal | kCached, 0}});
  EXPECT_EQ(vulkan::StagingMemoryType(adreno, kAny), 1);
  EXPECT_EQ(vulkan::StagingMemoryType(adreno, 0b01), 0);
  EXPECT_EQ(vulkan::UnifiedMemoryType(adreno, kAny), 0);
  EXPECT_EQ(vulkan::UnifiedCachedMemoryType(adreno, kAny), 0);  // The other is not coherent.
  const auto intel = MemoryWith({{kLocal | kCoherent, 0}, {kLocal | kCoherent | kCached, 0}});
  EXPECT_EQ(vulkan::UnifiedMemoryType(intel, kAny), 0);
  EXPECT_EQ(vulkan::UnifiedCachedMemoryType(intel, kAny), 1);
  const auto with_window =
      MemoryWith({{kLocal, 0}, {kCoherent | kCached, 1}, {kLocal | kCoherent, 2}});
  EXPECT_EQ(vulkan::UnifiedMemoryType(with_window, kAny), std::nullopt);
  EXPECT_EQ(vulkan::DeviceMemoryType(with_window, kAny), 0);
}

}  // namespace
}  // namespace litegpu
