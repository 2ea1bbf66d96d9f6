#include "delegate/lowering/quantization.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// One value, or a list along the quantised axis that broadcasts to `like`.
Tensor AlongAxis(const Tensor& list, const Quantization& quantization, const Tensor& like) {
  if (list.count() == 1) return Reshape(list, {});
  return Reshape(list,
                 Join({list.count()}, Shape(std::max(like.rank() - 1 - quantization.axis, 0), 1)));
}

Tensor Scales(const Quantization& quantization, const Tensor& like) {
  return AlongAxis(like.builder->Floats({quantization.scales.begin(), quantization.scales.end()}),
                   quantization, like);
}

Tensor ZeroPoints(const Quantization& quantization, const Tensor& like, DataType type) {
  const Dims& points = quantization.zero_points;
  const bool same = std::ranges::count(points, points[0]) == std::ssize(points);
  return AlongAxis(like.builder->Integers(same ? Dims{points[0]} : points, type), quantization,
                   like);
}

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
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(LoadElement(scales.type, scales.constant->data(), i).real))
      return Invalid("a block scale is not finite");
  }
  return absl::OkStatus();
}

absl::Status CheckAffine(const TensorInfo& info, const Quantization& quantization) {
  const auto count = std::ssize(quantization.scales);
  if (count != 1 && (quantization.axis < 0 || quantization.axis >= Rank(info.shape) ||
                     count != info.shape[quantization.axis])) {
    return Invalid("it has ", count, " scales for axis ", quantization.axis, " of ",
                   ToString(info.shape));
  }
  if (count == 0 ||
      (quantization.zero_points.size() != 1 && std::ssize(quantization.zero_points) != count)) {
    return Invalid("it has ", quantization.zero_points.size(), " zero points for ", count,
                   " scales");
  }
  for (const float scale : quantization.scales) {
    if (!std::isfinite(scale) || scale <= 0)
      return Invalid("it has the scale ", scale, "; scales must be positive and finite");
  }
  for (const int64_t point : quantization.zero_points) {
    if (point < Lowest(info.type).integer || point > Highest(info.type).integer)
      return Invalid("its zero point ", point, " is outside ", Name(info.type));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Quantization> CheckedQuantization(const Subgraph& subgraph, int tensor) {
  const TensorInfo& info = subgraph.tensors[tensor];
  if (!info.quantization)
    return Unsupported(TensorLabel(subgraph, tensor), " has no quantisation parameters");
  const Quantization& quantization = *info.quantization;
  const absl::Status status = quantization.block_size > 0
                                  ? CheckBlocks(subgraph, info, quantization)
                                  : CheckAffine(info, quantization);
  if (!status.ok())
    return Unsupported(TensorLabel(subgraph, tensor),
                       " has invalid quantisation: ", status.message());
  return quantization;
}

Tensor Center(Lowering& lowering, int tensor, const Tensor& stored) {
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering.subgraph(), tensor);
  if (!stored.builder->Check(quantization.status()) ||
      std::ranges::all_of(quantization->zero_points, [](int64_t point) { return point == 0; }))
    return stored;
  const Tensor points = ZeroPoints(*quantization, stored, StorageOf(stored.arithmetic()));
  return stored.builder->Widen([&] { return stored - points; });
}

Tensor Dequantize(Lowering& lowering, int tensor, const Tensor& stored) {
  GraphBuilder& builder = *stored.builder;
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering.subgraph(), tensor);
  if (!builder.Check(quantization.status()))
    return builder.Placeholder(DataType::kFloat32, stored.shape);
  if (quantization->block_size == 0) {
    const Tensor scales = Scales(*quantization, stored);
    return builder.Widen(
        [&] { return Cast(Center(lowering, tensor, stored), DataType::kFloat32) * scales; });
  }
  const int64_t blocks = stored.count() / quantization->block_size;
  const Tensor scales =
      builder.FromConstant(DataType::kFloat16, {blocks, 1},
                           lowering.subgraph().tensors[quantization->block_scales].constant);
  return builder.Widen([&] {
    return Reshape(
        Cast(Reshape(stored, {blocks, quantization->block_size}), DataType::kFloat32) * scales,
        stored.shape);
  });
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
  const Tensor steps = Apply(Opcode::kRoundAway, real / Scales(*quantization, real)) +
                       ZeroPoints(*quantization, real, DataType::kFloat32);
  return Narrow(Clamp(Cast(steps, DataType::kInt32), Lowest(type).real, Highest(type).real), type);
}

}  // namespace litegpu
