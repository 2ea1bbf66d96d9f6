#ifndef LITEGPU_COMMON_KERNELS_BASE_LAUNCHER_H_
#define LITEGPU_COMMON_KERNELS_BASE_LAUNCHER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/codegen/kernel_writer.h"
#include "common/kernels/base/variant.h"

namespace litegpu {

// What a launch costs and needs.
struct Cost {
  double flops = 0;
  int64_t shared_bytes = 0;
  // At most how often one thread goes round its loops.
  int64_t rounds = 0;
  // For products, the rounds of the hot loop, and of the one rolled loop in it if there is one.
  int64_t hot_rounds = 0;
  int64_t inner_trips = 0;
  // See Dispatch.
  double modelled_time = 0;
};

// What a variant uses to turn an op into dispatches.
class Launcher {
 public:
  Launcher(Graph& graph, const Target& target) : graph_(graph), target_(target) {}
  virtual ~Launcher() = default;

  // Has another variant compute a step of the op.
  virtual absl::Status Schedule(const Op& op) = 0;

  const DeviceInfo& device() const { return target_.device; }
  Graph& graph() { return graph_; }
  bool half_storage() const { return target_.half_storage; }
  std::vector<Dispatch>& dispatches() { return dispatches_; }
  // Removes those from `first` on.
  std::vector<Dispatch> TakeDispatches(size_t first);

  // `path` is the kernel's file in shaders/, less its ending.
  KernelWriter Kernel(absl::string_view path) const { return {graph_, target_, path, options_}; }
  bool for_any_size() const { return options_.varying != nullptr; }
  // As KernelWriter's, for what a variant decides before it has a kernel.
  bool Varies(const std::string& name, int64_t value) const {
    return for_any_size() && options_.varying->Varies(name, value);
  }
  bool Holds(const std::string& name, bool condition) const {
    return !Varies(name, condition ? 1 : 0) && condition;
  }
  Operand Scratch(DataType type, int64_t count);
  absl::Status Launch(KernelWriter& kernel, const Grid& groups, const Grid& group_size,
                      const Cost& cost);

 protected:
  const Target& target() const { return target_; }
  // Leaves the dispatches as they were if it fails. With `varying`, they are for any size.
  absl::Status Emit(const Op& op, const Choice& choice, VaryingSizes* varying = nullptr);

 private:
  Graph& graph_;
  const Target& target_;
  KernelWriter::Options options_;
  std::vector<Dispatch> dispatches_;
};

// Whether so few threads leave most of the device empty.
bool LeavesIdle(const DeviceInfo& device, int64_t threads);

// How often each of `threads` may go round its loops before the work should be cut finer.
int64_t MostRounds(const DeviceInfo& device, int64_t threads);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_LAUNCHER_H_
