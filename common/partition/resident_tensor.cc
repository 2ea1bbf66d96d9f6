#include "common/partition/resident_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "common/base/driver_use.h"
#include "common/graph/precision_policy.h"

namespace litegpu {

namespace {

bool AllInRange(std::span<const std::byte> bytes) {
  const std::span floats(reinterpret_cast<const float*>(bytes.data()),
                         bytes.size() / sizeof(float));
  return std::ranges::all_of(floats, [](float value) { return std::abs(value) < kKnownRange; });
}

bool AllZero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte value) { return value == std::byte{0}; });
}

}  // namespace

ResidentTensor::ResidentTensor(int64_t bytes, Home home, std::shared_ptr<const Buffer> imported)
    : bytes_(bytes),
      imported_(true),
      device_(std::make_unique<DeviceSide>(DeviceSide{std::move(home), std::move(imported)})),
      on_cpu_(false),
      on_device_(true) {}

ResidentTensor::~ResidentTensor() {
  if (DriversAreGone()) std::ignore = device_.release();
}

std::span<std::byte> ResidentTensor::CpuCopy() {
  // CPU kernels may read a little past the end.
  cpu_copy_.resize(bytes_ / sizeof(Line) + 2);
  return {reinterpret_cast<std::byte*>(cpu_copy_.data()), static_cast<size_t>(bytes_)};
}

// Without the cause's mark, which would count against the device that is to take over.
absl::Status ResidentTensor::Loss(const absl::Status& cause) const {
  return absl::DataLossError(absl::StrCat("the only copy of a buffer of ", bytes_,
                                          " bytes was on the device: ", cause.message()));
}

// Weights and caches are copied once, so only a second copy keeps its staging memory.
absl::Status ResidentTensor::Through(Channel& channel, const Commands& commands,
                                     absl::FunctionRef<absl::Status(Recording&)> copy) {
  RETURN_IF_ERROR(BeginDriverUse());
  const Range& range = commands.inputs.empty() ? commands.outputs[0] : commands.inputs[0];
  std::unique_ptr<Recording> recording = std::move(channel.recording);
  if (recording == nullptr || channel.range.buffer != range.buffer ||
      channel.range.bytes != range.bytes) {
    ASSIGN_OR_RETURN(recording, device_->home.device->Record(commands));
  }
  RETURN_IF_ERROR(copy(*recording));
  channel.range = range;
  if (std::exchange(channel.used, true)) channel.recording = std::move(recording);
  return absl::OkStatus();
}

absl::Status ResidentTensor::Upload(std::span<const std::byte> memory) {
  device_->home.traffic->to_device += std::ssize(memory);
  return Through(
      device_->up,
      {.inputs = {{device_->buffer.get(), 0, std::ssize(memory)}}, .shares_buffers = true},
      [&](Recording& recording) {
        std::memcpy(recording.Input(0), memory.data(), memory.size());
        return recording.Run();
      });
}

absl::Status ResidentTensor::Download(const Buffer& buffer, std::span<std::byte> memory) {
  device_->home.traffic->to_cpu += std::ssize(memory);
  const absl::Status status = Through(
      device_->down, {.outputs = {{&buffer, 0, std::ssize(memory)}}, .shares_buffers = true},
      [&](Recording& recording) {
        RETURN_IF_ERROR(recording.Run());
        std::memcpy(memory.data(), recording.Output(0), memory.size());
        return absl::OkStatus();
      });
  return status.ok() ? status : Loss(status);
}

absl::Status ResidentTensor::BringToCpu() {
  if (on_cpu_) return absl::OkStatus();
  if (!on_device_) return loss_;
  RETURN_IF_ERROR(Download(*device_->buffer, CpuCopy()));
  on_cpu_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Buffer>> ResidentTensor::Begin(Use use, const Home& home) {
  const std::lock_guard lock(mutex_);
  if (device_ == nullptr || device_->home.device != home.device) {
    if (imported_) return Invalid("an imported buffer is on another device");
    if (use != Use::kWrite) RETURN_IF_ERROR(BringToCpu());
    if (on_device_) loss_ = Loss(absl::AbortedError("a call that was to write it has failed"));
    on_device_ = false;
    device_ = std::make_unique<DeviceSide>(DeviceSide{home});
  }
  std::shared_ptr<const Buffer>& buffer = use == Use::kReplace ? device_->spare : device_->buffer;
  if (buffer == nullptr) {
    ASSIGN_OR_RETURN(buffer, home.device->Allocate(home.device->info().BoundBytes(bytes_), {}));
  }
  if (!on_device_ && (use == Use::kRead || use == Use::kUpdate)) {
    if (!on_cpu_) return loss_;
    const std::vector<std::byte> zeros(cpu_copy_.empty() ? bytes_ : 0);
    const std::span<const std::byte> contents =
        cpu_copy_.empty() ? std::span(zeros) : std::span<const std::byte>(CpuCopy());
    RETURN_IF_ERROR(Upload(contents));
    in_range_ = use == Use::kUpdate && AllInRange(contents);
    on_device_ = true;
  }
  return buffer;
}

absl::Status ResidentTensor::Commit(Use use, int64_t bytes, bool mirrored) {
  const std::lock_guard lock(mutex_);
  if (use == Use::kReplace && imported_) {
    const std::span<std::byte> memory = CpuCopy().first(bytes);
    RETURN_IF_ERROR(Download(*device_->spare, memory));
    if (const absl::Status status = Upload(memory); !status.ok()) return Loss(status);
  } else if (use == Use::kReplace) {
    std::swap(device_->buffer, device_->spare);
  }
  on_device_ = true;
  on_cpu_ = mirrored;
  in_range_ = false;
  // A state is seldom read, so it does not keep CPU memory as other outputs do.
  if (use != Use::kWrite && locks_ == 0 && !mirrored) cpu_copy_ = std::vector<Line>();
  return absl::OkStatus();
}

void ResidentTensor::Spoil(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  on_device_ = false;
  loss_ = Loss(cause);
}

void ResidentTensor::Revive() {
  const std::lock_guard lock(mutex_);
  on_device_ = true;
}

absl::StatusOr<std::byte*> ResidentTensor::Lock(bool overwrites) {
  const std::lock_guard lock(mutex_);
  // One who writes may write only a part.
  if (absl::Status status = BringToCpu(); !status.ok()) {
    if (!overwrites) return status;
    std::ranges::fill(CpuCopy(), std::byte{0});
  }
  std::byte* const memory = CpuCopy().data();
  // The host's kernels write under a lock for reading, when one buffer is input and output.
  on_cpu_ = true;
  on_device_ = false;
  ++locks_;
  locked_at_ = memory;
  return memory;
}

void ResidentTensor::Unlock() {
  const std::lock_guard lock(mutex_);
  if (locks_ > 0) --locks_;
  // It may have been written since a call copied it to the device.
  if (on_cpu_) on_device_ = false;
  // Applications clear a cache before its first use, and it would then be held twice.
  if (locks_ == 0 && device_ == nullptr && AllZero(CpuCopy())) cpu_copy_ = std::vector<Line>();
}

absl::StatusOr<std::byte*> ResidentTensor::Read() {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(BringToCpu());
  on_cpu_ = !imported_;
  return CpuCopy().data();
}

std::byte* ResidentTensor::Mirror() {
  const std::lock_guard lock(mutex_);
  return CpuCopy().data();
}

bool ResidentTensor::IsOnCpu() {
  const std::lock_guard lock(mutex_);
  return on_cpu_;
}

absl::Status ResidentTensor::CopyTo(std::span<std::byte> memory) {
  const std::lock_guard lock(mutex_);
  if (memory.empty()) return absl::OkStatus();
  if (imported_ && on_device_) return Download(*device_->buffer, memory);
  RETURN_IF_ERROR(BringToCpu());
  std::ranges::copy(CpuCopy().first(memory.size()), memory.begin());
  return absl::OkStatus();
}

absl::Status ResidentTensor::CopyFrom(std::span<const std::byte> memory) {
  const std::lock_guard lock(mutex_);
  if (memory.empty()) return absl::OkStatus();
  if (imported_) {
    RETURN_IF_ERROR(Upload(memory));
  } else {
    // The rest stays as it is, unless it is lost.
    if (std::ssize(memory) < bytes_ && on_device_) RETURN_IF_ERROR(BringToCpu());
    std::ranges::copy(memory, CpuCopy().begin());
  }
  on_device_ = imported_;
  on_cpu_ = !imported_;
  return absl::OkStatus();
}

void ResidentTensor::Clear() {
  const std::lock_guard lock(mutex_);
  std::ranges::fill(cpu_copy_, Line{});
  on_cpu_ = true;
  on_device_ = false;
}

}  // namespace litegpu
