#ifndef LITEGPU_COMMON_DEVICE_DEVICE_H_
#define LITEGPU_COMMON_DEVICE_DEVICE_H_

// What a backend provides. A backend knows no op: it compiles text, and replays
// launches between copies in and out.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/device/device_info.h"

namespace litegpu {

class Buffer {
 public:
  virtual ~Buffer() = default;
};

struct Range {
  const Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
};

inline bool Overlap(const Range& a, const Range& b) {
  return a.buffer == b.buffer && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
}

// How a kernel reads a binding. A texture is a read-only view of the same bytes in texels
// of four elements, from the start of the binding's range: a uniform texel buffer in Vulkan,
// and an image1d_buffer_t in OpenCL.
enum class BindingKind : uint8_t { kBuffer, kFloatTexture, kHalfTexture };

constexpr int64_t TexelBytes(BindingKind kind) {
  return kind == BindingKind::kHalfTexture ? 8 : 16;
}

// The members of Features that a program uses.
struct ProgramNeeds {
  ProgramNeeds& operator|=(const ProgramNeeds& other) {
    half_arithmetic |= other.half_arithmetic;
    integer_dot |= other.integer_dot;
    subgroup_arithmetic |= other.subgroup_arithmetic;
    full_subgroups |= other.full_subgroups;
    matrices |= other.matrices;
    return *this;
  }

  bool half_arithmetic = false;
  bool integer_dot = false;
  bool subgroup_arithmetic = false;
  // Every subgroup is full, and has the device's `subgroup_size`, of which a group's size
  // along X must be a multiple.
  bool full_subgroups = false;
  bool matrices = false;  // Implies `full_subgroups`.
};

// After its bindings a program is given a place for its launch's mark, and after its sizes
// Launch::MarkingGroup. END_OF_KERNEL in shaders/dialect/ leaves the mark.
struct ProgramSource {
  std::string text;
  std::vector<BindingKind> bindings = {};
  int sizes = 0;
  int64_t group_threads = 1;
  ProgramNeeds needs = {};
};

class Program {
 public:
  virtual ~Program() = default;
  // Bytes from which Device::Compile can restore the program quickly.
  virtual absl::StatusOr<std::string> Binary() const = 0;
};

using Grid = std::array<int64_t, 3>;

struct Launch {
  struct Binding {
    Range range;
    bool written = false;
  };

  // The sum of the positions of the group that leaves the mark: the last one, or else none.
  int32_t MarkingGroup(bool checked) const {
    return checked ? static_cast<int32_t>(groups[0] + groups[1] + groups[2] - 3) : -1;
  }

  const Program* program = nullptr;
  std::vector<Binding> bindings;
  std::vector<int32_t> sizes;
  Grid groups = {1, 1, 1};
  Grid group_size = {1, 1, 1};
  // Long work goes in several submissions, or a watchdog may reset the GPU.
  bool ends_submission = false;
  // A watchdog might kill it, so every run checks its mark.
  bool is_long = false;
};

// Buffers and programs must outlive the recording that is made of these. From its first run to
// its end, no other recording may run on an allocated buffer that holds its inputs or outputs,
// unless it `shares_buffers`.
struct Commands {
  size_t SubmissionCount() const;
  // Whether a launch writes to any of `range`.
  bool Overwrites(const Range& range) const;
  bool HasLongLaunch() const;

  std::vector<Range> inputs;
  std::vector<Launch> launches;
  std::vector<Range> outputs;
  std::chrono::milliseconds timeout{60'000};
  bool shares_buffers = false;
  // The first run checks the marks of all launches.
  bool checks_first_run = false;
  bool may_use_command_buffers = true;
};

// Used by one thread at a time.
class Recording {
 public:
  virtual ~Recording() = default;
  // Host memory, which may move at each run. With unified memory it can be the buffer itself,
  // but never for an input that a launch overwrites: inputs last from run to run.
  virtual std::byte* Input(size_t index) = 0;
  virtual const std::byte* Output(size_t index) = 0;
  // Copies in, launches, copies out and waits. Succeeds only if each submission, and each launch
  // that is checked, left its mark.
  virtual absl::Status Run() = 0;
  // Runs once, and gives each launch's seconds on the device.
  virtual absl::StatusOr<std::vector<double>> Time() = 0;
};

// Writes a new buffer's bytes from `offset` on to `part`. It is asked for one part after another,
// so that the host never holds them all.
using Contents = std::function<void(int64_t offset, std::span<std::byte> part)>;
inline constexpr int64_t kContentsPartBytes = 4 << 20;

// A failure that tells of a lost or hung device, or of dropped work, has Cause::kDeviceFailed.
// Safe to use from several threads. What it creates keeps the driver alive.
class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  // A buffer that is given `contents` is only to be read.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes,
                                                           const Contents& contents) = 0;
  // A buffer for inputs and outputs, which the host should be able to read quickly.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> AllocateForTransfers(int64_t bytes) {
    return Allocate(bytes, {});
  }
  // Wraps a buffer of the application's, which stays the owner. Only for a device
  // that the application handed in.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Import(void* native) = 0;
  // `binary` is empty, or is what Program::Binary gave for this source. A program that
  // the driver cannot compile, or cannot run in groups of its size, has Cause::kProgramRefused.
  virtual absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource& source,
                                                           absl::string_view binary) = 0;
  virtual absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) = 0;
};

// Fails if `source` needs what the device lacks; a driver need not notice that.
absl::Status CheckNeeds(const ProgramSource& source, const Features& features);

// Marks a compiler's failure as Cause::kProgramRefused, unless the device itself has failed.
absl::Status AsRefusal(absl::Status status);

// Gives `status` Cause::kProgramRefused, for a program that compiled but would not run. Recording
// or running can fail so.
absl::Status Blame(const Program* program, absl::Status status);
bool Blames(const absl::Status& status, const Program* program);

// An error with Cause::kDeviceFailed.
absl::Status DeviceFailure(absl::string_view message);

// The offset of each range in one staging area, and last the area's size.
std::vector<int64_t> StagingOffsets(std::span<const Range> ranges);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_DEVICE_H_
