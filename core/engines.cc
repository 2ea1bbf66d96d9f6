#include "core/engines.h"

#include <utility>

#include "common/runtime/device_engine.h"
#include "common/runtime/driver_check.h"
#include "core/devices.h"

namespace litegpu {

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(std::unique_ptr<Device> device,
                                                   const Options& options, const Logger& logger) {
  logger.Log(LogLevel::kInfo, "using ", Describe(device->info()));
  const bool cached = !options.cache_dir.empty() && !device->info().planning_only;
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
      .measures_speed = !device->info().software() && !device->info().planning_only};
  return std::make_unique<DeviceEngine>(std::move(device), settings);
}

}  // namespace litegpu
