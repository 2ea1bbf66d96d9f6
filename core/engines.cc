#include "core/engines.h"

#include <utility>

#include "common/runtime/device_engine.h"
#include "core/devices.h"

namespace litegpu {

std::unique_ptr<Engine> MakeEngine(std::unique_ptr<Device> device, const Options& options,
                                   const Logger& logger) {
  logger.Log(LogLevel::kInfo, "using ", Describe(device->info()));
  const bool cached = !options.cache_dir.empty() && !device->info().planning_only;
  const DeviceEngine::Settings settings = {
      .target = {PlannedInfo(device->info(), options), options.fp16},
      .program_folder = cached ? options.cache_dir / "programs" : "",
      .tuning = options.tuning,
      .logger = logger,
      // Only a real GPU has a watchdog.
      .measures_speed = !device->info().software() && !device->info().planning_only};
  return std::make_unique<DeviceEngine>(std::move(device), settings);
}

}  // namespace litegpu
