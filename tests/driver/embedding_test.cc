// The C API on real drivers, through the test host.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cl/context.h"
#include "cl/discovery.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "litegpu/litegpu.hpp"
#include "nlohmann/json.hpp"
#include "tests/support/test_host.h"
#include "vulkan/buffer.h"
#include "vulkan/command_list.h"

namespace {
thread_local int64_t allocations = 0;
}  // namespace

// Sanitizers bring their own.
#ifndef LITEGPU_SANITIZED
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#endif

namespace litegpu {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

constexpr int kCount = 100;
constexpr size_t kBytes = kCount * sizeof(float) + LITEGPU_BUFFER_PADDING;

OwnedDelegate::Options Strict(const std::string& backend) {
  return {{"backend", backend}, {"device", "any"}, {"fallback", "error"}, {"cache_dir", "none"}};
}

// What an application would have: its own device, and buffers on it.
class Application {
 public:
  virtual ~Application() = default;
  virtual litegpu_config Config() = 0;
  virtual void* NewBuffer(float value) = 0;
  virtual float LastElement(void* buffer) = 0;
};

class OpenClApplication : public Application {
 public:
  litegpu_config Config() override { return {.opencl = &given_}; }
  void* NewBuffer(float value) override {
    std::vector<float> values(kBytes / sizeof(float), value);
    return buffers_
        .emplace_back(*cl::Create("", api_.clCreateBuffer, api_.clReleaseMemObject, context_.get(),
                                  CL_MEM_COPY_HOST_PTR, kBytes, values.data()))
        .get();
  }
  float LastElement(void* buffer) override {
    const auto queue = *cl::Create("", api_.clCreateCommandQueue, api_.clReleaseCommandQueue,
                                   context_.get(), device_, 0);
    float value = 0;
    api_.clEnqueueReadBuffer(queue.get(), static_cast<cl_mem>(buffer), CL_TRUE,
                             (kCount - 1) * sizeof(float), sizeof(float), &value, 0, nullptr,
                             nullptr);
    return value;
  }

 private:
  cl::Functions api_ = cl::Functions::Load().value();
  cl_device_id device_ = cl::FindDevices(api_).value().devices.at(0).id;
  cl::Owned<cl_context> context_ = *cl::Create("", api_.clCreateContext, api_.clReleaseContext,
                                               nullptr, 1, &device_, nullptr, nullptr);
  litegpu_opencl_device given_ = {context_.get(), device_};
  std::vector<cl::Owned<cl_mem>> buffers_;
};

class VulkanApplication : public Application {
 public:
  litegpu_config Config() override {
    VkQueue queue = VK_NULL_HANDLE;
    context_->api().vkGetDeviceQueue(context_->device(), context_->physical().queue_family, 0,
                                     &queue);
    given_ = {context_->instance().handle(),
              context_->physical().handle,
              context_->device(),
              queue,
              context_->physical().queue_family,
              0};
    return {.vulkan = &given_};
  }
  void* NewBuffer(float value) override {
    auto buffer =
        vulkan::DeviceBuffer::Allocate(context_, kBytes, vulkan::DeviceBuffer::Place::kStaging)
            .value();
    std::fill_n(reinterpret_cast<float*>(buffer->mapped()), kCount, value);
    void* handle = buffer->handle();
    buffers_[handle] = std::move(buffer);
    return handle;
  }
  float LastElement(void* buffer) override {
    return reinterpret_cast<float*>(buffers_.at(buffer)->mapped())[kCount - 1];
  }

 private:
  vulkan::ContextPtr context_ = vulkan::Context::Open(0, /*compute_queue=*/false).value();
  litegpu_vulkan_device given_{};
  std::map<void*, std::unique_ptr<vulkan::DeviceBuffer>> buffers_;
};

class Embedding : public ::testing::TestWithParam<std::string> {
 protected:
  static std::unique_ptr<Application> NewApplication() {
    if (GetParam() == "opencl") return std::make_unique<OpenClApplication>();
    return std::make_unique<VulkanApplication>();
  }
};

TEST_P(Embedding, UsesTheApplicationsBuffersWithoutCopies) {
  const std::unique_ptr<Application> application = NewApplication();
  const OwnedDelegate delegate(Strict(GetParam()), application->Config());
  ASSERT_TRUE(delegate) << delegate.error();
  TestHost host(delegate.get(), kCount);
  ASSERT_TRUE(host.Prepare()) << host.error();
  void* output = application->NewBuffer(0);
  host.SetBufferHandle(TestHost::kOutput, delegate.ImportBuffer(output, kBytes));
  std::ranges::fill(host.memory(TestHost::kB), 1);
  for (const float frame : {2.0F, 5.0F}) {
    host.SetBufferHandle(TestHost::kA,
                         delegate.ImportBuffer(application->NewBuffer(frame), kBytes));
    std::ranges::fill(host.memory(TestHost::kOutput), 77);
    ASSERT_TRUE(host.Invoke()) << host.error();
    EXPECT_EQ(application->LastElement(output), -(frame + 1));
    EXPECT_THAT(host.memory(TestHost::kA), Each(0));
    EXPECT_THAT(host.memory(TestHost::kOutput), Each(77));
    EXPECT_THAT(host.Readable(TestHost::kOutput), Each(-(frame + 1)));
  }
  EXPECT_EQ(nlohmann::json::parse(
                delegate.Report())["subgraphs"][0]["partitions"][0]["stages"][0]["dispatches"]
                .size(),
            1);
}

TEST_P(Embedding, CopiesBuffersWhereTheHostMustSeeThem) {
  const std::unique_ptr<Application> application = NewApplication();
  const OwnedDelegate delegate({{"auto_cast", "true"}, {"cache_dir", "none"}},
                               application->Config());
  TestHost host(delegate.get(), kCount);
  ASSERT_TRUE(host.Prepare()) << host.error();
  void* output = application->NewBuffer(0);
  host.SetBufferHandle(TestHost::kA, delegate.ImportBuffer(application->NewBuffer(3), kBytes));
  host.SetBufferHandle(TestHost::kOutput, delegate.ImportBuffer(output, kBytes));
  ASSERT_TRUE(host.Invoke()) << host.error();
  EXPECT_EQ(application->LastElement(output), -3);
}

TEST_P(Embedding, SharesABufferUnlessALaterNodeReadsItsInput) {
  for (const bool read_later : {false, true}) {
    const std::unique_ptr<Application> application = NewApplication();
    OwnedDelegate::Options options = Strict(GetParam());
    options.insert(options.end(), {"placement", "all"});
    const OwnedDelegate delegate(options, application->Config());
    TestHost host(delegate.get(), kCount);
    if (read_later) host.ReadAgainOnTheCpu();
    ASSERT_TRUE(host.Prepare()) << host.error();
    void* state = application->NewBuffer(3);
    host.SetBufferHandle(TestHost::kA, delegate.ImportBuffer(state, kBytes));
    host.SetBufferHandle(TestHost::kOutput, delegate.ImportBuffer(state, kBytes));
    EXPECT_EQ(host.Invoke(), !read_later);
    EXPECT_EQ(application->LastElement(state), read_later ? 3 : -3);
    if (!read_later) continue;
    EXPECT_THAT(host.error(), HasSubstr("give the output a buffer of its own"));
    void* own = application->NewBuffer(0);
    host.SetBufferHandle(TestHost::kOutput, delegate.ImportBuffer(own, kBytes));
    ASSERT_TRUE(host.Invoke()) << host.error();
    EXPECT_EQ(application->LastElement(own), -3);
  }
}

TEST_P(Embedding, RefusesABufferWithoutItsPadding) {
  const std::unique_ptr<Application> application = NewApplication();
  const OwnedDelegate delegate(Strict(GetParam()), application->Config());
  TestHost host(delegate.get(), kCount);
  ASSERT_TRUE(host.Prepare());
  host.SetBufferHandle(TestHost::kA,
                       delegate.ImportBuffer(application->NewBuffer(1), kCount * sizeof(float)));
  EXPECT_FALSE(host.Invoke());
  EXPECT_THAT(host.error(), HasSubstr("with padding"));
  EXPECT_EQ(OwnedDelegate(Strict(GetParam())).ImportBuffer(application->NewBuffer(1), kBytes), -1);
}

TEST_P(Embedding, EightThreadsShareADelegateThatGoesFirst) {
  auto delegate = std::make_unique<OwnedDelegate>(Strict(GetParam()));
  std::vector<std::unique_ptr<TestHost>> hosts;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back(
        [&,
         host = hosts.emplace_back(std::make_unique<TestHost>(delegate->get(), kCount + i)).get()] {
          EXPECT_TRUE(host->Prepare()) << host->error();
          EXPECT_THAT(delegate->Report(LITEGPU_REPORT_TIMES), HasSubstr("\"NEG\""));
        });
  }
  threads.clear();
  delegate.reset();
  for (std::unique_ptr<TestHost>& owner : hosts) {
    threads.emplace_back([host = std::move(owner)] {
      for (int call = 0; call < 50; ++call) {
        std::ranges::fill(host->memory(TestHost::kA), call);
        ASSERT_TRUE(host->Invoke()) << host->error();
        EXPECT_THAT(host->memory(TestHost::kOutput), Each(-call));
      }
    });
  }
}

TEST_P(Embedding, InferenceAllocatesNothing) {
  const OwnedDelegate delegate(Strict(GetParam()));
  TestHost host(delegate.get(), kCount);
  ASSERT_TRUE(host.Prepare() && host.Invoke());
  const int64_t before = allocations;
  ASSERT_TRUE(host.Invoke());
  EXPECT_EQ(allocations, before);
}

TEST_P(Embedding, LinesGoToTheCallback) {
  std::string lines;
  OwnedDelegate::Options options = Strict(GetParam());
  options.emplace_back("log", "INFO");
  const OwnedDelegate delegate(
      options, {.log = [](void* data, litegpu_log_level,
                          const char* line) { *static_cast<std::string*>(data) += line; },
                .log_data = &lines});
  EXPECT_THAT(lines, HasSubstr(GetParam()));
  EXPECT_THAT(OwnedDelegate(Strict("metal")).error(), HasSubstr("valid: auto, vulkan, opencl"));
}

INSTANTIATE_TEST_SUITE_P(, Embedding, ::testing::Values("vulkan", "opencl"),
                         [](const auto& test) { return test.param; });

}  // namespace

}  // namespace litegpu
