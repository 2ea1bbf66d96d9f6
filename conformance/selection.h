#ifndef LITEGPU_CONFORMANCE_SELECTION_H_
#define LITEGPU_CONFORMANCE_SELECTION_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/catalog.h"
#include "conformance/flags.h"

namespace litegpu::conformance {

// The cases that the flags ask for.
absl::StatusOr<std::vector<Entry>> Select(const Flags& flags, uint64_t seed);

// Positions in `entries`: the quick set and then the rest, each shuffled, so that a run that is
// cut short has met the most ops and favoured none.
std::vector<size_t> RunOrder(std::span<const Entry> entries, uint64_t seed);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_SELECTION_H_
