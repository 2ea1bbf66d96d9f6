#include "delegate/backends/engines.h"

#include <optional>
#include <utility>
#include <vector>

#include "common/base/files.h"
#include "common/os/os.h"
#include "common/runtime/device_engine.h"
#include "common/runtime/driver_check.h"
#include "delegate/backends/devices.h"

namespace litegpu {

namespace {

// Why the folders of the cache cannot be used, or with `to_fill` cannot be written to.
absl::Status CheckCache(const std::filesystem::path& cache_dir, bool to_fill) {
  for (const char* name : {"programs", "drivers"}) {
    const std::filesystem::path folder = cache_dir / name;
    RETURN_IF_ERROR(MakePrivateFolder(folder));
    if (to_fill && !os::IsWritable(folder))
      return absl::PermissionDeniedError(absl::StrCat(folder.string(), " is read-only"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(std::unique_ptr<Device> device,
                                                   const Options& options, const Logger& logger) {
  logger.Log(LogLevel::kInfo, "using ", Describe(device->info()));
  const bool cached = !options.cache_dir.empty() && !device->info().planning_only;
  if (const absl::Status usable =
          cached ? CheckCache(options.cache_dir, options.prepare) : absl::OkStatus();
      !usable.ok()) {
    if (options.prepare) return WithContext("the cache cannot be filled", usable);
    logger.Log(LogLevel::kWarning, "the cache is not used: ", usable.message());
  }
  const std::filesystem::path driver_folder = cached ? options.cache_dir / "drivers" : "";
  DeviceInfo planned = PlannedInfo(device->info(), options);
  if (!planned.planning_only) {
    ASSIGN_OR_RETURN(planned.features,
                     CheckDriver(*device, planned.features, driver_folder, logger));
  }
  const DeviceEngine::Settings settings = {
      .target = {planned, options.fp16},
      .program_folder = cached ? options.cache_dir / "programs" : "",
      .crashes = CrashLog(driver_folder),
      .tuning = options.tuning,
      .logger = logger,
      // Only a real GPU has a watchdog.
      .measures_speed = !device->info().software() && !device->info().planning_only,
      .prepares = options.prepare};
  return std::make_unique<DeviceEngine>(std::move(device), settings);
}

EngineSource RankedEngines(const Options& options, const Logger& logger) {
  return [options, logger, ranked = std::optional<std::vector<DeviceInfo>>(),
          next = size_t{0}]() mutable -> absl::StatusOr<std::unique_ptr<Engine>> {
    if (!ranked) {
      ASSIGN_OR_RETURN(ranked, RankDevices(options));
    }
    absl::Status failure;
    while (next < ranked->size()) {
      absl::StatusOr<std::unique_ptr<Device>> device = OpenDevice((*ranked)[next++]);
      absl::StatusOr<std::unique_ptr<Engine>> engine =
          device.ok() ? MakeEngine(*std::move(device), options, logger) : device.status();
      if (!engine.ok()) {
        failure.Update(engine.status());
        continue;
      }
      if (HasCause(failure, Cause::kDeviceFailed)) {
        logger.Log(LogLevel::kWarning, "models run on ", Describe((*engine)->device()), ": ",
                   failure.message());
      }
      return engine;
    }
    return failure.ok() ? absl::NotFoundError("the options allow no other device") : failure;
  };
}

}  // namespace litegpu
