#ifndef LITEGPU_CONFORMANCE_RUNNER_H_
#define LITEGPU_CONFORMANCE_RUNNER_H_

#include <string>

#include "common/runtime/device_engine.h"
#include "conformance/case.h"

namespace litegpu::conformance {

struct Outcome {
  enum Verdict { kPassed, kFailed, kUnsupported };

  Verdict verdict = kPassed;
  std::string message = {};
};

// Runs the case on the device, fused, and holds it to the unfused reference.
Outcome RunCase(const Case& test, DeviceEngine& engine);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_RUNNER_H_
