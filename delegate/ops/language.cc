// The custom ops of older language models. Their tensors are [batch, position, head, depth].

#include <cmath>
#include <cstdint>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/linear.h"
#include "common/builder/ops/reduction.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct DotProductAttentionOptions {
  float scale = 0;
  LITEGPU_FIELDS(scale)
};

// Neighbouring heads share a head of the keys and values, and become more queries of it.
absl::Status LowerDotProductAttention(NodeContext& node,
                                      const DotProductAttentionOptions& options) {
  const Tensor queries = node.Real(0);
  const Tensor keys = node.Real(1);
  const Tensor values = node.Real(2);
  if (queries.rank() != 4 || keys.rank() != 4 || values.rank() != 4 || keys.shape[2] == 0 ||
      queries.shape[2] % keys.shape[2] != 0) {
    return Invalid("queries ", ToString(queries.shape), " do not fit keys ", ToString(keys.shape),
                   " and values ", ToString(values.shape));
  }
  const int64_t batch = queries.shape[0];
  const int64_t count = queries.shape[1];
  const int64_t heads = queries.shape[2];
  const int64_t key_heads = keys.shape[2];
  const auto grouped = [&](const Tensor& x) {
    return Reshape(x, {batch, key_heads, heads / key_heads * count, x.shape.back()});
  };
  const double scale = options.scale > 0 ? options.scale : 1 / std::sqrt(queries.shape[3]);
  const Tensor scores = MatrixProduct(grouped(Transpose(queries, {0, 2, 1, 3}) * scale),
                                      Transpose(keys, {0, 2, 3, 1}));
  const Tensor mask = grouped(Broadcast(node.Real(3), {batch, heads, count, keys.shape[1]}));
  const Tensor mixed = MatrixProduct(NormalizeRows(scores + mask, Norm::kSoftmax, 1),
                                     Transpose(values, {0, 2, 1, 3}));
  return node.Set(Transpose(Reshape(mixed, {batch, heads, count, values.shape[3]}), {0, 2, 1, 3}));
}

// Inputs: the two caches, positions, and their keys and values. The first position that is below
// the one before it starts the padding.
absl::Status LowerExternalCacheUpdate(NodeContext& node) {
  const Tensor positions = node.Indices(2);
  const Shape shape = node.ShapeOf(0);
  if (Rank(shape) != 4 || shape[0] != 1 || positions.rank() != 1 || positions.count() == 0)
    return Invalid("a cache ", ToString(shape), " cannot take positions ",
                   ToString(positions.shape));
  const int64_t count = positions.count();
  const Tensor before = PadAxis(SliceAxis(positions, 0, 0, count - 1), 0, {1, 0}, NumberOf(-1));
  const Tensor drops = Cast(Less(positions, before), DataType::kInt32);
  const Tensor used = Equal(RunningSum(drops, 0, /*exclusive=*/false), 0);
  node.builder().RequireRange(Select(used, positions, 0), 0, {shape[1] - 1},
                              "a position is outside the cache");
  const Tensor rows = Select(used, positions, -1);
  for (int cache = 0; cache < 2; ++cache) {
    const Tensor start = Reshape(node.Real(cache), {shape[1], shape[2] * shape[3]});
    const Tensor updated = ScatterRows(start, rows, node.Real(3 + cache), Combine::kLast);
    RETURN_IF_ERROR(node.Set(Reshape(updated, shape), cache));
  }
  return absl::OkStatus();
}

}  // namespace

OpList LanguageOps() {
  return {
      {.op = Custom("odml.scaled_dot_product_attention"),
       .types = kFloats,
       .lower = LowerDotProductAttention,
       .options_in_map = true,
       .xnnpack_runs = true},
      {.op = Custom("odml.update_external_kv_cache"),
       .types = kFloats,
       .lower = LowerExternalCacheUpdate},
  };
}

}  // namespace litegpu
