#include "delegate/lowering/quantization.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "common/base/integers.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// The shape of the tensor `table`, which holds the scales or the zero points of the blocks.
absl::StatusOr<Shape> BlockTableShape(const Subgraph& subgraph, const Shape& shape,
                                      const Quantization& quantization, int table) {
  if (table < 0 || table >= std::ssize(subgraph.tensors)) return Invalid("they are missing");
  const TensorInfo& info = subgraph.tensors[table];
  RETURN_IF_ERROR(CheckShape(info.shape));
  if (!info.flaw.empty()) return Invalid("their tensor ", info.flaw);
  const int64_t count = ElementCount(info.shape);
  if (info.constant == nullptr || info.sparsity || info.type == DataType::kComplex64 ||
      std::ssize(info.constant->bytes()) < ByteCount(info.type, count))
    return Invalid("they are not constant numbers");
  const bool finite = info.constant->Answer("finite", [&] {
    return std::ranges::all_of(std::views::iota(int64_t{0}, count), [&](int64_t i) {
      return std::isfinite(LoadElement(info.type, info.constant->data(), i).real);
    });
  });
  if (!finite) return Invalid("one is not finite");

  Shape blocks = shape;
  bool fits = info.shape.size() == shape.size();
  for (int axis = 0; axis < Rank(shape); ++axis) {
    blocks[axis] = CeilDiv(shape[axis], quantization.block_shape[axis]);
    fits = fits && (info.shape[axis] == 1 || info.shape[axis] == blocks[axis]);
  }
  if (fits) return info.shape;
  // A plain list is in the order of rows if channels come first. The host's own kernels ignore the
  // axis of the channels, and XNNPACK does not.
  if (info.shape.size() <= 1 && count == ElementCount(blocks) && quantization.axis == 0)
    return blocks;
  return Invalid(ToString(info.shape), " for channels along axis ", quantization.axis,
                 " are not one for each block of ", ToString(quantization.block_shape));
}

absl::Status CheckBlocks(const Subgraph& subgraph, const Shape& shape,
                         const Quantization& quantization) {
  const Shape& block = quantization.block_shape;
  RETURN_IF_ERROR(CheckShape(shape));
  if (block.size() != shape.size() || std::ranges::min(block) <= 0)
    return Invalid("its blocks of ", ToString(block), " do not fit ", ToString(shape));
  const auto check = [&](absl::string_view name, int table) {
    return WithContext(name, BlockTableShape(subgraph, shape, quantization, table).status());
  };
  RETURN_IF_ERROR(check("its block scales", quantization.block_scales));
  if (!IsFloat(subgraph.tensors[quantization.block_scales].type))
    return Invalid("its block scales are not floats");
  return quantization.block_zero_points < 0
             ? absl::OkStatus()
             : check("its block zero points", quantization.block_zero_points);
}

// A valid table of the blocks of `tensor`.
Tensor BlockTable(Lowering& lowering, int tensor, const Quantization& quantization, int table) {
  const Subgraph& subgraph = lowering.subgraph();
  return Reshape(lowering.Get(table),
                 *BlockTableShape(subgraph, subgraph.tensors[tensor].shape, quantization, table));
}

// Where all are equal, as is usual, kernels need not read them.
std::optional<Tensor> BlockZeroPoints(Lowering& lowering, int tensor,
                                      const Quantization& quantization) {
  if (quantization.block_zero_points < 0) return std::nullopt;
  const TensorInfo& info = lowering.subgraph().tensors[quantization.block_zero_points];
  const int64_t count = ElementCount(info.shape);
  const auto at = [&](int64_t i) { return LoadElement(info.type, info.constant->data(), i).real; };
  const bool equal = info.constant->Answer("all equal", [&] {
    return std::ranges::all_of(std::views::iota(int64_t{0}, count),
                               [&](int64_t i) { return at(i) == at(0); });
  });
  if (!equal) return BlockTable(lowering, tensor, quantization, quantization.block_zero_points);
  if (count == 0 || at(0) == 0) return std::nullopt;
  return Reshape(lowering.builder().Floats({at(0)}), Shape(quantization.block_shape.size(), 1));
}

}  // namespace

absl::StatusOr<Quantization> CheckedQuantization(const Subgraph& subgraph, int tensor) {
  if (tensor < 0 || tensor >= std::ssize(subgraph.tensors))
    return Unsupported("a tensor is missing");
  const TensorInfo& info = subgraph.tensors[tensor];
  if (!info.quantization)
    return Unsupported(TensorLabel(subgraph, tensor), " has no quantisation parameters");
  const Quantization& quantization = *info.quantization;
  const absl::Status status = quantization.in_blocks()
                                  ? CheckBlocks(subgraph, info.shape, quantization)
                                  : quantization.Check(info.type, info.shape);
  if (!status.ok())
    return Unsupported(TensorLabel(subgraph, tensor),
                       " has invalid quantisation: ", status.message());
  return quantization;
}

Tensor Center(Lowering& lowering, int tensor, const Tensor& stored) {
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering.subgraph(), tensor);
  return stored.builder->Check(quantization.status()) ? Center(stored, *quantization) : stored;
}

Tensor Dequantize(Lowering& lowering, int tensor, const Tensor& stored) {
  GraphBuilder& builder = *stored.builder;
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering.subgraph(), tensor);
  if (!builder.Check(quantization.status()))
    return builder.Placeholder(DataType::kFloat32, stored.shape);
  if (!quantization->in_blocks()) return Dequantize(stored, *quantization);
  if (stored.shape != lowering.subgraph().tensors[tensor].shape) {
    builder.Check(Invalid(TensorLabel(lowering.subgraph(), tensor),
                          " is quantised in blocks, so its shape cannot change"));
    return builder.Placeholder(DataType::kFloat32, stored.shape);
  }
  return DequantizeBlocks(stored, quantization->block_shape,
                          BlockTable(lowering, tensor, *quantization, quantization->block_scales),
                          BlockZeroPoints(lowering, tensor, *quantization));
}

Tensor Quantize(Lowering& lowering, int tensor, const Tensor& real) {
  GraphBuilder& builder = *real.builder;
  const DataType type = lowering.subgraph().tensors[tensor].type;
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering.subgraph(), tensor);
  if (builder.Check(quantization.status()) && (quantization->in_blocks() || BitsOf(type) > 32)) {
    builder.Check(Unsupported(TensorLabel(lowering.subgraph(), tensor),
                              " is quantised in a way that is supported only for weights"));
  }
  if (!builder.status().ok()) return builder.Placeholder(type, real.shape);
  return Quantize(real, *quantization, type);
}

}  // namespace litegpu
