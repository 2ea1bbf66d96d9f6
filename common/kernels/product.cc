#include "common/kernels/product.h"

#include "common/base/integers.h"

namespace litegpu {

namespace {

// `op` with an epilogue that ends in a lower and an upper bound, so that layers
// with no activation, RELU and RELU6 are one program.
Op WithBothBounds(Op op) {
  const Arithmetic type = op.epilogue.type();
  if (type != Arithmetic::kFloat || op.epilogue.terms().back().opcode == Opcode::kMin) return op;
  if (op.epilogue.terms().back().opcode != Opcode::kMax)
    op.epilogue = op.epilogue.Then(Opcode::kMax, Lowest(DataType::kFloat32));
  op.epilogue = op.epilogue.Then(Opcode::kMin, Highest(DataType::kFloat32));
  return op;
}

}  // namespace

Product Product::Of(const Op& op) {
  if (const auto* matmul = op.As<MatMul>())
    return {matmul->batch, matmul->rows, matmul->depth, matmul->cols};
  const auto& [window, batch, in_channels, out_channels, groups] = *op.As<Convolution>();
  Product product{groups, batch * window.output_pixels(), in_channels / groups,
                  out_channels / groups, groups > 1};
  if (!window.pointwise()) product.window = window;
  return product;
}

absl::StatusOr<std::optional<Op>> DefineProduct(Scheduler& scheduler, KernelWriter& kernel,
                                                const Op& op, const Product& product,
                                                const ProductLayout& layout) {
  if (product.grouped && product.cols % layout.width != 0)
    return Unsupported("a vector would span two groups");
  const int64_t count = op.destination.view.count();
  if (count * layout.splits > kMaxElements) return Unsupported("the partial sums are too many");
  const Arithmetic type = op.inputs[0].type();
  const int64_t side_by_side = product.grouped ? product.batch : 1;
  const int64_t all_cols = product.cols * side_by_side;

  kernel.DefineTypes(type, layout.width);
  kernel.Define("SOURCE_WIDTH", layout.source_width);
  kernel.Define("SourceVector", TypeName(type, layout.source_width));
  kernel.Define("GROUPED", product.grouped ? 1 : 0);
  kernel.Define("SPLITS", layout.splits);
  kernel.Define("WINDOWED", product.window ? 1 : 0);
  kernel.Size("ROWS", product.rows);
  kernel.Size("COLS", product.cols);
  kernel.Size("DEPTH", product.depth);
  kernel.Size("RESULT_ROWS", layout.splits > 1 ? count / all_cols : 0, 0);
  if (product.window) {
    DefineWindow(kernel, *product.window, /*bake_strides=*/false);
  } else {
    kernel.Define("TAPS", 1);
    kernel.Define("PADDED", 0);
  }
  if (layout.packed_padding) {
    const Features& features = scheduler.device().features;
    kernel.Define("PACKED_DOT", features.cpu_dot == CpuDot::kVnni ? 3
                                : features.integer_dot            ? 2
                                                                  : 1);
    kernel.needs().integer_dot = features.integer_dot;
  }
  kernel.Size("PADDING", layout.packed_padding.value_or(0), 0);
  kernel.Include("product");
  kernel.Input("source", op.inputs[0], product.depth * side_by_side, layout.source_width);
  kernel.Weights("weights", op.inputs[1], all_cols, layout.width,
                 layout.panel > 0 ? layout.panel : RoundUp(all_cols, layout.width));
  if (layout.splits == 1) {
    const bool share = HasWideThreads(scheduler.device());
    kernel.Output(
        share ? WithBothBounds(op) : op, all_cols, layout.width,
        /*ragged=*/share && layout.width > 1 && layout.panel <= 2 * int64_t{layout.width});
    return std::nullopt;
  }
  const Operand partial = scheduler.Scratch(StorageOf(type), layout.splits * count);
  kernel.Output(IntoScratch(op, partial), all_cols, layout.width);
  Operand by_row = partial;
  by_row.view = View(0, {{count / all_cols, all_cols}, {layout.splits, count}, {all_cols, 1}});
  return FromScratch(op, Reduce{Combine::kSum, count / all_cols, layout.splits, all_cols}, by_row);
}

int SplitsToFill(int64_t busy, int64_t wanted, int64_t depth) {
  // A shorter part would not pay for the pass that adds the parts.
  constexpr int64_t kShortestPart = 128;
  int splits = 1;
  while (splits < 8 && busy * splits * 2 <= wanted && depth / splits / 2 >= kShortestPart)
    splits *= 2;
  return splits;
}

}  // namespace litegpu
