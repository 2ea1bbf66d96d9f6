#include <algorithm>

#include "common/base/integers.h"
#include "common/kernels/families.h"
#include "common/kernels/product.h"

namespace litegpu {

namespace {

bool GemvApplies(const Op& op) { return IsProduct(op) && !Product::Of(op).window; }

bool GemvSuits(const Op& op, const DeviceInfo& device) {
  const Product product = Product::Of(op);
  return !IsCpu(device) && product.rows <= 2 && product.depth >= 64;
}

Config GemvDefaults(const Op& op, const DeviceInfo& device) {
  const Product product = Product::Of(op);
  // Eight vectors fill a memory transaction; fewer make more groups.
  const int lanes = product.cols >= 32 * int64_t{device.traits.cores} ? 8 : 4;
  const int threads = device.device_class == DeviceClass::kDesktop &&
                              device.limits.group_size >= 256 && product.depth >= 512
                          ? 256
                          : 64;
  return {{"width", product.grouped ? DividingWidth(4, product.cols) : 4},
          {"lanes", lanes},
          {"slices", threads / lanes}};
}

absl::Status EmitGemv(const Op& op, const Config& config, Scheduler& scheduler) {
  const Product product = Product::Of(op);
  const int width = config.at("width");
  const int64_t lanes = config.at("lanes");
  const int64_t slices = config.at("slices");
  KernelWriter kernel = scheduler.Kernel("gemv", config);
  kernel.Define("SLICES", slices);
  kernel.Include("slices");
  RETURN_IF_ERROR(DefineProduct(scheduler, kernel, op, product, {width, 1, 0, 1}).status());
  return scheduler.Launch(
      kernel, {CeilDiv(product.cols, lanes * width), product.rows, product.batch},
      {lanes, slices, 1}, {product.flops(), lanes * slices * width * 4, product.depth / slices});
}

}  // namespace

Variant GemvVariant() {
  return {"gemv",       {kWidths, {"lanes", {1, 4, 8, 16, 32}}, {"slices", {1, 4, 8, 16, 32, 64}}},
          GemvApplies,  GemvSuits,
          GemvDefaults, EmitGemv};
}

}  // namespace litegpu
