#ifndef LITEGPU_COMMON_KERNELS_BASE_LAUNCHER_H_
#define LITEGPU_COMMON_KERNELS_BASE_LAUNCHER_H_

#include <cstdint>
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

  // `path` is the kernel's file in shaders/, less its ending.
  KernelWriter Kernel(absl::string_view path) const { return {graph_, target_, path, options_}; }
  Operand Scratch(DataType type, int64_t count);
  absl::Status Launch(KernelWriter& kernel, const Grid& groups, const Grid& group_size,
                      const Cost& cost);

 protected:
  // Leaves the dispatches as they were if it fails.
  absl::Status Emit(const Op& op, const Choice& choice);

 private:
  Graph& graph_;
  const Target& target_;
  KernelWriter::Options options_;
  std::vector<Dispatch> dispatches_;
};

// How often each of `threads` may go round its loops before the work should be cut finer.
int64_t MostRounds(const DeviceInfo& device, int64_t threads);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_LAUNCHER_H_
