#ifndef LITEGPU_DELEGATE_PARTITION_DELEGATE_KERNEL_H_
#define LITEGPU_DELEGATE_PARTITION_DELEGATE_KERNEL_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/partition/partition_runner.h"
#include "delegate/host/host_kernels.h"
#include "delegate/partition/host_bindings.h"
#include "delegate/partition/shape_decisions.h"
#include "delegate/session/session.h"

namespace litegpu {

struct PartitionReport {
  // Why it runs on the host's kernels, if it does.
  std::string fallback_cause;
  // Why it is profitable or not, if it had to be.
  std::string reason = {};
  // Where its stages run, if it has any.
  std::string device = {};
  int plans_made = 0;
  std::vector<PlanReport> stages;
};

// The kernel that the host runs in place of a partition. It runs that on the device, or on the CPU
// when that fails or would not be profitable.
class DelegateKernel {
 public:
  struct Setup {
    Partition partition;
    Decision decision;
    // Null unless the partition has been planned.
    std::unique_ptr<PartitionRunner> runner;
    // The outputs of dynamic shape whose buffers a CompiledModel hands us.
    std::vector<int> offered_outputs = {};
  };

  // To be called during `init`, while the host's nodes can be read.
  DelegateKernel(std::shared_ptr<Session> session, host::Context& context,
                 const host::DelegateParams& params, Setup setup);

  absl::Status Prepare();
  absl::Status Invoke();
  // Lets go of all that refers to the interpreter, which is about to go.
  void Close();

  absl::StatusOr<PartitionReport> Report(const ReportDetail& detail);

 private:
  bool IsOnDevice() const { return decision_.profitable && fallback_cause_.ok(); }
  std::vector<Shape> InputShapes();
  // Gives false if it cannot be told before inference whether the device is profitable.
  bool Decide();
  absl::Status SizeOutputs();
  // The host gives even an empty dynamic tensor some memory, and then refuses to read it from
  // Python unless its pointer is null. Only the host may free that, so it is hidden between calls.
  void HideEmptyOutputs();
  void RestoreEmptyOutputs();
  // If an error of the device allows it, the CPU takes over.
  void ConsiderFallback(const absl::Status& cause);

  std::shared_ptr<Session> session_;
  host::Context& context_;
  std::vector<int> outputs_;
  // What the host lists as outputs, with the constants that only we read.
  std::vector<int> listed_outputs_;
  std::vector<int> offered_outputs_;

  std::mutex mutex_;
  std::unique_ptr<PartitionRunner> runner_;
  std::unique_ptr<HostBindings> bindings_;
  std::unique_ptr<host::HostKernels> host_kernels_;
  std::map<int, std::byte*> hidden_memory_;  // By output.
  std::optional<ShapeDecisions> shape_decisions_;
  Decision decision_;
  // Why the device cannot serve `fallback_shapes_`. Other shapes get a new try.
  absl::Status fallback_cause_;
  std::vector<Shape> fallback_shapes_;
  bool warned_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_DELEGATE_KERNEL_H_
