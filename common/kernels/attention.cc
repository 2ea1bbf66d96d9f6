#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/families.h"
#include "common/kernels/helpers.h"

namespace litegpu {
namespace {

// Past this many vectors of sums, a thread would spill.
constexpr int64_t kMostSums = 32;

// Lanes of a CPU cannot share their loads, which the plain products can.
bool AttentionSuits(const Op& op, const DeviceInfo& device) {
  return device.device_class != DeviceClass::kCpuLanes && op.As<Attention>()->scores.rows >= 4;
}

Config AttentionDefaults(const Op& op, const DeviceInfo& device) {
  const auto& [scores, cols] = *op.As<Attention>();
  if (HasWideThreads(device)) {
    const int width = device.traits.vector_width;
    const auto rows =
        static_cast<int>(std::clamp<int64_t>((width == 8 ? 16 : 24) / CeilDiv(cols, width), 1, 6));
    return {
        {"width", width}, {"tile_rows", rows == 5 ? 4 : rows}, {"key_vectors", width == 8 ? 2 : 4}};
  }
  const int lanes = cols > 32 ? 16 : 8;
  const bool plenty = scores.batch * scores.rows >= 64 * int64_t{device.traits.cores};
  return {{"width", 4},
          {"tile_rows", plenty ? 4 : 2},
          {"key_vectors", 1},
          {"lanes", lanes},
          {"group_y", 64 / lanes}};
}

absl::Status EmitAttention(const Op& op, const Config& config, Scheduler& scheduler) {
  const auto& [scores, cols] = *op.As<Attention>();
  const int width = config.at("width");
  const int source_width = HasWideThreads(scheduler.device()) ? 1 : DividingWidth(4, scores.depth);
  const int64_t lanes = config.at("lanes");
  const int64_t value_vectors = CeilDiv(cols, lanes * width);
  const int64_t group_rows = int64_t{config.at("group_y")} * config.at("tile_rows");
  const int64_t block_keys = lanes * width * config.at("key_vectors");
  if (value_vectors * config.at("tile_rows") > kMostSums)
    return Unsupported("the values are too wide for this tile");

  KernelWriter kernel = scheduler.Kernel("attention", config);
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Define("SOURCE_WIDTH", source_width);
  kernel.Define("SourceVector", TypeName(Arithmetic::kFloat, source_width));
  kernel.Define("TILE_ROWS", config.at("tile_rows"));
  kernel.Define("KEY_VECTORS", config.at("key_vectors"));
  kernel.Define("VALUE_VECTORS", value_vectors);
  kernel.Define("ROW_LOOP", HasWideThreads(scheduler.device()) ? "NO_UNROLL" : "UNROLL");
  kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, width));
  kernel.Define("SLICES", 1);
  kernel.Include("slices");
  kernel.Size("ROWS", scores.rows);
  kernel.Size("DEPTH", scores.depth);
  kernel.Size("KEYS", scores.cols);
  kernel.Size("COLS", cols);
  kernel.Input("queries", op.inputs[0], scores.depth, source_width);
  kernel.Input("keys", op.inputs[1], scores.cols, width);
  kernel.Formula("score", op.inputs[2], scores.cols, width, 1);
  kernel.Input("values", op.inputs[3], cols, width);
  kernel.Output(op, cols, width);
  return scheduler.Launch(kernel, {1, CeilDiv(scores.rows, group_rows), scores.batch},
                          {lanes, config.at("group_y"), 1},
                          {Flops(op), lanes > 1 ? group_rows * (block_keys + lanes + 2) * 4 : 0,
                           CeilDiv(scores.cols, block_keys) * (scores.depth + block_keys + 2)});
}

}  // namespace

Variant AttentionVariant() {
  return {"attention",
          {kWidths,
           {"tile_rows", {1, 2, 3, 4, 6}},
           {"key_vectors", {1, 2, 4}},
           {"lanes", {1, 4, 8, 16}},
           {"group_y", {1, 4, 8, 16}}},
          Is<Attention>,
          AttentionSuits,
          AttentionDefaults,
          EmitAttention};
}

}  // namespace litegpu
