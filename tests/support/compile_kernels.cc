// Compiles the default kernels of each case given, and runs nothing. So it works
// on a driver that only pretends to have a card.
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/kernels/scheduler.h"
#include "common/passes/passes.h"
#include "conformance/case.h"
#include "vulkan/backend.h"

namespace litegpu {
namespace {

absl::Status Compile(const std::string& text, Device& device) {
  ASSIGN_OR_RETURN(const conformance::Case test, conformance::Case::Parse(text, 0));
  ASSIGN_OR_RETURN(Stage stage, test.Lower());
  const Target target = {device.info(), test.Has("fp16")};
  Optimize(stage.graph, {.max_bindings = target.device.limits.bindings,
                         .half_storage = target.half_storage,
                         .keep_fragile_images = false});
  Scheduler scheduler(stage.graph, target);
  for (const Op& op : stage.graph.ops) RETURN_IF_ERROR(scheduler.Schedule(op));
  for (const Dispatch& dispatch : scheduler.dispatches()) {
    absl::FPrintF(stderr, "Compiling %s\n", dispatch.choice);
    RETURN_IF_ERROR(device.Compile(dispatch.Source(Api::kVulkan), {}).status());
  }
  return absl::OkStatus();
}

}  // namespace

}  // namespace litegpu

int main(int count, char** words) {
  const auto device = litegpu::vulkan::OpenDevice(0);
  absl::Status status = device.status();
  for (int i = 1; i < count && status.ok(); ++i) status = litegpu::Compile(words[i], **device);
  absl::FPrintF(stderr, "%s\n", status.ToString());
  return status.ok() ? 0 : 1;
}
