#ifndef LITEGPU_DELEGATE_PARTITION_RESIDENT_PORTS_H_
#define LITEGPU_DELEGATE_PARTITION_RESIDENT_PORTS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/engine/engine.h"
#include "delegate/lowering/stage.h"
#include "delegate/partition/surroundings.h"

namespace litegpu {

// The inputs and outputs of a stage that stay on the device.
class ResidentPorts {
 public:
  ResidentPorts() = default;
  // Marks them in the stage's graph. The result holds for any buffers that are shared alike.
  ResidentPorts(Stage& stage, Surroundings& surroundings);

  // Binds their present buffers to `executable`, calls `run`, and tells each what became of it.
  absl::Status Around(Executable& executable, Surroundings& surroundings, const Home& home,
                      absl::FunctionRef<absl::Status()> run);
  bool empty() const { return places_.empty(); }
  // Why the last call was not run, if that was with Cause::kGuardTripped.
  const std::optional<Trip>& trip() const { return trip_; }

 private:
  // A place in the executable's list of buffers.
  struct Place {
    int tensor;
    int64_t bytes;
    ResidentTensor::Use use;
    // The plan needs it to be tame, and watches that it stays so.
    bool tame = false;
    bool mirrored = false;
  };

  int Add(const Stage::Port& port, ResidentTensor::Use use);
  void AddOutput(Stage& stage, size_t index, Surroundings& surroundings);

  std::vector<Place> places_;
  std::vector<std::shared_ptr<const Buffer>> buffers_;  // Only during a call.
  std::optional<Trip> trip_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_RESIDENT_PORTS_H_
