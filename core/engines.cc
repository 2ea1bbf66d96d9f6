#include "core/engines.h"

#include <utility>

#include "common/runtime/device_engine.h"
#include "core/devices.h"

namespace litegpu {

std::unique_ptr<Engine> MakeEngine(std::unique_ptr<Device> device, const Options& options,
                                   const Logger& logger) {
  logger.Log(LogLevel::kInfo, "using ", Describe(device->info()));
  const bool cached = !options.cache_dir.empty() && !device->info().planning_only;
  const DeviceEngine::Settings settings = {{PlannedInfo(device->info(), options), options.fp16},
                                           cached ? options.cache_dir / "programs" : "",
                                           options.tuning,
                                           logger};
  return std::make_unique<DeviceEngine>(std::move(device), settings);
}

}  // namespace litegpu
