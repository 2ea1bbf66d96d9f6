#ifndef LITEGPU_DELEGATE_BACKENDS_ENGINES_H_
#define LITEGPU_DELEGATE_BACKENDS_ENGINES_H_

#include <memory>

#include "common/base/log.h"
#include "common/engine/engine_chain.h"
#include "common/options/options.h"

namespace litegpu {

// The engine for a device, set up as the options say. Fails if the driver does not pass its check.
absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(std::unique_ptr<Device> device,
                                                   const Options& options, const Logger& logger);

// The devices that the options allow, best first.
EngineSource RankedEngines(const Options& options, const Logger& logger);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_BACKENDS_ENGINES_H_
