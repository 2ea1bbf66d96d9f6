#include "delegate/accelerator.h"

#include <map>
#include <mutex>
#include <utility>

#include "common/base/catching.h"
#include "common/base/driver_use.h"

namespace litegpu {

namespace {

using litert::Result;

struct Registry {
  // It never goes, as a model may outlive static objects.
  static Registry& Get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Delegate>> by_folder;
};

// The host passes no words on to the application, so they go to standard error.
template <typename Function>
Result Reporting(const Function& function, Result failure = Result::kFailure) {
  const ExitGuard guard;
  const absl::Status status = Catching(function);
  if (status.ok()) return Result::kOk;
  Logger().Log(LogLevel::kError, status.message());
  return failure;
}

absl::Status CheckVersion(const litert::TableHeader& header) {
  if (header.major == litert::kMajorVersion && header.size >= sizeof(litert::Runtime))
    return absl::OkStatus();
  return Unsupported("this LiteRT has version ", header.major, ".", header.minor,
                     " of the accelerator interface, in ", header.size,
                     " bytes, and litegpu needs version ", litert::kMajorVersion,
                     ", as in LiteRT 2.3 and 2.4; Interpreter works with any");
}

std::shared_ptr<Delegate> ServerOf(const litert::Runtime& runtime,
                                   litert::Environment* environment) {
  litert::EnvironmentOptions* options = nullptr;
  litert::OptionValue folder{};
  if (runtime.get_options(environment, &options) != Result::kOk ||
      runtime.get_option(options, litert::OptionTag::kRuntimeFolder, &folder) != Result::kOk ||
      folder.type != litert::OptionValue::kText)
    return nullptr;
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.by_folder.find(folder.text);
  return found != registry.by_folder.end() ? found->second.lock() : nullptr;
}

// What the host holds for each of our buffers.
struct HeldBuffer : litert::MemoryInfo {
  explicit HeldBuffer(int64_t bytes) : resident(bytes) { handle = &resident; }

  ResidentTensor resident;
};

ResidentTensor& ResidentIn(litert::MemoryInfo* info) {
  return static_cast<HeldBuffer*>(info)->resident;
}

Result CreateModelBuffer(void*, void*, const void*, litert::BufferType, size_t bytes, size_t,
                         litert::MemoryInfo** info) {
  return Reporting([&] {
    *info = new HeldBuffer(static_cast<int64_t>(bytes));
    return absl::OkStatus();
  });
}

Result DestroyModelBuffer(litert::MemoryInfo* info) {
  const ExitGuard guard;
  delete static_cast<HeldBuffer*>(info);
  return Result::kOk;
}

Result LockModelBuffer(litert::MemoryInfo* info, litert::LockMode mode, std::byte** memory) {
  return Reporting([&]() -> absl::Status {
    ASSIGN_OR_RETURN(*memory, ResidentIn(info).Lock(mode == litert::LockMode::kWrite));
    return absl::OkStatus();
  });
}

Result UnlockModelBuffer(litert::MemoryInfo* info) {
  ResidentIn(info).Unlock();
  return Result::kOk;
}

Result ClearModelBuffer(litert::MemoryInfo* info) {
  ResidentIn(info).Clear();
  return Result::kOk;
}

template <typename T>
Result Answer(T* answer, T value) {
  *answer = value;
  return Result::kOk;
}

}  // namespace

void ServeEnvironments(const std::string& runtime_folder,
                       const std::shared_ptr<Delegate>& delegate) {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.by_folder, [](const auto& entry) { return entry.second.expired(); });
  registry.by_folder[runtime_folder] = delegate;
}

Result CreateModelDelegate(const litert::Runtime* runtime, litert::Environment* environment,
                           const std::function<absl::StatusOr<host::Delegate*>()>& make_default,
                           litert::DelegateWrapper** wrapper) {
  const Result known =
      Reporting([&] { return CheckVersion(runtime->header); }, Result::kWrongVersion);
  if (known != Result::kOk) return known;
  return Reporting([&]() -> absl::Status {
    const std::shared_ptr<Delegate> server = ServerOf(*runtime, environment);
    ASSIGN_OR_RETURN(host::Delegate* const handle,
                     server != nullptr ? server->Hold() : make_default());
    Delegate::From(handle).session().model_buffers().Connect(*runtime);
    const auto release = [](host::Delegate* held) { Delegate::From(held).Release(); };
    if (runtime->wrap_delegate(handle, release, wrapper) == Result::kOk) return absl::OkStatus();
    release(handle);
    return absl::InternalError("the host refused the delegate");
  });
}

litert::Accelerator AcceleratorTable(
    decltype(litert::Accelerator::create_delegate) create_delegate) noexcept {
  return {
      .header = {sizeof(litert::Accelerator), litert::kMajorVersion},
      .get_name = [](const void*,
                     const char** name) { return Answer<const char*>(name, "litegpu"); },
      .get_version = [](const void*,
                        litert::Version* version) { return Answer(version, {1, 0, 0}); },
      .get_hardware = [](const void*, int* kinds) { return Answer(kinds, litert::kGpuHardware); },
      .compiles_just_in_time = [](const void*, bool* compiles) { return Answer(compiles, true); },
      .create_delegate = create_delegate,
      .buffers = {.header = {sizeof(litert::BufferHandlers), litert::kMajorVersion},
                  .create = CreateModelBuffer,
                  .destroy = DestroyModelBuffer,
                  .lock = LockModelBuffer,
                  .unlock = UnlockModelBuffer,
                  .clear = ClearModelBuffer,
                  .type_count = 1,
                  .types = {litert::BufferType::kOurs}}};
}

}  // namespace litegpu
