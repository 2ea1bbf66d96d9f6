#include "common/kernels/products/product.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/base/window.h"

namespace litegpu {

Product Product::Of(const Op& op) {
  if (const auto* matmul = op.As<MatMul>())
    return {matmul->batch, matmul->rows, matmul->depth, matmul->cols};
  const Convolution& convolution = *op.As<Convolution>();
  const int64_t groups = convolution.groups;
  Product product = {.batch = groups,
                     .rows = convolution.batch * convolution.window.output_pixels(),
                     .depth = convolution.in_channels / groups,
                     .cols = convolution.out_channels / groups,
                     .grouped = groups > 1};
  if (!convolution.window.pointwise()) product.window = convolution.window;
  return product;
}

int Product::Width(int widest) const {
  if (grouped) return DividingWidth(widest, cols);
  // Weights are padded to whole vectors, so only the stores are ragged.
  const auto width = static_cast<int>(std::min<int64_t>(widest, CeilPowerOfTwo(cols)));
  return width == 2 ? 4 : width;
}

bool IsConstant(const Expression& expression, const Graph& graph) {
  return std::ranges::all_of(expression.operands(), [&](const Operand& operand) {
    return graph.values[operand.value].constant != nullptr;
  });
}

bool IsLoadOf(const Expression& expression, DataType type) {
  return expression.Is(Opcode::kLoad) && expression.operands().front().type == type;
}

Op WithMergedTaps(const Op& op) {
  const auto* given = op.As<Convolution>();
  if (given == nullptr || given->groups != 1 || given->in_channels % 4 == 0) return op;
  const int64_t channels = given->in_channels;
  const WindowAxis& x = given->window.axes[2];
  if (x.before != 0 || x.after() > 0 || x.dilation != 1 || x.filter * channels % 4 != 0) return op;
  const int64_t lines = given->batch * given->window.input_pixels() / x.input;
  if (lines * x.output * x.filter * channels > kMaxElements) return op;
  std::optional<Expression> source = SourceOf(op).Select(View(
      0, {{lines, x.input * channels}, {x.output, x.stride * channels}, {x.filter * channels, 1}}));
  if (!source) return op;

  Convolution convolution = *given;
  convolution.in_channels = x.filter * channels;
  convolution.window.axes[2] = {.input = x.output, .output = x.output};
  Op merged = op;
  merged.primitive = convolution;
  merged.inputs[MatMul::kSource] = *std::move(source);
  return merged;
}

std::optional<Expression> Transposed(const Expression& weights, const Product& product) {
  const int64_t depth = product.all_depth();
  return weights.Select(
      View(0, {{product.batch, depth * product.cols}, {product.cols, 1}, {depth, product.cols}}));
}

int SplitsFor(int64_t rounds, int64_t most) {
  const auto enough =
      std::ranges::find_if(kSplits, [&](int splits) { return CeilDiv(rounds, splits) <= most; });
  return enough != kSplits.end() ? *enough : kSplits.back();
}

int SplitsToFill(int64_t blocks, int64_t depth, const DeviceInfo& device) {
  constexpr int64_t kLeastPart = 256;
  constexpr int kMostSplits = 16;
  int splits = 1;
  while (splits < kMostSplits && blocks * splits * 3 <= int64_t{device.traits.cores} * 2 &&
         depth >= kLeastPart * splits * 2)
    splits *= 2;
  return splits;
}

void DefinePlainProduct(KernelWriter& kernel, const Product& product, Arithmetic type, int width,
                        Specialize weight_sizes) {
  kernel.DefineTypes(type, width);
  const bool shares = weight_sizes == Specialize::kUnlessShared && !kernel.for_any_size();
  kernel.Size("GROUPED", product.grouped ? 1 : 0, shares ? weight_sizes : Specialize::kAlways);
  kernel.Flag("WINDOWED", product.window.has_value());
  kernel.Size("ROWS", product.rows);
  kernel.Size("COLS", product.cols, weight_sizes);
  kernel.Size("K", product.depth, weight_sizes);
}

void DefineUnsplit(KernelWriter& kernel) {
  kernel.Define("K_SPLITS", 1);
  kernel.Define("SPLIT_K", 0);
  kernel.Define("RESULT_ROWS", 0);
}

absl::Status DefineProduct(KernelWriter& kernel, const Product& product, Arithmetic type, int width,
                           Specialize weight_sizes) {
  if (product.grouped && product.cols % width != 0)
    return Unsupported("a vector would span two groups");
  DefinePlainProduct(kernel, product, type, width, weight_sizes);
  if (product.window) {
    DefineWindow(kernel, *product.window);
  } else {
    kernel.Define("TAPS", 1);
    kernel.Flag("PADDED", false);
  }
  return absl::OkStatus();
}

Specialize WeightSizes(const Op& op, Launcher& launcher) {
  const bool fixed = Is<Convolution>(op) || IsConstant(WeightsOf(op), launcher.graph());
  return fixed && !launcher.device().traits.slow_compiles ? Specialize::kUnlessShared
                                                          : Specialize::kAsChosen;
}

bool FitsTexture(const Expression& expression, Launcher& launcher) {
  // Room for padding, and for the other constants of a dispatch.
  const int64_t most_elements = launcher.device().features.most_texels * 4 * 7 / 8;
  return std::ranges::all_of(expression.operands(), [&](const Operand& operand) {
    return launcher.graph().values[operand.value].count <= most_elements;
  });
}

Reading SourceReading(const Op& op, const Product& product, int width, bool texture,
                      Launcher& launcher) {
  return {.cols = product.source_cols(),
          .width = width,
          .texture = texture && FitsTexture(SourceOf(op), launcher)};
}

void DefineSource(KernelWriter& kernel, const Expression& source, const Reading& reading) {
  kernel.Define("SOURCE_WIDTH", reading.width);
  kernel.Define("SourceVector", TypeName(source.type(), reading.width));
  kernel.Input("source", source, reading);
}

absl::StatusOr<ProductResult> ProductResult::Define(KernelWriter& kernel, const Op& op, int width,
                                                    int64_t splits, int64_t split_depth,
                                                    Launcher& launcher, bool ragged) {
  const int64_t count = op.destination.view.count();
  const int64_t cols = Product::Of(op).all_cols();
  if (count * splits > kMaxElements) return Unsupported("the partial sums are too many");
  ProductResult result;
  if (splits == 1) {
    DefineUnsplit(kernel);
    kernel.Output(op, cols, width, ragged);
    return result;
  }
  kernel.Define("K_SPLITS", splits);
  kernel.Size("SPLIT_K", split_depth);
  kernel.Size("RESULT_ROWS", count / cols);
  const Operand partial = launcher.Scratch(StorageOf(SourceOf(op).type()), splits * count);
  kernel.Output(IntoScratch(op, partial), cols, width);
  Operand by_row = partial;
  by_row.view = View(0, {{count / cols, cols}, {splits, count}, {cols, 1}});
  result.total_ = FromScratch(op, Reduce{Combine::kSum, count / cols, splits, cols}, by_row);
  return result;
}

}  // namespace litegpu
