#ifndef LITEGPU_COMMON_ENGINE_REFERENCE_ENGINE_H_
#define LITEGPU_COMMON_ENGINE_REFERENCE_ENGINE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/engine/engine.h"
#include "common/reference/reference.h"

namespace litegpu {

// Runs graphs on the CPU reference, as they were lowered.
class ReferenceEngine : public Engine {
 public:
  ReferenceEngine() { info_.limits = {.binding_bytes = INT32_MAX, .int64 = true}; }

  const DeviceInfo& device() const override { return info_; }
  absl::StatusOr<std::unique_ptr<Executable>> Compile(Graph graph) override {
    return std::make_unique<Evaluator>(std::move(graph));
  }
  int64_t uploaded_bytes() override { return 0; }

 private:
  class Evaluator : public Executable {
   public:
    explicit Evaluator(Graph graph) : graph_(std::move(graph)) {}
    absl::StatusOr<RunOutcome> Run(std::span<const std::byte* const> inputs,
                                   std::span<std::byte* const> outputs) override {
      return RunOutcome::Of(reference::RunGraph(graph_, inputs, outputs));
    }
    absl::StatusOr<PlanReport> Report(const ReportDetail&) override { return PlanReport(); }

   private:
    Graph graph_;
  };

  DeviceInfo info_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_ENGINE_REFERENCE_ENGINE_H_
