#ifndef LITEGPU_DELEGATE_PARTITION_SURROUNDINGS_H_
#define LITEGPU_DELEGATE_PARTITION_SURROUNDINGS_H_

#include <optional>
#include <span>

#include "delegate/host/abi.h"
#include "delegate/lowering/stage.h"
#include "delegate/partition/bound_tensors.h"
#include "delegate/partition/variable_ports.h"

namespace litegpu {

// The tensors around a partition.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual HostTensor Input(int tensor) = 0;
  // Sizes an output or a state, and gives its memory.
  virtual absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) = 0;
  // Null unless the tensor stays on the device, and then its memory is not used.
  virtual ResidentTensor* Resident(int /*tensor*/) { return nullptr; }
  // For such a tensor, the first that is bound to the same buffer.
  virtual std::optional<int> FirstSharerOf(int /*tensor*/) { return std::nullopt; }
  // For such an output, whether its memory is to get a copy all the same.
  virtual bool IsMirrored(int /*tensor*/) { return false; }
};

// The host's own tensors, and a piece's variables.
class HostSurroundings : public Surroundings {
 public:
  // Before inference, only what the host folded has its value.
  enum class Phase { kPreparing, kRunning };

  // The resident tensors among `bound` are used where they are.
  HostSurroundings(host::Context& context, Phase phase, VariablePorts& variables,
                   const BoundTensors* bound = nullptr)
      : context_(context), phase_(phase), variables_(variables), bound_(bound) {}

  bool running() const { return phase_ == Phase::kRunning; }
  HostTensor Input(int tensor) override;
  absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) override;
  ResidentTensor* Resident(int tensor) override;
  std::optional<int> FirstSharerOf(int tensor) override;
  bool IsMirrored(int tensor) override { return variables_.Has(tensor) && variables_.mirrored(); }
  // Gives the host's tensors among them their sizes, before inference.
  absl::Status Resize(std::span<const Stage::Port> outputs);

 private:
  host::Context& context_;
  Phase phase_;
  VariablePorts& variables_;
  const BoundTensors* bound_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_SURROUNDINGS_H_
