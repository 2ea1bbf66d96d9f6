#ifndef LITEGPU_COMMON_RUNTIME_WEIGHT_STORE_H_
#define LITEGPU_COMMON_RUNTIME_WEIGHT_STORE_H_

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "common/codegen/dispatch.h"

namespace litegpu {

// The constants that are on a device, found by their contents, so that plans
// for other sizes and other interpreters upload nothing twice. Thread-safe.
class WeightStore {
 public:
  struct Resident {
    std::shared_ptr<const Buffer> buffer;
    Range range;
  };

  explicit WeightStore(Device& device) : device_(device) {}

  // For each dispatch, the places of its `constants`. Memory is freed when the last plan lets go
  // of it.
  absl::StatusOr<std::vector<std::vector<Resident>>> Place(const std::vector<Dispatch>& dispatches,
                                                           const Limits& limits);

  int64_t uploaded_bytes();

 private:
  struct Entry {
    std::weak_ptr<const Buffer> buffer;
    int64_t offset;
  };

  // Constants for one buffer, by their offsets.
  struct Batch {
    std::map<int64_t, const PackedConstants*> constants;
    int64_t bytes = 0;
  };

  absl::StatusOr<std::shared_ptr<const Buffer>> Upload(const Batch& batch);

  Device& device_;
  std::mutex mutex_;
  std::map<Digest, Entry> entries_;
  // When they were last sifted, which would be quadratic if each plan did it.
  size_t entries_in_use_ = 0;
  int64_t uploaded_bytes_ = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_WEIGHT_STORE_H_
