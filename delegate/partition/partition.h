#ifndef LITEGPU_DELEGATE_PARTITION_PARTITION_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITION_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "delegate/host/host_kernels.h"
#include "delegate/partition/stage_runner.h"
#include "delegate/session/session.h"

namespace litegpu {

// A subgraph as it was read, which its partitions share.
struct SharedSubgraph {
  Subgraph subgraph;
  std::vector<int> constant_producers;
};

struct PartitionReport {
  // Why it runs on the host's kernels, if it does.
  std::string fallback_cause;
  int plans_made = 0;
  std::vector<PlanReport> stages;
};

// The kernel that the host runs in place of some nodes. It runs them on the
// device, or on the host's own kernels when that fails.
class Partition {
 public:
  static absl::StatusOr<std::shared_ptr<Partition>> Create(
      const std::shared_ptr<Session>& session, std::shared_ptr<const SharedSubgraph> shared,
      host::Context& context, const host::DelegateParams& params);

  Partition(std::shared_ptr<Session> session, std::shared_ptr<const SharedSubgraph> shared,
            host::Context& context);
  Partition(const Partition&) = delete;
  Partition& operator=(const Partition&) = delete;
  ~Partition();

  absl::Status Prepare();
  absl::Status Invoke();
  // Lets go of all that refers to the interpreter, which is about to go.
  void Close();

  absl::StatusOr<PartitionReport> Report(const ReportDetail& detail);

 private:
  std::unique_lock<std::mutex> Lock();
  absl::Status PrepareOnDevice();
  absl::Status InvokeOnDevice();
  // Visits the tensors that are bound to an application's buffer.
  absl::Status ForEachHandle(const std::vector<int>& tensors,
                             absl::FunctionRef<absl::Status(host::Tensor&)> visit) const;
  // Copies those tensors to the host before `run`, and back after it.
  absl::Status ThroughHostMemory(absl::FunctionRef<absl::Status()> run) const;
  // Decides what follows an error of the device path; success means fall back.
  absl::Status GiveUp(const absl::Status& cause);

  std::shared_ptr<Session> session_;
  std::shared_ptr<const SharedSubgraph> shared_;
  host::Context& context_;
  const host::Delegate* delegate_ = nullptr;
  std::vector<int> nodes_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  // What the host lists as outputs, with the constants that only we read.
  std::vector<int> listed_outputs_;

  std::mutex mutex_;
  std::unique_ptr<StageRunner> runner_;
  std::unique_ptr<host::HostKernels> host_kernels_;
  bool dynamic_ = false;
  // An error for the present shapes, or for good if the device has failed.
  absl::Status fallback_cause_;
  std::vector<Shape> fallback_shapes_;
  bool device_failed_ = false;
  bool warned_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITION_H_
