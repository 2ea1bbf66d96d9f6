#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct DeltaRuleKernel {
  static constexpr char kName[] = "delta_rule";
  static Fields<DeltaRuleKernel> Space() {
    return {{"width", &DeltaRuleKernel::width, kWidths},
            {"lanes", &DeltaRuleKernel::lanes, {1, 2, 4, 8, 16}},
            {"slices", &DeltaRuleKernel::slices, {4, 8, 16, 32}, &DeltaRuleKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<DeltaRule>(op); }
  // Steps follow each other, so only the state gives a GPU its threads: eight vectors for each.
  static DeltaRuleKernel Defaults(const Op& op, const DeviceInfo& device) {
    const DeltaRule& rule = *op.As<DeltaRule>();
    const int slices = std::clamp(static_cast<int>(CeilPowerOfTwo(rule.depth) / 8), 4, 32);
    // Eight vectors of four spill out of 64 registers.
    const bool cramped = device.traits.registers <= 64;
    return {.width = cramped ? 1 : VectorWidth(device, rule.cols),
            .lanes = std::min(64 / slices, 8),
            .slices = slices};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using enum DeltaRule::Input;
    constexpr int64_t kMostHeldVectors = 64;
    const DeltaRule& rule = *op.As<DeltaRule>();
    if (rule.depth > slices * kMostHeldVectors)
      return Unsupported("a state of ", rule.depth, " rows does not fit in registers");
    KernelWriter kernel = launcher.Kernel("delta_rule");
    kernel.DefineTypes(Arithmetic::kFloat, width);
    kernel.Define("SLICES", slices);
    kernel.Define("DEPTH", rule.depth);
    kernel.Size("STEPS", rule.steps);
    kernel.Size("COLS", rule.cols);
    kernel.Input("values", op.inputs[kValues], {.cols = rule.cols, .width = width});
    kernel.Input("queries", op.inputs[kQueries], {.cols = rule.depth});
    kernel.Input("keys", op.inputs[kKeys], {.cols = rule.depth});
    kernel.Input("betas", op.inputs[kBetas], {.cols = rule.steps});
    kernel.Input("decays", op.inputs[kDecays], {.cols = rule.steps});
    kernel.Input("first_state", op.inputs[kState], {.cols = rule.cols, .width = width});
    kernel.Output(op, rule.cols, width);
    const int64_t group_cols = int64_t{lanes} * width;
    return launcher.Launch(kernel, {CeilDiv(rule.cols, group_cols), rule.batch, 1},
                           {lanes, slices, 1},
                           {.flops = Flops(op),
                            .shared_bytes = 2 * group_cols * slices * int64_t{sizeof(float)},
                            .rounds = rule.steps * (1 + width)});
  }

  int width = 1;
  int lanes = 2;
  int slices = 16;
};

}  // namespace

Variant DeltaRuleVariant() { return VariantOf<DeltaRuleKernel>(); }

}  // namespace litegpu
