#ifndef LITEGPU_CONFORMANCE_PROVENANCE_H_
#define LITEGPU_CONFORMANCE_PROVENANCE_H_

#include <cstdint>

#include "conformance/flags.h"
#include "delegate/backends/device_report.h"

namespace litegpu::conformance {

// What a result needs to stand by itself: the version, date, system, seed and flags.
Json Provenance(const Flags& flags, uint64_t seed);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_PROVENANCE_H_
