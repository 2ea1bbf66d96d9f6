// The library on a device that does nothing, with a clock around each `invoke` of its kernels.

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "common/runtime/device_engine.h"
#include "delegate/accelerator.h"

namespace litegpu {
namespace {

class IdleProgram : public Program {
 public:
  absl::StatusOr<std::string> Binary() const override { return ""; }
};

class IdleRecording : public Recording {
 public:
  explicit IdleRecording(const Commands& commands) {
    for (const Range& range : commands.inputs) inputs_.emplace_back(range.bytes);
    for (const Range& range : commands.outputs) outputs_.emplace_back(range.bytes);
  }

  std::byte* Input(size_t index) override { return inputs_[index].data(); }
  const std::byte* Output(size_t index) override { return outputs_[index].data(); }
  absl::Status Run() override { return absl::OkStatus(); }
  absl::StatusOr<std::vector<double>> Time() override { return Unsupported("it is idle"); }

 private:
  std::vector<std::vector<std::byte>> inputs_;
  std::vector<std::vector<std::byte>> outputs_;
};

class IdleDevice : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t, const Contents&) override {
    return std::make_unique<Buffer>();
  }
  absl::StatusOr<std::unique_ptr<Buffer>> Import(void*) override {
    return Unsupported("it is idle");
  }
  absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource&,
                                                   absl::string_view) override {
    return std::make_unique<IdleProgram>();
  }
  absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) override {
    return std::make_unique<IdleRecording>(commands);
  }

 private:
  DeviceInfo info_ = FindProfile("h100")->On(Api::kVulkan);
};

// The functions that the timed ones stand before.
decltype(host::Delegate::prepare) library_prepare = nullptr;
decltype(host::Context::replace_nodes) host_replace = nullptr;
decltype(host::Registration::invoke) library_invoke = nullptr;
std::chrono::duration<double> invoking{0};

host::Status TimedInvoke(host::Context* context, host::Node* node) {
  const auto start = std::chrono::steady_clock::now();
  const host::Status status = library_invoke(context, node);
  invoking += std::chrono::steady_clock::now() - start;
  return status;
}

host::Status TimedPrepare(host::Context* context, host::Delegate* delegate) {
  host_replace = context->replace_nodes;
  context->replace_nodes = [](host::Context* own, host::Registration kernel,
                              const host::IntArray* nodes, host::Delegate* owner) {
    library_invoke = std::exchange(kernel.invoke, TimedInvoke);
    return host_replace(own, kernel, nodes, owner);
  };
  const host::Status status = library_prepare(context, delegate);
  context->replace_nodes = host_replace;
  return status;
}

}  // namespace

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): hosts look for these names.

// Any option selects fp16.
host::Delegate* tflite_plugin_create_delegate(char**, char**, size_t options,
                                              void (*)(const char*)) {
  auto device = std::make_unique<IdleDevice>();
  const DeviceEngine::Settings settings = {.target = {device->info(), options > 0}};
  host::Delegate* const delegate = Delegate::Create(
      std::make_shared<Session>(Options{.fall_back = false, .place_all = true}, Logger(),
                                std::make_unique<DeviceEngine>(std::move(device), settings)));
  library_prepare = std::exchange(delegate->prepare, TimedPrepare);
  return delegate;
}

void tflite_plugin_destroy_delegate(host::Delegate* delegate) {
  Delegate::From(delegate).Release();
}

void litegpu_serve_environments(host::Delegate* delegate, const char* folder) {
  ServeEnvironments(folder, Delegate::From(delegate).shared_from_this());
}

extern const litert::Accelerator LiteRtAcceleratorImpl =
    AcceleratorTable([](const litert::Runtime* runtime, litert::Environment* environment,
                        const void*, void*, litert::DelegateWrapper** wrapper) {
      return CreateModelDelegate(runtime, environment, nullptr, wrapper);
    });

// Since it was last asked.
double litegpu_seconds_invoking() { return std::exchange(invoking, {}).count(); }

// NOLINTEND(readability-identifier-naming)

}  // extern "C"

}  // namespace litegpu
