// A 3 by 3 convolution as one matrix product for each of Winograd's points.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/base/window.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"

namespace litegpu {
namespace {

constexpr int64_t kFilter = 3;

int64_t Tiles(const Convolution& convolution, int64_t tile) {
  return convolution.batch * CeilDiv(convolution.window.axes[1].output, tile) *
         CeilDiv(convolution.window.axes[2].output, tile);
}

// A filter's three taps along one axis, at each point.
std::array<float, 6> AtPoints(int64_t tile, float a, float b, float c) {
  if (tile == 2) return {a, (a + b + c) / 2, (a - b + c) / 2, c};
  return {
      a / 4, -(a + b + c) / 6, -(a - b + c) / 6, (a + 2 * b + 4 * c) / 24, (a - 2 * b + 4 * c) / 24,
      c};
}

std::vector<std::byte> WeightsAtPoints(const Constant& source, const Operand& weights,
                                       const Convolution& convolution, int64_t tile) {
  const int64_t points = tile + 2;
  const int64_t inputs = convolution.in_channels;
  const int64_t outputs = convolution.out_channels;
  const int64_t pairs = inputs * outputs;
  std::vector<std::byte> bytes(points * points * pairs * sizeof(float));
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const auto tap = [&](int64_t y, int64_t x) {
      const int64_t index = (y * kFilter + x) * pairs + pair % inputs * outputs + pair / inputs;
      return static_cast<float>(
          LoadElement(weights.type, source.data(), weights.view.Address(index)).real);
    };
    std::array<std::array<float, 6>, kFilter> columns{};
    for (int64_t x = 0; x < kFilter; ++x)
      columns[x] = AtPoints(tile, tap(0, x), tap(1, x), tap(2, x));
    for (int64_t y = 0; y < points; ++y) {
      const std::array<float, 6> line = AtPoints(tile, columns[0][y], columns[1][y], columns[2][y]);
      for (int64_t x = 0; x < points; ++x)
        std::memcpy(&bytes[((y * points + x) * pairs + pair) * sizeof(float)], &line[x],
                    sizeof(float));
    }
  }
  return bytes;
}

// Gives [points, in_channels, out_channels], stored by output as models do.
Operand TransformWeights(Graph& graph, const Operand& weights, const Convolution& convolution,
                         int64_t tile) {
  const ConstantPtr source = graph.values[weights.value].constant;
  const int64_t points = (tile + 2) * (tile + 2);
  const int64_t inputs = convolution.in_channels;
  const int64_t outputs = convolution.out_channels;
  const auto transformed = std::make_shared<Constant>(
      source,
      absl::StrCat("winograd ", tile, " of ", Name(weights.type), weights.view.ToString(), " by ",
                   outputs),
      [=] { return WeightsAtPoints(*source, weights, convolution, tile); });
  const ValueId value =
      graph.AddValue({DataType::kFloat32, points * inputs * outputs, transformed});
  // The larger tile magnifies the rounding of float16 weights too much.
  if (tile > 2) graph.values[value].why_float32 = "is at the points of Winograd's larger tile";
  return {value, DataType::kFloat32,
          View(0, {{points, inputs * outputs}, {inputs, 1}, {outputs, inputs}})};
}

// Has the guard sample from 64 to 128 of the patches, or all if they are fewer.
void WatchPatches(KernelWriter& kernel, int64_t patches) {
  constexpr int64_t kMostSamples = 128;
  const int shift = std::countr_zero(std::bit_ceil<uint64_t>(CeilDiv(patches, kMostSamples)));
  kernel.Size("SAMPLE_SHIFT", shift);
  kernel.WatchPatches(CeilDiv(patches, int64_t{1} << shift));
}

// A device's traits are a tenth of its peak flops and a third of its bandwidth, for the watchdog's
// sake. A convolution at batch 1 reaches a third of the one, and a transform all of the other.
double ProductSeconds(double flops, const DeviceInfo& device) {
  return flops / (3.3 * device.traits.flops_per_second);
}

double DirectSeconds(const Op& op, bool halves, const DeviceInfo& device) {
  constexpr double kTensorCoreGain = 4;
  constexpr double kHalfGain = 1.8;
  const double gain = !halves                                  ? 1
                      : !device.features.matrix_shapes.empty() ? kTensorCoreGain
                      : device.features.half_arithmetic        ? kHalfGain
                                                               : 1;
  return ProductSeconds(Flops(op), device) / gain;
}

double WinogradSeconds(const Op& op, int64_t side, const DeviceInfo& device) {
  const double dispatch_seconds = device.device_class == DeviceClass::kMobile ? 15e-6 : 2.5e-6;
  const Convolution& convolution = *op.As<Convolution>();
  const auto points = static_cast<double>((side + 2) * (side + 2));
  const auto tiles = static_cast<double>(Tiles(convolution, side));
  const auto inputs = static_cast<double>(convolution.in_channels);
  const auto outputs = static_cast<double>(convolution.out_channels);
  const double point_seconds = points * sizeof(float) / (3 * device.traits.bytes_per_second);
  const double product = std::max(ProductSeconds(2 * points * tiles * inputs * outputs, device),
                                  point_seconds * inputs * outputs);
  return product + point_seconds * tiles * (inputs + outputs) + 2 * dispatch_seconds;
}

enum class Direction { kToPoints, kFromPoints };

struct Winograd {
  static constexpr char kName[] = "winograd";
  static Fields<Winograd> Space() {
    return {{"width", &Winograd::width, kWidths},
            {"threads", &Winograd::threads, kRowThreads},
            {"tile", &Winograd::tile, {2, 4}}};
  }
  static bool Applies(const Op& op) {
    const auto* convolution = op.As<Convolution>();
    if (convolution == nullptr || convolution->groups != 1 ||
        SourceOf(op).type() != Arithmetic::kFloat || !WeightsOf(op).Is(Opcode::kLoad))
      return false;
    const auto& [z, y, x] = convolution->window.axes;
    const auto plain = [](const WindowAxis& axis) {
      return axis.filter == kFilter && axis.stride == 1 && axis.dilation == 1;
    };
    return z == WindowAxis{} && plain(y) && plain(x);
  }

  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    // The estimates are rough, and the direct method needs no guard and less memory.
    constexpr double kLeastGain = 1.4;
    const Convolution& convolution = *op.As<Convolution>();
    const int64_t channels = std::min(convolution.in_channels, convolution.out_channels);
    if (channels < 64 || Tiles(convolution, 2) < 16 || !IsConstant(WeightsOf(op), graph))
      return false;
    const bool halves = IsLoadOf(SourceOf(op), DataType::kFloat16);
    const int64_t side = Defaults(op, device).tile;
    return DirectSeconds(op, halves, device) >= kLeastGain * WinogradSeconds(op, side, device);
  }

  static Winograd Defaults(const Op& op, const DeviceInfo& device) {
    const Convolution& convolution = *op.As<Convolution>();
    // A patch of 36 vectors would not fit a GPU's registers, nor 36 floats the smallest.
    const bool room = device.traits.registers >= 64;
    return {.width = 1,
            .threads = RowThreads(device),
            .tile = room && Tiles(convolution, 4) >= 32 ? 4 : 2};
  }

  absl::Status EmitTransform(Direction direction, const Op& op, int64_t side, int64_t channels,
                             Launcher& launcher) const {
    const Convolution& convolution = *op.As<Convolution>();
    const bool forward = direction == Direction::kToPoints;
    KernelWriter kernel = launcher.Kernel(forward ? "winograd_input" : "winograd_output");
    kernel.DefineTypes(Arithmetic::kFloat, width);
    kernel.Define("TILE", side);
    kernel.Loop("LINE_LOOP", /*unroll=*/!launcher.device().traits.slow_compiles);
    kernel.Divisor("TILES_Y", CeilDiv(convolution.window.axes[1].output, side));
    kernel.Divisor("TILES_X", CeilDiv(convolution.window.axes[2].output, side));
    DefineWindow(kernel, convolution.window, /*strides=*/Specialize::kAlways);
    kernel.Input("source", SourceOf(op), {.cols = channels, .width = width});
    if (forward) {
      WatchPatches(kernel, Tiles(convolution, side) * CeilDiv(channels, width));
    } else {
      kernel.WatchWinogradSums();
    }
    kernel.Output(op, channels, width);
    return LaunchRows(launcher, kernel,
                      {.rows = Tiles(convolution, side),
                       .cols = channels,
                       .width = width,
                       .threads = threads,
                       .work = 6 * (side + 2) * (side + 2)});
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Convolution& convolution = *op.As<Convolution>();
    if (!IsConstant(WeightsOf(op), launcher.graph()))
      return Unsupported("the weights are not constant");
    if (!launcher.graph().policy.allows_winograd()) return Unsupported("its guard has failed");
    const MatMul product = {.batch = int64_t{tile + 2} * (tile + 2),
                            .rows = Tiles(convolution, tile),
                            .depth = convolution.in_channels,
                            .cols = convolution.out_channels};
    const int64_t largest = product.batch * std::max(product.rows, product.depth) *
                            std::max(product.depth, product.cols);
    if (largest > std::min(kMaxElements, launcher.device().limits.binding_bytes / 5))
      return Unsupported("the transformed tensors are too large");

    const Operand patches =
        launcher.Scratch(DataType::kFloat32, product.batch * product.rows * product.depth);
    const Operand sums =
        launcher.Scratch(DataType::kFloat32, product.batch * product.rows * product.cols);
    RETURN_IF_ERROR(EmitTransform(Direction::kToPoints, IntoScratch(op, patches), tile,
                                  product.depth, launcher));
    Op multiply = IntoScratch(FromScratch(op, product, patches), sums);
    multiply.inputs.push_back(Expression::Load(
        TransformWeights(launcher.graph(), WeightsOf(op).operands().front(), convolution, tile)));
    RETURN_IF_ERROR(launcher.Schedule(multiply));
    return EmitTransform(Direction::kFromPoints, FromScratch(op, convolution, sums), tile,
                         product.cols, launcher);
  }

  int width = 1;
  int threads = 32;
  // The side of the square of pixels that one transform gives.
  int tile = 2;
};

}  // namespace

Variant WinogradVariant() { return VariantOf<Winograd>(); }

}  // namespace litegpu
