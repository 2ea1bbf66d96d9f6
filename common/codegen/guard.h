#ifndef LITEGPU_COMMON_CODEGEN_GUARD_H_
#define LITEGPU_COMMON_CODEGEN_GUARD_H_

// What a kernel watches, and the record that it leaves for the host: words that start out as 0.

#include <cstdint>

#include "common/graph/expression.h"

namespace litegpu {

struct Guard {
  // With kInRange, what is watched in place of sums is scaled to overflow unless it is in range.
  enum class Sums { kUnwatched, kHalf, kWinograd, kInRange };

  // Each thread finds the largest magnitude, or peak, of its stores and of its sums. The record
  // has a flag for each class of peak that some thread had. Only a sample flags kOrdinary.
  enum Peak { kTiny, kOrdinary, kHuge, kPeakClasses };
  static constexpr int kStoreFlags = 0;
  static constexpr int kSumFlags = kPeakClasses;

  // The record of Winograd's patches has a flag for each exponent that a patch's peak had, and
  // then the bits of the sampled patches' peaks.
  static constexpr int kExponents = 256;

  bool watches_peaks() const { return narrowed || sums != Sums::kUnwatched; }
  // The size of the record; 0 if nothing is watched.
  int64_t words() const {
    if (sampled_patches > 0) return kExponents + sampled_patches;
    return watches_peaks() ? 2 * kPeakClasses : 0;
  }

  // Whether it stores a Value::narrowed tensor.
  bool narrowed = false;
  Sums sums = Sums::kUnwatched;
  // With Sums::kHalf, the tensor whose products are summed.
  ValueId source = -1;
  int64_t sampled_patches = 0;
  // The dispatch is a further part of the one before it, and shares its record.
  bool continues = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_GUARD_H_
