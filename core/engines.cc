#include "core/engines.h"

#include <utility>

#include "common/runtime/device_engine.h"

namespace litegpu {

std::unique_ptr<Engine> MakeEngine(std::unique_ptr<Device> device, const Options& options,
                                   const Logger& logger) {
  logger.Log(LogLevel::kInfo, "using ", Describe(device->info()));
  DeviceInfo info = device->info();
  info.device_class = options.defaults.value_or(info.device_class);
  const DeviceEngine::Settings settings = {
      {info, options.fp16},
      options.cache_dir.empty() ? "" : options.cache_dir / "programs",
      options.tuning,
      logger};
  return std::make_unique<DeviceEngine>(std::move(device), settings);
}

}  // namespace litegpu
