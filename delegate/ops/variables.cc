#include "delegate/ops/variables.h"

#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

absl::Status LowerVarHandle(NodeContext& /*node*/, const VarHandleOptions& /*options*/) {
  return absl::OkStatus();
}

absl::Status LowerReadVariable(NodeContext& node) {
  if (!node.Info(0).is_variable) return Unsupported("its variable is the host's");
  return node.Set(node.Raw(0));
}

absl::Status LowerAssignVariable(NodeContext& node) {
  const Shape& shape = node.OutputInfo().shape;
  // A variable that nothing reads is empty, whatever it is given.
  if (ElementCount(shape) == 0) return node.Set(Full(node.builder(), node.OutputType(), shape, {}));
  const Tensor value = node.Raw(0);
  if (value.count() != ElementCount(shape))
    return Invalid("a variable that is read as ", ToString(shape), " cannot take ",
                   ToString(value.shape));
  return node.Set(Reshape(value, shape));
}

// Writes the rows of `fresh`, which is [keys or values, row, head, depth], from `offset` on, and
// touches no other. If they do not fit it writes none, so that another plan can repeat the call.
Tensor AppendToCache(const Tensor& cache, const Tensor& fresh, const Tensor& offset) {
  GraphBuilder& builder = *cache.builder;
  const int64_t rows = cache.shape[1];
  const int64_t count = fresh.shape[1];
  const int64_t inner = cache.shape[2] * cache.shape[3];
  builder.RequireRange(offset, 0, {rows - count}, "the cache is full", Cause::kGuardFailed);
  const Tensor fits =
      And(LessEqual(0, offset), LessEqual(offset, static_cast<double>(rows - count)));
  const Tensor places = Positions(builder, 2, 0, 2) * static_cast<double>(rows) +
                        Positions(builder, count, 1, 2) + offset;
  return builder.Compute(
      Scatter{Combine::kLast, 2 * rows, 2 * count, inner, /*distinct=*/true},
      {cache, Reshape(Select(fits, places, -1), {2 * count}), Reshape(fresh, {2 * count, inner})},
      cache.type, cache.shape);
}

// The same, once all rows have moved up by `shift`.
Tensor ShiftCache(const Tensor& cache, const Tensor& fresh, const Tensor& offset,
                  const Tensor& shift) {
  const auto rows = static_cast<double>(cache.shape[1]);
  const Tensor row = Positions(*cache.builder, cache.shape[1]);
  const Tensor kept = GatherAxis(cache, 1, Select(Less(row + shift, rows), row + shift, row));
  const Tensor fresh_row = row - (offset - shift);
  const Tensor is_fresh =
      And(LessEqual(0, fresh_row), Less(fresh_row, static_cast<double>(fresh.shape[1])));
  return Select(Reshape(is_fresh, {cache.shape[1], 1, 1}), GatherAxis(fresh, 1, fresh_row), kept);
}

// Only the first position counts, and the others follow it. When the last of them does not fit,
// the oldest rows go and the others move up.
absl::Status LowerKvCacheUpdate(NodeContext& node, const KvCacheOptions& /*options*/) {
  constexpr int64_t kLastPosition = 1 << 30;
  GraphBuilder& builder = node.builder();
  const Tensor positions = node.Indices(kCachePositions);
  const Tensor keys = node.Real(kNewKeys);
  const Tensor values = node.Real(kNewValues);
  const Tensor cache = node.Real(kCache);
  const int64_t count = positions.count();
  if (cache.rank() != 4 || positions.rank() != 1 || count == 0 || count > cache.shape[1] ||
      keys.shape != Shape{1, count, cache.shape[2], cache.shape[3]} || values.shape != keys.shape) {
    return Invalid("keys ", ToString(keys.shape), " and values ", ToString(values.shape), " at ",
                   count, " positions do not fit a cache ", ToString(cache.shape));
  }
  const Tensor start = SliceAxis(positions, 0, 0, 1);
  builder.RequireRange(start, 0, {kLastPosition}, "a position is negative, or above 2^30");
  const Tensor first = node.Indices(kFirstPosition);
  const Tensor offset = Cast(Clamp(start, -1, kLastPosition), DataType::kInt32) - first;
  builder.RequireRange(offset, 0, {kLastPosition}, "a position has already left the cache");

  const Tensor shift = Max(offset + static_cast<double>(count - cache.shape[1]), 0);
  const Tensor fresh = Concat({keys, values}, 0);
  const Tensor updated = node.lowering().capabilities().assumes_shapes
                             ? AppendToCache(cache, fresh, offset)
                             : ShiftCache(cache, fresh, offset, shift);
  for (int half = 0; half < 2; ++half)
    RETURN_IF_ERROR(node.Set(SliceAxis(updated, 0, half, 1), half));
  RETURN_IF_ERROR(node.Set(updated, 2));
  return node.Set(first + shift, 3);
}

}  // namespace

OpList VariableOps() {
  return {
      {.op = builtin::kVarHandle, .types = kAnyType, .lower = LowerVarHandle},
      {.op = builtin::kReadVariable, .types = kAnyType, .lower = LowerReadVariable},
      {.op = builtin::kAssignVariable, .types = kAnyType, .lower = LowerAssignVariable},
      {.op = kUpdateKvCache,
       .types = {DataType::kFloat32},
       .typed_input = kNewKeys,
       .lower = LowerKvCacheUpdate,
       .options_in_map = true},
  };
}

}  // namespace litegpu
