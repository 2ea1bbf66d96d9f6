#ifndef LITEGPU_DELEGATE_PARTITION_PARTITION_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITION_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "delegate/host/empty_outputs.h"
#include "delegate/host/host_kernels.h"
#include "delegate/partition/bound_tensors.h"
#include "delegate/partition/partitioner.h"
#include "delegate/partition/size_judge.h"
#include "delegate/partition/stage_runner.h"
#include "delegate/session/session.h"

namespace litegpu {

struct PartitionReport {
  // Why it runs on the host's kernels, if it does.
  std::string fallback_cause;
  // Why it pays or does not, if it had to.
  std::string reason = {};
  // Where its stages run, if it has any.
  std::string device = {};
  int plans_made = 0;
  std::vector<PlanReport> stages;
};

// The kernel that the host runs in place of some nodes. It runs them on the
// device, or on the CPU when that fails or would not pay.
class Partition {
 public:
  // `runner` is for the piece that `params` describe, and may have planned already.
  Partition(std::shared_ptr<Session> session, std::unique_ptr<StageRunner> runner,
            const Grounds& grounds, host::Context& context, const host::DelegateParams& params);
  Partition(const Partition&) = delete;
  Partition& operator=(const Partition&) = delete;
  ~Partition();

  // To be called first, during `init`.
  absl::Status CaptureHostKernels(const Piece& piece);
  absl::Status Prepare();
  absl::Status Invoke();
  // Lets go of all that refers to the interpreter, which is about to go.
  void Close();

  absl::StatusOr<PartitionReport> Report(const ReportDetail& detail);

 private:
  // Asks the judge, if there is one. Gives false if it cannot tell before inference.
  bool Judge(HostSurroundings::Phase phase);
  void MakeOutputsDynamic();
  absl::Status SizeOutputs();
  absl::Status PrepareOnDevice();
  absl::Status InvokeOnDevice();
  // Values that decide shapes, and types that are converted, pass through the host.
  bool NeedsHostMemory() const { return dynamic_ || session_->options().auto_cast; }
  // Decides what follows an error of the device path; success means fall back.
  absl::Status GiveUp(const absl::Status& cause);

  std::shared_ptr<Session> session_;
  host::Context& context_;
  std::shared_ptr<const SharedSubgraph> shared_;
  BoundTensors bound_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  // What the host lists as outputs, with the constants that only we read.
  std::vector<int> listed_outputs_;

  std::mutex mutex_;
  std::unique_ptr<StageRunner> runner_;
  std::unique_ptr<VariablePorts> variables_;
  std::unique_ptr<host::HostKernels> host_kernels_;
  host::EmptyOutputs empty_outputs_;
  std::optional<SizeJudge> judge_;
  Verdict verdict_;
  // The sizes of its outputs depend on values.
  bool dynamic_ = false;
  // Why the device cannot serve `fallback_shapes_`. Other shapes get a new try.
  absl::Status fallback_cause_;
  std::vector<Shape> fallback_shapes_;
  bool warned_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITION_H_
