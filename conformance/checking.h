#ifndef LITEGPU_CONFORMANCE_CHECKING_H_
#define LITEGPU_CONFORMANCE_CHECKING_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "common/runtime/device_engine.h"
#include "conformance/catalog.h"
#include "conformance/flags.h"

namespace litegpu::conformance {

using EngineOpener = std::function<absl::StatusOr<std::shared_ptr<DeviceEngine>>()>;

// Runs the cases, prints and writes the results, and gives the program's exit status.
absl::StatusOr<int> CheckCases(std::span<const Entry> entries, uint64_t seed, const Flags& flags,
                               const EngineOpener& open);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_CHECKING_H_
