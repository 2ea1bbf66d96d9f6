// Running recorded work on drivers that pose as GPUs, and that fail as those do.
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cl/discovery.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/driver/mock_driver.h"
#include "tests/driver/small_job.h"

namespace litegpu {
namespace {

using ::testing::ElementsAre;

constexpr int64_t kLargeCount = 1 << 15;

ProgramSource AddOne(Api api) { return MapSource(api, "x[i] + 1"); }

void PoseAsGpu(MockDriver& mock, bool discrete) {
  Disguise(mock, VulkanDisguise{.edit = [discrete](VkPhysicalDeviceProperties& properties) {
             properties.deviceType = discrete ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                                              : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
           }});
  Disguise(mock,
           OpenClDisguise{{CL_DEVICE_TYPE, BytesOf<cl_device_type>(CL_DEVICE_TYPE_GPU)},
                          {CL_DEVICE_HOST_UNIFIED_MEMORY, BytesOf<cl_bool>(discrete ? 0 : 1)}});
}

class Recordings : public ::testing::TestWithParam<Api> {
 protected:
  MockDriver mock_;
};

TEST_P(Recordings, ADroppedSubmissionIsAFailureOfTheDevice) {
  int until_drop = -1;
  MOCK_VULKAN(mock_, vkQueueSubmit, [&](auto real, auto queue, uint32_t count, auto... rest) {
    return real(queue, until_drop-- == 0 ? 0 : count, rest...);
  });
  MOCK_OPENCL(mock_, clFlush, [&](auto real, auto queue) {
    --until_drop;
    return real(queue);
  });
  const auto unless_dropped = [&](auto real, auto... arguments) {
    return until_drop == 0 ? CL_SUCCESS : real(arguments...);
  };
  MOCK_OPENCL(mock_, clEnqueueNDRangeKernel, unless_dropped);
  MOCK_OPENCL(mock_, clEnqueueFillBuffer, unless_dropped);
  const std::unique_ptr<Device> device = OpenFirst(GetParam());
  const SmallJob job(*device, AddOne(GetParam()), {.steps = 3, .cut = true});
  for (int dropped = 0; dropped < 3; ++dropped) {
    until_drop = dropped;
    const absl::Status status = job.Run(job.Ramp(0)).status();
    EXPECT_TRUE(HasCause(status, Cause::kDeviceFailed)) << status;
    EXPECT_EQ(job.Run(job.Ramp(5)).value(), job.Ramp(8));
  }
}

TEST_P(Recordings, OnlyADiscreteGpuNeedsCopies) {
  int copies = 0;
  MOCK_VULKAN(mock_, vkCmdCopyBuffer, Counting(copies));
  MOCK_OPENCL(mock_, clEnqueueWriteBuffer, Counting(copies));
  MOCK_OPENCL(
      mock_, clEnqueueReadBuffer,
      [&](auto real, auto queue, auto buffer, auto waits, auto at, size_t bytes, auto... rest) {
        copies += bytes >= kLargeCount ? 1 : 0;  // Not the marks.
        return real(queue, buffer, waits, at, bytes, rest...);
      });
  for (const bool discrete : {false, true}) {
    PoseAsGpu(mock_, discrete);
    const std::unique_ptr<Device> device = OpenFirst(GetParam());
    if (!discrete && !device->info().unified_memory) continue;
    copies = 0;
    const SmallJob job(*device, AddOne(GetParam()), {.count = kLargeCount, .steps = 2});
    EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(2));
    // OpenCL maps the input only after its first run; Vulkan records its copies once.
    if (GetParam() == Api::kOpenCl) copies = 0;
    EXPECT_EQ(job.Run(job.Ramp(7)).value(), job.Ramp(9));
    EXPECT_EQ(copies, discrete ? 2 : 0);
    EXPECT_EQ(job.recording->Time().value().size(), 2);
    EXPECT_EQ(job.Output(), job.Ramp(9));
  }
}

TEST_P(Recordings, AnInputLastsThoughItsMemoryIsReused) {
  const std::unique_ptr<Device> device = OpenFirst(GetParam());
  SmallJob job(*device, AddOne(GetParam()), {.count = kLargeCount, .steps = 2});
  job.recording.reset();
  job.commands.launches[1].bindings[1].range = job.commands.outputs[0] = job.commands.inputs[0];
  job.recording = device->Record(job.commands).value();
  for (const float first : {0.0F, 4.0F}) {
    EXPECT_EQ(job.Run(job.Ramp(first)).value(), job.Ramp(first + 2));
    ASSERT_TRUE(job.recording->Run().ok());
    EXPECT_EQ(job.Output(), job.Ramp(first + 2));
  }
}

TEST_P(Recordings, WeightsReachEitherKindOfMemory) {
  for (const bool discrete : {false, true}) {
    PoseAsGpu(mock_, discrete);
    const std::unique_ptr<Device> device = OpenFirst(GetParam());
    SmallJob job(*device, AddOne(GetParam()), {});
    const std::vector<float> values = job.Ramp(3);
    const std::unique_ptr<Buffer> weights =
        device
            ->Allocate(job.count * 4,
                       [&](int64_t offset, std::span<std::byte> part) {
                         std::ranges::copy(
                             std::as_bytes(std::span(values)).subspan(offset, part.size()),
                             part.begin());
                       })
            .value();
    job.recording.reset();
    job.commands.launches[0].bindings[0].range = {weights.get(), 0, job.count * 4};
    job.recording = device->Record(job.commands).value();
    EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(4));
    job.recording.reset();
  }
}

INSTANTIATE_TEST_SUITE_P(, Recordings, ::testing::Values(Api::kVulkan, Api::kOpenCl),
                         [](const auto& test) { return std::string(Name(test.param)); });

TEST(VulkanRecordings, AGpuIsPolledBeforeTheThreadSleeps) {
  MockDriver mock;
  int sleeps = 0;
  PoseAsGpu(mock, /*discrete=*/true);
  MOCK_VULKAN(mock, vkWaitForFences, Counting(sleeps));
  bool prompt = true;
  MOCK_VULKAN(mock, vkGetFenceStatus, [&](auto real, auto device, auto fence) {
    VkResult state = VK_NOT_READY;
    while (prompt && state == VK_NOT_READY) state = real(device, fence);
    return state;
  });
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  const SmallJob job(*device, AddOne(Api::kVulkan), {});
  EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(1));
  EXPECT_EQ(sleeps, 0);
  prompt = false;
  EXPECT_EQ(job.Run(job.Ramp(1)).value(), job.Ramp(2));
  EXPECT_EQ(sleeps, 1);
}

TEST(VulkanRecordings, MemoryThatIsNotCoherentIsFlushedAndInvalidated) {
  MockDriver mock;
  std::string calls;
  MOCK_VULKAN(mock, vkGetPhysicalDeviceMemoryProperties, [](auto real, auto device, auto memory) {
    real(device, memory);
    for (VkMemoryType& type : memory->memoryTypes)
      type.propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  });
  MOCK_VULKAN(mock, vkFlushMappedMemoryRanges, [&](auto real, auto... arguments) {
    calls += "flush ";
    return real(arguments...);
  });
  MOCK_VULKAN(mock, vkQueueSubmit, [&](auto real, auto... arguments) {
    calls += "submit ";
    return real(arguments...);
  });
  MOCK_VULKAN(mock, vkInvalidateMappedMemoryRanges, [&](auto real, auto... arguments) {
    calls += "invalidate ";
    return real(arguments...);
  });
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  const SmallJob job(*device, AddOne(Api::kVulkan), {});
  EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(1));
  // The staging buffer, and the marks.
  EXPECT_EQ(calls, "flush flush submit invalidate invalidate ");
}

TEST(VulkanRecordings, OnlyAnIntegratedGpusFullHeapGivesWayToItsOther) {
  MockDriver mock;
  // The real type comes second, behind one of a heap that is full.
  MOCK_VULKAN(mock, vkGetPhysicalDeviceMemoryProperties, [](auto real, auto device, auto memory) {
    real(device, memory);
    memory->memoryTypeCount = memory->memoryHeapCount = 2;
    memory->memoryTypes[1] = {memory->memoryTypes[0].propertyFlags, 1};
    memory->memoryTypes[1].propertyFlags &= ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  });
  MOCK_VULKAN(mock, vkGetBufferMemoryRequirements,
              [](auto real, auto device, auto buffer, auto needs) {
                real(device, buffer, needs);
                needs->memoryTypeBits = 0b11;
              });
  MOCK_VULKAN(mock, vkAllocateMemory, [](auto real, auto device, auto info, auto... rest) {
    if (info->memoryTypeIndex == 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateInfo moved = *info;
    moved.memoryTypeIndex = 0;
    return real(device, &moved, rest...);
  });
  PoseAsGpu(mock, /*discrete=*/true);
  EXPECT_TRUE(absl::IsResourceExhausted(OpenFirst(Api::kVulkan)->Allocate(64, {}).status()));
  PoseAsGpu(mock, /*discrete=*/false);
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  const SmallJob job(*device, AddOne(Api::kVulkan), {});
  EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(1));
}

TEST(VulkanRecordings, TimesSurviveANarrowClockWrappingAround) {
  MockDriver mock;
  Disguise(mock, VulkanDisguise{.edit = [](VkPhysicalDeviceProperties& properties) {
             properties.limits.timestampPeriod = 1000;
           }});
  MOCK_VULKAN(mock, vkGetPhysicalDeviceQueueFamilyProperties,
              [](auto real, auto device, auto count, auto families) {
                real(device, count, families);
                if (families != nullptr) families[0].timestampValidBits = 36;
              });
  MOCK_VULKAN(mock, vkGetQueryPoolResults,
              [](auto, auto, auto, auto, auto, auto, void* ticks, auto...) {
                static_cast<uint64_t*>(ticks)[0] = (uint64_t{1} << 36) - 2;
                static_cast<uint64_t*>(ticks)[1] = 3;
                return VK_SUCCESS;
              });
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  const SmallJob job(*device, AddOne(Api::kVulkan), {});
  EXPECT_THAT(job.recording->Time().value(), ElementsAre(::testing::DoubleNear(5e-6, 1e-12)));
}

TEST(VulkanRecordings, OnlyAFirstRunIsGivenTimeToCompile) {
  MockDriver mock;
  std::vector<std::chrono::nanoseconds> limits;
  MOCK_VULKAN(mock, vkWaitForFences,
              [&](auto real, auto device, auto count, auto fences, auto all, uint64_t limit) {
                limits.emplace_back(limit);
                return real(device, count, fences, all, limit);
              });
  const std::unique_ptr<Device> device = OpenFirst(Api::kVulkan);
  if (!device->info().quirks.compiles_at_launch) GTEST_SKIP() << "the driver compiles beforehand";
  const SmallJob job(*device, AddOne(Api::kVulkan), {});
  ASSERT_TRUE(job.Run(job.Ramp(0)).ok() && job.Run(job.Ramp(0)).ok());
  EXPECT_THAT(limits, ElementsAre(::testing::Gt(job.commands.timeout), job.commands.timeout));
}

TEST(OpenClRecordings, AGpuThatWasPolledIsAlsoWaitedFor) {
  MockDriver mock;
  int waits = 0;
  PoseAsGpu(mock, /*discrete=*/true);
  MOCK_OPENCL(mock, clWaitForEvents, Counting(waits));
  const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
  const SmallJob job(*device, AddOne(Api::kOpenCl), {});
  for (int run = 1; run <= 3; ++run) {
    EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(1));
    EXPECT_EQ(waits, run);
  }
}

TEST(OpenClRecordings, AWaitNeedsNoCallback) {
  MockDriver mock;
  // The event seems to be running until litegpu has stopped spinning.
  bool asked = false;
  MOCK_OPENCL(mock, clGetEventInfo,
              [&](auto real, auto event, auto name, auto room, void* state, auto needed) {
                const cl_int code = real(event, name, room, state, needed);
                if (!asked) *static_cast<cl_int*>(state) = CL_RUNNING;
                return code;
              });
  bool refuses = false;
  std::function<void()> late_callback = [] {};
  MOCK_OPENCL(mock, clSetEventCallback, [&](auto, auto, auto, auto callback, void* data) {
    asked = true;
    if (refuses) return CL_INVALID_OPERATION;
    late_callback = [=] { callback(nullptr, CL_COMPLETE, data); };
    return CL_SUCCESS;
  });
  const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
  {
    const SmallJob job(*device, AddOne(Api::kOpenCl), {});
    for (const float first : {0.0F, 3.0F}) {
      asked = false;
      EXPECT_EQ(job.Run(job.Ramp(first)).value(), job.Ramp(first + 1));
      EXPECT_TRUE(asked);
      refuses = true;
    }
  }
  late_callback();
}

TEST(OpenClRecordings, AMaliIsFlushedAfterEvery24Launches) {
  MockDriver mock;
  int flushes = 0;
  MOCK_OPENCL(mock, clFlush, Counting(flushes));
  for (const auto& [name, expected] : {std::pair{"Mali-G610", 3}, {"Another GPU", 1}}) {
    Disguise(mock, OpenClDisguise{{CL_DEVICE_TYPE, BytesOf<cl_device_type>(CL_DEVICE_TYPE_GPU)},
                                  {CL_DEVICE_VENDOR_ID, BytesOf<cl_uint>(0x13b5)},
                                  {CL_DEVICE_NAME, name},
                                  {CL_DEVICE_EXTENSIONS, ""}});
    const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
    const SmallJob job(*device, AddOne(Api::kOpenCl), {.steps = 50});
    flushes = 0;
    EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(50));
    EXPECT_EQ(flushes, expected) << name;
  }
}

TEST(OpenClRecordings, NoKernelWritesTheBufferThatItsTextureIsPartOf) {
  MockDriver mock;
  PoseAsGpu(mock, /*discrete=*/true);
  // PoCL 3.1 cannot make the image, so the launch is only bound.
  MOCK_OPENCL(mock, clCreateImage, [](auto, auto, auto, auto, auto shape, auto, cl_int* code) {
    *code = cl::Functions::Load().value().clRetainMemObject(shape->buffer);
    return shape->buffer;
  });
  std::vector<cl_mem> arguments;
  MOCK_OPENCL(mock, clSetKernelArg, [&](auto, auto, cl_uint index, auto, const void* value) {
    if (index < 2) arguments.push_back(*static_cast<const cl_mem*>(value));
    return CL_SUCCESS;
  });
  const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
  const SmallJob job(
      *device, MapSource(Api::kOpenCl, "read_imagef(x, i).x", BindingKind::kFloatTexture), {});
  std::vector<int64_t> offsets;
  for (cl_mem argument : arguments) {
    size_t offset = 0;
    cl::Functions::Load().value().clGetMemObjectInfo(argument, CL_MEM_OFFSET, sizeof(offset),
                                                     &offset, nullptr);
    offsets.push_back(static_cast<int64_t>(offset));
  }
  EXPECT_THAT(offsets, ElementsAre(job.commands.inputs[0].offset, job.commands.outputs[0].offset));
}

TEST(OpenClRecordings, ALackOfResourcesEndsTheDeviceOnlyIfItLasts) {
  MockDriver mock;
  int failures = 0;
  MOCK_OPENCL(mock, clGetEventInfo,
              [&](auto real, auto event, auto name, auto room, void* state, auto needed) {
                cl_int code = real(event, name, room, state, needed);
                if (failures == 0) return code;
                while (code == CL_SUCCESS && *static_cast<cl_int*>(state) > CL_COMPLETE)
                  code = real(event, name, room, state, needed);
                --failures;
                *static_cast<cl_int*>(state) = CL_OUT_OF_RESOURCES;
                return code;
              });
  const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
  const SmallJob job(*device, AddOne(Api::kOpenCl), {});
  failures = 1;
  const absl::Status passing = job.Run(job.Ramp(0)).status();
  EXPECT_TRUE(absl::IsResourceExhausted(passing) && !HasCause(passing, Cause::kDeviceFailed));
  EXPECT_EQ(job.Run(job.Ramp(0)).value(), job.Ramp(1));
  failures = 2;
  EXPECT_TRUE(HasCause(job.Run(job.Ramp(0)).status(), Cause::kDeviceFailed));
}

TEST(OpenClRecordings, MappedInputsAndOutputsOutliveAFailedRun) {
  MockDriver mock;
  bool failing = true;
  MOCK_OPENCL(mock, clEnqueueNDRangeKernel, [&](auto real, auto... arguments) {
    return failing ? CL_OUT_OF_RESOURCES : real(arguments...);
  });
  const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
  const SmallJob job(*device, AddOne(Api::kOpenCl), {.count = kLargeCount});
  EXPECT_FALSE(job.Run(job.Ramp(0)).ok());
  failing = false;
  for (const float first : {3.0F, 8.0F})
    EXPECT_EQ(job.Run(job.Ramp(first)).value(), job.Ramp(first + 1));
}

TEST(OpenClRecordings, CommandBuffersReplayLaunchesInOrder) {
  MockDriver mock;
  int launches = 0;
  MOCK_OPENCL(mock, clEnqueueNDRangeKernel, Counting(launches));
  if (!cl::FindDevices(cl::Functions::Load().value()).value().devices.at(0).command_buffers)
    GTEST_SKIP() << "the driver has no command buffers that work";
  const std::unique_ptr<Device> device = OpenFirst(Api::kOpenCl);
  constexpr int kSteps = 20;
  constexpr int kRuns = 200;
  const SmallJob job(*device, AddOne(Api::kOpenCl), {.steps = kSteps});
  for (int run = 0; run < kRuns; ++run) {
    const auto first = static_cast<float>(run);
    ASSERT_EQ(job.Run(job.Ramp(first)).value(), job.Ramp(first + kSteps));
  }
  EXPECT_LT(launches, kSteps * kRuns);
}

}  // namespace
}  // namespace litegpu
