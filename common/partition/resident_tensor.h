#ifndef LITEGPU_COMMON_PARTITION_RESIDENT_TENSOR_H_
#define LITEGPU_COMMON_PARTITION_RESIDENT_TENSOR_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/engine/engine_chain.h"

namespace litegpu {

// A tensor that stays on a device between calls, and is copied only when the other side needs it.
// If its only copy is gone, all that needs its contents fails with kDataLoss. Thread-safe.
class ResidentTensor {
 public:
  // What a call does with the tensor.
  enum class Use {
    kRead,
    kWrite,    // Writes all of it, and reads none.
    kUpdate,   // Writes some of it in place.
    kReplace,  // Writes all of it to a spare buffer, since the call also reads it.
  };

  // Holds zeros, and takes no memory until it is used.
  explicit ResidentTensor(int64_t bytes) : bytes_(bytes) {}
  // For an application's buffer, which the application may change between calls.
  ResidentTensor(int64_t bytes, Home home, std::shared_ptr<const Buffer> imported);
  ResidentTensor(const ResidentTensor&) = delete;
  ResidentTensor& operator=(const ResidentTensor&) = delete;
  ~ResidentTensor();

  int64_t bytes() const { return bytes_; }
  bool imported() const { return imported_; }

  // The buffer for a call on the device of `home`, to which the contents move if they must.
  absl::StatusOr<std::shared_ptr<const Buffer>> Begin(Use use, const Home& home);
  // One of these follows a call that has written to that buffer. `bytes` is its output's size.
  // If `mirrored`, the call has also written to Mirror().
  absl::Status Commit(Use use, int64_t bytes, bool mirrored = false);
  void Spoil(const absl::Status& cause);
  // After Begin with kUpdate: whether all its floats are known to be in range. Commit forgets that,
  // and one whose guard has seen all that was written can vouch for it again.
  bool in_range() const { return in_range_; }
  void VouchInRange() { in_range_ = true; }
  // For an application's buffer: it is trusted again, as the application has been told.
  void Revive();

  // CPU memory with the contents, to read and write until Unlock. Not for an application's buffer.
  // If `overwrites`, lost contents become zeros.
  absl::StatusOr<std::byte*> Lock(bool overwrites);
  void Unlock();
  // What Lock gave last. A front end may hand that back as plain memory.
  const std::byte* locked_at() const { return locked_at_; }
  // The same for any buffer, only to read, and until the tensor is next written.
  absl::StatusOr<std::byte*> Read();
  // CPU memory for a call's copy of what it writes to the device.
  std::byte* Mirror();
  bool IsOnCpu();
  // These two work on the first bytes.
  absl::Status CopyTo(std::span<std::byte> memory);
  absl::Status CopyFrom(std::span<const std::byte> memory);
  // Not for an application's buffer.
  void Clear();

 private:
  // CPU kernels need this alignment.
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  // A recorded copy in one direction.
  struct Channel {
    std::unique_ptr<Recording> recording;
    Range range;
    bool used = false;
  };
  // All that belongs to the device, in the reverse of the order in which it must go.
  struct DeviceSide {
    Home home;
    std::shared_ptr<const Buffer> buffer = nullptr;
    std::shared_ptr<const Buffer> spare = nullptr;
    Channel up = {};
    Channel down = {};
  };

  std::span<std::byte> CpuCopy();
  absl::Status BringToCpu();
  absl::Status Loss(const absl::Status& cause) const;
  absl::Status Upload(std::span<const std::byte> memory);
  absl::Status Download(const Buffer& buffer, std::span<std::byte> memory);
  absl::Status Through(Channel& channel, const Commands& commands,
                       absl::FunctionRef<absl::Status(Recording&)> copy);

  const int64_t bytes_;
  const bool imported_ = false;
  std::mutex mutex_;
  std::vector<Line> cpu_copy_;  // Empty stands for zeros.
  std::unique_ptr<DeviceSide> device_;
  // Which sides have the contents. If neither has, `loss_` says why.
  bool on_cpu_ = true;
  bool on_device_ = false;
  absl::Status loss_;
  int locks_ = 0;
  std::atomic<const std::byte*> locked_at_ = nullptr;
  std::atomic<bool> in_range_ = false;  // Of the device's copy.
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_RESIDENT_TENSOR_H_
