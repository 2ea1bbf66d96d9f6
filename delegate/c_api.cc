// Every symbol that the library exports.

#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include <filesystem>
#include "absl/strings/escaping.h"
#include "cl/backend.h"
#include "common/base/catching.h"
#include "common/base/driver_use.h"
#include "common/base/interrupt.h"
#include "delegate/accelerator.h"
#include "delegate/backends/device_report.h"
#include "delegate/backends/engines.h"
#include "delegate/report.h"
#include "litegpu/litegpu.h"
#include "vulkan/backend.h"

namespace litegpu {

namespace {

thread_local std::string last_error;

// What `function` gives, or else `failure`.
template <typename Result, typename Function>
Result Or(Result failure, const Function& function) {
  const ExitGuard guard;
  const auto result = Catching(function);
  if (result.ok()) return *result;
  Catching([&] {
    last_error = std::string(result.status().message());
    return absl::OkStatus();
  }).IgnoreError();
  return failure;
}

absl::StatusOr<char*> Copy(const absl::StatusOr<std::string>& text) {
  RETURN_IF_ERROR(text.status());
  char* copy = strdup(text->c_str());
  if (copy == nullptr) return absl::ResourceExhaustedError("the host ran out of memory");
  return copy;
}

absl::StatusOr<Delegate*> FromHandle(TfLiteDelegate* handle) {
  if (handle == nullptr) return Invalid("the delegate is null");
  return &Delegate::From(reinterpret_cast<host::Delegate*>(handle));
}

absl::StatusOr<Options> OptionsOf(const litegpu_config& config) {
  std::vector<std::pair<std::string, std::string>> list;
  for (size_t i = 0; i < config.option_count; ++i) {
    if (config.keys == nullptr || config.values == nullptr || config.keys[i] == nullptr ||
        config.values[i] == nullptr)
      return Invalid("option ", i, " is null");
    list.emplace_back(config.keys[i], config.values[i]);
  }
  return ParseOptions(list);
}

absl::StatusOr<std::unique_ptr<Device>> AdoptGivenDevice(const litegpu_config& config) {
  RETURN_IF_ERROR(BeginDriverUse());
  if (config.opencl != nullptr)
    return cl::AdoptDevice(config.opencl->context, config.opencl->device);
  const litegpu_vulkan_device& given = *config.vulkan;
  return vulkan::AdoptDevice({given.instance, given.physical_device, given.device, given.queue,
                              given.queue_family, given.has_int64 != 0});
}

absl::StatusOr<int> MergeTuning(const Options& options, const char* from, const char* into) {
  if ((from == nullptr || into == nullptr) && options.tuning.file.empty())
    return Invalid("the delegate has no tuning file, as it has no cache_dir");
  if (from != nullptr && !std::filesystem::exists(from))
    return Invalid("there is no file '", absl::Utf8SafeCEscape(from), "'");
  ASSIGN_OR_RETURN(const TuningResults source,
                   LoadResults(from != nullptr ? from : options.tuning.file));
  if (from != nullptr) {
    RETURN_IF_ERROR(WithContext(
        absl::StrCat("the tuning file '", absl::Utf8SafeCEscape(from), "' is not imported"),
        source.CheckBackends()));
  }
  RETURN_IF_ERROR(
      UpdateResults(into != nullptr ? std::filesystem::absolute(into) : options.tuning.file,
                    [&](TuningResults& results) { results.Merge(source); }));
  return static_cast<int>(source.size());
}

// With null, the options are those of LITEGPU_OPTIONS.
absl::StatusOr<host::Delegate*> Create(const litegpu_config* given) {
  litegpu_config config{};
  if (given != nullptr) {
    if (given->size == 0) return Invalid("litegpu_config.size is not set");
    std::memcpy(&config, given, std::min(given->size, sizeof(config)));
  }
  ASSIGN_OR_RETURN(const Options options, OptionsOf(config));
  if (config.opencl != nullptr && config.vulkan != nullptr)
    return Invalid("both an OpenCL and a Vulkan device are given");
  Logger::Sink sink;
  if (config.log != nullptr) {
    sink = [log = config.log, data = config.log_data](LogLevel level, const std::string& line) {
      log(data, static_cast<litegpu_log_level>(level), line.c_str());
    };
  }
  const Logger logger(options.log, sink, options.progress);

  // A device that the application handed in has no successor.
  const bool given_device = config.opencl != nullptr || config.vulkan != nullptr;
  EngineSource ranked = given_device ? nullptr : RankedEngines(options, logger);
  absl::StatusOr<std::unique_ptr<Engine>> engine =
      Catching([&]() -> absl::StatusOr<std::unique_ptr<Engine>> {
        if (!given_device) return ranked();
        ASSIGN_OR_RETURN(std::unique_ptr<Device> device, AdoptGivenDevice(config));
        return MakeEngine(std::move(device), options, logger);
      });
  if (!engine.ok()) {
    if (!options.fall_back) return engine.status();
    logger.Log(LogLevel::kWarning, "models run on the CPU: ", engine.status().message());
  }
  return Delegate::Create(
      std::make_shared<Session>(options, logger, std::move(engine), std::move(ranked)));
}

}  // namespace

extern "C" {

const char* litegpu_version() { return LITEGPU_VERSION; }

int litegpu_api_version() { return LITEGPU_API_VERSION; }

const char* litegpu_last_error() { return last_error.c_str(); }

TfLiteDelegate* litegpu_create(const litegpu_config* config) {
  return reinterpret_cast<TfLiteDelegate*>(
      Or<host::Delegate*>(nullptr, [&] { return Create(config); }));
}

void litegpu_destroy(TfLiteDelegate* delegate) {
  if (delegate != nullptr) (*FromHandle(delegate))->Release();
}

void litegpu_cancel(TfLiteDelegate* delegate) {
  if (delegate != nullptr) ++(*FromHandle(delegate))->session().cancellations();
}

void litegpu_set_cancel_check(int (*check)(void*), void* data) {
  const ExitGuard guard;
  SetCancelCheck({check, data});
}

int litegpu_import_buffer(TfLiteDelegate* delegate, void* buffer, size_t bytes) {
  return Or(-1, [&]() -> absl::StatusOr<int> {
    ASSIGN_OR_RETURN(Delegate* const ours, FromHandle(delegate));
    RETURN_IF_ERROR(ours->session().engines()->Current().status());
    return ours->session().handles().Import(buffer, static_cast<int64_t>(bytes));
  });
}

int litegpu_serve_environments(TfLiteDelegate* delegate, const char* runtime_folder) {
  return Or(-1, [&]() -> absl::StatusOr<int> {
    ASSIGN_OR_RETURN(Delegate* const ours, FromHandle(delegate));
    if (runtime_folder == nullptr) return Invalid("the folder is null");
    ServeEnvironments(runtime_folder, ours->shared_from_this());
    return 0;
  });
}

int litegpu_merge_tuning(TfLiteDelegate* delegate, const char* from, const char* into) {
  return Or(-1, [&]() -> absl::StatusOr<int> {
    ASSIGN_OR_RETURN(Delegate* const ours, FromHandle(delegate));
    return MergeTuning(ours->session().options(), from, into);
  });
}

char* litegpu_tuning_fit(TfLiteDelegate* delegate, const char* path) {
  return Or<char*>(nullptr, [&]() -> absl::StatusOr<char*> {
    ASSIGN_OR_RETURN(Delegate* const ours, FromHandle(delegate));
    if (path == nullptr) return Invalid("the path is null");
    ASSIGN_OR_RETURN(const TuningResults results, LoadResults(path));
    const absl::StatusOr<Engine*> engine = ours->session().engines()->Current();
    const TuningResults::Fit fit =
        engine.ok() ? results.FitFor(DeviceKey::Of((*engine)->device())) : TuningResults::Fit();
    return Copy(JsonText({{"exact", fit.exact}, {"similar", fit.similar}}));
  });
}

char* litegpu_devices() {
  return Or<char*>(nullptr, [] { return Copy(DevicesJson(ListDevices())); });
}

char* litegpu_report(TfLiteDelegate* delegate, unsigned flags) {
  return Or<char*>(nullptr, [&]() -> absl::StatusOr<char*> {
    ASSIGN_OR_RETURN(Delegate* const ours, FromHandle(delegate));
    return Copy(ReportJson(
        *ours, {(flags & LITEGPU_REPORT_TIMES) != 0, (flags & LITEGPU_REPORT_SOURCES) != 0,
                (flags & LITEGPU_REPORT_PEAKS) != 0}));
  });
}

void litegpu_free(char* text) { std::free(text); }

// NOLINTNEXTLINE(readability-identifier-naming): the host looks for this name.
TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                              size_t count, void (*report_error)(const char*)) {
  const litegpu_config config = {
      .size = sizeof(config), .keys = keys, .values = values, .option_count = count};
  TfLiteDelegate* delegate = litegpu_create(&config);
  if (delegate == nullptr && report_error != nullptr) report_error(litegpu_last_error());
  return delegate;
}

// NOLINTNEXTLINE(readability-identifier-naming)
void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) { litegpu_destroy(delegate); }

// NOLINTNEXTLINE(readability-identifier-naming): CompiledModel looks for this name.
extern const litert::Accelerator LiteRtAcceleratorImpl =
    AcceleratorTable([](const litert::Runtime* runtime, litert::Environment* environment,
                        const void*, void*, litert::DelegateWrapper** wrapper) {
      return CreateModelDelegate(runtime, environment, [] { return Create(nullptr); }, wrapper);
    });

}  // extern "C"

}  // namespace litegpu
