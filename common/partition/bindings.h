#ifndef LITEGPU_COMMON_PARTITION_BINDINGS_H_
#define LITEGPU_COMMON_PARTITION_BINDINGS_H_

// Where the tensors of one call of a partition lie. A front end collects that before each call.
// Results reach them only through Commit.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/lowering/lowering.h"
#include "common/partition/resident_tensor.h"

namespace litegpu {

// A partition that assigns no more than this also copies it to the CPU in each call, so that its
// state outlives a device.
inline constexpr int64_t kMostMirroredBytes = 1 << 20;

// State that litegpu keeps for a model from call to call. One thread uses it at a time.
struct Variable {
  Variable(std::string label, DataType type, const Shape& shape)
      : label(std::move(label)),
        type(type),
        shape(shape),
        contents(ByteCount(type, ElementCount(shape))) {}

  const std::string label;
  const DataType type;
  const Shape shape;
  ResidentTensor contents;
  // Until then, reading it is an error, unless it has an initial value.
  bool has_value = false;
  ConstantPtr initial_value = nullptr;
};

struct Binding {
  static constexpr int64_t kAnySize = INT64_MAX;
  static constexpr int kNotOnDevice = -1;

  bool is_buffer() const { return capacity != kAnySize; }
  const Shape& present_shape() const { return staged_shape ? *staged_shape : shape; }
  int64_t bytes() const { return ByteCount(type, ElementCount(present_shape())); }

  int tensor;
  DataType type;
  // Neither, for what only passes from one stage to the next.
  bool is_input = false;
  bool is_output = false;
  Variable* variable = nullptr;
  // It is a variable that surely is read before it is assigned. A loop or branch may assign first.
  bool needs_value = false;

  // These four are collected. Before inference, `data` is null unless the value is known.
  Shape shape = {};
  std::byte* data = nullptr;
  ResidentTensor* resident = nullptr;
  // The size of an application's buffer. Other memory is allocated to fit.
  int64_t capacity = kAnySize;

  // `resident`, if plans may use it where it is; and the first tensor for which that is the same.
  ResidentTensor* on_device = nullptr;
  int first_sharer = kNotOnDevice;
  // A new value in CPU memory, which waits for the commit.
  std::optional<Shape> staged_shape = std::nullopt;
  std::vector<std::byte> staged = {};
};

// What a plan does with a buffer on the device.
struct ResidentPort {
  int tensor;
  int64_t bytes;
  ResidentTensor::Use use;
  // The plan needs it to be in range, and watches that it stays so.
  bool in_range = false;
  bool mirrored = false;
};

enum class Phase { kPreparing, kRunning };

class Bindings {
 public:
  explicit Bindings(const Partition& partition);

  // The partition's inputs, and then its other outputs.
  std::span<Binding* const> ports() const { return ports_; }
  Binding& operator[](int tensor) {
    return by_tensor_[tensor] != nullptr ? *by_tensor_[tensor] : Add(tensor);
  }

  // To be called once they are collected.
  absl::Status Begin(Phase phase);
  bool running() const { return phase_ == Phase::kRunning; }
  // From now on all tensors pass through CPU memory, as their values may decide shapes.
  void KeepOnCpu() { keeps_on_cpu_ = true; }
  bool keeps_on_cpu() const { return keeps_on_cpu_; }
  bool IsMirrored(const Binding& binding) const { return mirrors_ && binding.variable != nullptr; }

  // As far as it is known without a copy from the device.
  InputValue ValueOf(int tensor);
  // CPU memory with the tensor's value.
  absl::StatusOr<std::byte*> Read(int tensor);
  // CPU memory for a new value.
  std::byte* Stage(int tensor, const Shape& shape);
  // The same for the call's last step, which writes only if it succeeds: often the output itself.
  std::byte* Write(int tensor, const Shape& shape);
  // A plan is about to run on these, which must last until the commit.
  void SetInFlight(std::span<const ResidentPort> ports) { in_flight_ = ports; }

  // Forgets an attempt. `cause` is no error if the device has finished it, and it is repeated.
  void Undo(const absl::Status& cause);
  // Ends a call: undoes it if `ran` is an error, and else delivers what it has computed. `resize`
  // gives one of the front end's tensors a shape, and tells its memory.
  using Resizer = absl::FunctionRef<absl::StatusOr<std::byte*>(int tensor, const Shape& shape)>;
  absl::Status Commit(absl::Status ran, Resizer resize);

 private:
  Binding& Add(int tensor);
  absl::Status CheckCapacity(const Binding& binding) const;
  absl::Status Deliver(Binding& binding, Resizer resize) const;

  std::shared_ptr<const Subgraph> subgraph_;
  std::deque<Binding> all_;
  std::vector<Binding*> by_tensor_;
  std::vector<Binding*> ports_;
  bool mirrors_ = false;
  bool keeps_on_cpu_ = false;
  Phase phase_ = Phase::kPreparing;
  std::span<const ResidentPort> in_flight_;
  std::vector<Binding*> staged_;
};

// Whether they have memory in common.
bool Overlap(const Binding& a, const Binding& b);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_BINDINGS_H_
