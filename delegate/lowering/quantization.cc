#include "delegate/lowering/quantization.h"

#include <cmath>

namespace litegpu {

namespace {

absl::Status CheckBlocks(const Subgraph& subgraph, const TensorInfo& info,
                         const Quantization& quantization) {
  if (info.shape.empty() || info.shape.back() % quantization.block_size != 0)
    return Invalid("its blocks of ", quantization.block_size, " do not divide its rows");
  if (quantization.block_scales < 0 || quantization.block_scales >= std::ssize(subgraph.tensors))
    return Invalid("its block scales are missing");
  const TensorInfo& scales = subgraph.tensors[quantization.block_scales];
  const int64_t count = ElementCount(info.shape) / quantization.block_size;
  if (scales.type != DataType::kFloat16 || scales.constant == nullptr ||
      std::ssize(scales.constant->bytes()) != ByteCount(scales.type, count)) {
    return Invalid("it needs ", count, " constant float16 block scales");
  }
  // The axis is that of the channels. The host's own kernels ignore it, and XNNPACK does not.
  Shape by_rows = info.shape;
  by_rows.back() /= quantization.block_size;
  if (scales.shape != by_rows && (quantization.axis != 0 || scales.shape.size() > 1)) {
    return Invalid("its block scales ", ToString(scales.shape), " for channels along axis ",
                   quantization.axis, " are not one for each block of a row");
  }
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(LoadElement(scales.type, scales.constant->data(), i).real))
      return Invalid("a block scale is not finite");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Quantization> CheckedQuantization(const Subgraph& subgraph, int tensor) {
  if (tensor < 0 || tensor >= std::ssize(subgraph.tensors))
    return Unsupported("a tensor is missing");
  const TensorInfo& info = subgraph.tensors[tensor];
  if (!info.quantization)
    return Unsupported(TensorLabel(subgraph, tensor), " has no quantisation parameters");
  const Quantization& quantization = *info.quantization;
  const absl::Status status = quantization.block_size > 0
                                  ? CheckBlocks(subgraph, info, quantization)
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
  if (quantization->block_size == 0) return Dequantize(stored, *quantization);
  return DequantizeBlocks(
      stored,
      builder.FromConstant(DataType::kFloat16, {stored.count() / quantization->block_size},
                           lowering.subgraph().tensors[quantization->block_scales].constant));
}

Tensor Quantize(Lowering& lowering, int tensor, const Tensor& real) {
  GraphBuilder& builder = *real.builder;
  const DataType type = lowering.subgraph().tensors[tensor].type;
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering.subgraph(), tensor);
  if (builder.Check(quantization.status()) && (quantization->block_size > 0 || BitsOf(type) > 32)) {
    builder.Check(Unsupported(TensorLabel(lowering.subgraph(), tensor),
                              " is quantised in a way that is supported only for weights"));
  }
  if (!builder.status().ok()) return builder.Placeholder(type, real.shape);
  return Quantize(real, *quantization, type);
}

}  // namespace litegpu
