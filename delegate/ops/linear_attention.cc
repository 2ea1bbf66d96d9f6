// Gated DeltaNet, the linear attention of Qwen3.5.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "common/builder/ops/reduction.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// With heads of keys, the op is the whole block between the layer's convolution and its last
// product. Otherwise it is the recurrence alone.
struct GatedDeltaOptions {
  int32_t num_k_heads = 0;
  int32_t num_v_heads = 0;
  int32_t head_k_dim = 0;
  int32_t head_v_dim = 0;
  float eps = 1e-6F;
  float norm_eps = 1e-6F;
  LITEGPU_FIELDS(num_k_heads, num_v_heads, head_k_dim, head_v_dim, eps, norm_eps)
};

// Both forms have these two inputs. The second is optional.
constexpr int kDeltaState = 5;
constexpr int kDeltaValid = 6;

// Each is [batch, head, token], and the first three have channels behind that. Neighbouring heads
// of the values share a head of the queries and keys.
struct DeltaTokens {
  Tensor queries;
  Tensor keys;
  Tensor values;
  Tensor betas;
  Tensor log_decays;
};

absl::Status CheckTokens(const DeltaTokens& tokens, const Shape& state) {
  const Shape& keys = tokens.keys.shape;
  const Shape& values = tokens.values.shape;
  if (Rank(keys) == 4 && Rank(values) == 4 && tokens.queries.shape == keys &&
      keys == Shape{values[0], keys[1], values[2], keys[3]} && keys[1] > 0 && keys[3] > 0 &&
      values[1] % keys[1] == 0 && state == Shape{values[0], values[1], keys[3], values[3]})
    return absl::OkStatus();
  return Invalid("queries ", ToString(tokens.queries.shape), ", keys ", ToString(keys), ", values ",
                 ToString(values), " and a state ", ToString(state), " do not fit each other");
}

// Sets the node's new state, and gives the tokens' results.
absl::StatusOr<Tensor> RunDeltaRule(const NodeContext& node, const DeltaTokens& tokens) {
  // Keeps a dispatch short, and its loop within what every driver allows.
  constexpr int64_t kMostSteps = 1024;
  Tensor state = node.Real(kDeltaState);
  RETURN_IF_ERROR(CheckTokens(tokens, state.shape));
  const Shape& shape = tokens.values.shape;
  const Shape each = Subshape(shape, 0, 3);
  const int64_t depth = state.shape[2];
  const auto by_head = [&](const Tensor& x) {
    const Shape repeated = {shape[0], x.shape[1], shape[1] / x.shape[1], shape[2], depth};
    return Reshape(Broadcast(InsertAxis(x, 2), repeated), Join(each, {depth}));
  };
  // Padding is marked by a beta below 0 and a logarithm above 0, and leaves the state alone.
  const Tensor betas = Reshape(Max(tokens.betas, 0), each);
  const Tensor decays = Reshape(Apply(Opcode::kExp, Min(tokens.log_decays, 0)), each);
  const std::vector<Tensor> streams = {tokens.values, by_head(tokens.queries), by_head(tokens.keys),
                                       betas, decays};
  RETURN_IF_ERROR(node.builder().status());

  std::vector<Tensor> results;
  for (int64_t done = 0; done < shape[2]; done += kMostSteps) {
    const int64_t steps = std::min(kMostSteps, shape[2] - done);
    std::vector<Tensor> inputs = streams;
    for (Tensor& stream : inputs) stream = SliceAxis(stream, 2, done, steps);
    inputs.push_back(state);
    const Tensor both =
        node.builder().Compute(DeltaRule{shape[0] * shape[1], steps, depth, shape[3]}, inputs,
                               DataType::kFloat32, {shape[0], shape[1], steps + depth, shape[3]});
    results.push_back(SliceAxis(both, 2, 0, steps));
    state = SliceAxis(both, 2, steps, depth);
  }
  RETURN_IF_ERROR(node.Set(state, 1));
  return results.empty() ? tokens.values : Concat(results, 2);
}

// Inputs: the members of DeltaTokens, the state, and each sequence's number of tokens.
absl::Status LowerDeltaRecurrence(NodeContext& node) {
  DeltaTokens tokens = {node.Real(0), node.Real(1), node.Real(2), node.Real(3), node.Real(4)};
  RETURN_IF_ERROR(CheckTokens(tokens, node.ShapeOf(kDeltaState)));
  if (!node.Has(kDeltaValid)) {
    ASSIGN_OR_RETURN(const Tensor results, RunDeltaRule(node, tokens));
    return node.Set(results);
  }
  const Shape each = Subshape(tokens.values.shape, 0, 3);
  const Tensor lengths = Cast(node.Raw(kDeltaValid), DataType::kInt32);
  const Tensor valid =
      Less(Positions(node.builder(), each[2], 2, 4), Reshape(lengths, {each[0], 1, 1, 1}));
  for (Tensor* rows : {&tokens.keys, &tokens.values}) *rows = Select(valid, *rows, 0);
  for (Tensor* numbers : {&tokens.betas, &tokens.log_decays})
    *numbers = Select(valid, Reshape(*numbers, Join(each, {1})), 0);
  ASSIGN_OR_RETURN(const Tensor results, RunDeltaRule(node, tokens));
  return node.Set(Select(valid, results, 0));
}

Tensor OverRootOfSquares(const Tensor& x, double factor, float epsilon) {
  return x * Apply(Opcode::kRsqrt, ReduceAxes(Square(x), Combine::kSum, {-1}) * factor + epsilon);
}

// Inputs: [batch, token, (queries, keys, values)], [batch, token, (..., gates, betas, time steps)],
// the logarithms of the decay rates, the time steps' bias, the norm's weights, the state, and a
// mask of the tokens.
absl::Status LowerDeltaBlock(NodeContext& node, const GatedDeltaOptions& options) {
  using enum Opcode;
  const Tensor mixed = node.Real(0);
  const Tensor projected = node.Real(1);
  const Shape key_heads = {options.num_k_heads, options.head_k_dim};
  const Shape value_heads = {options.num_v_heads, options.head_v_dim};
  RETURN_IF_ERROR(CheckShape(key_heads));
  RETURN_IF_ERROR(CheckShape(value_heads));
  const int64_t key_channels = ElementCount(key_heads);
  const int64_t value_channels = ElementCount(value_heads);
  const int64_t heads = options.num_v_heads;
  if (mixed.rank() != 3 || projected.rank() != 3 || key_channels == 0 || value_channels == 0 ||
      mixed.shape[2] != 2 * key_channels + value_channels ||
      projected.shape[2] < value_channels + 2 * heads) {
    return Invalid("inputs ", ToString(mixed.shape), " and ", ToString(projected.shape),
                   " do not fit heads ", ToString(key_heads), " and ", ToString(value_heads));
  }
  const Shape each = Subshape(mixed.shape, 0, 2);
  const auto part = [&](const Tensor& x, int64_t first, const Shape& shape) {
    return Reshape(SliceAxis(x, 2, first, ElementCount(shape)), Join(each, shape));
  };
  const Tensor mask =
      node.Has(kDeltaValid)
          ? Reshape(Cast(node.Raw(kDeltaValid), DataType::kFloat32), Join(each, {1, 1}))
          : node.builder().Floats({1});
  const auto masked = [&](const Tensor& x) {
    return node.Has(kDeltaValid) ? Select(Equal(mask, 0), 0, x) : x;
  };
  const auto heads_first = [&](const Tensor& x) { return Transpose(masked(x), {0, 2, 1, 3}); };

  const int64_t betas_at = projected.shape[2] - 2 * heads;
  const Tensor step =
      part(projected, betas_at + heads, {heads, 1}) + Reshape(node.Real(3), {heads, 1});
  const DeltaTokens tokens = {
      .queries = heads_first(OverRootOfSquares(part(mixed, 0, key_heads) * mask, 1, options.eps) /
                             std::sqrt(options.head_k_dim)),
      .keys = heads_first(OverRootOfSquares(part(mixed, key_channels, key_heads), 1, options.eps)),
      .values = heads_first(part(mixed, 2 * key_channels, value_heads)),
      .betas = heads_first(Apply(kLogistic, part(projected, betas_at, {heads, 1})) * mask),
      .log_decays =
          heads_first(-Apply(kExp, Reshape(node.Real(2), {heads, 1})) * Softplus(step) * mask)};
  ASSIGN_OR_RETURN(const Tensor results, RunDeltaRule(node, tokens));

  const Tensor normed = OverRootOfSquares(Transpose(results, {0, 2, 1, 3}),
                                          1.0 / options.head_v_dim, options.norm_eps);
  const Tensor gates = part(projected, betas_at - value_channels, value_heads);
  const Tensor gated =
      normed * Reshape(node.Real(4), {options.head_v_dim}) * (gates * Apply(kLogistic, gates));
  return node.Set(Reshape(masked(gated), Join(each, {value_channels})));
}

absl::Status LowerGatedDelta(NodeContext& node, const GatedDeltaOptions& options) {
  if (node.input_count() > kDeltaValid + 1)
    return Unsupported("it has ", node.input_count(), " inputs; 6 or 7 are supported");
  return options.num_k_heads > 0 ? LowerDeltaBlock(node, options) : LowerDeltaRecurrence(node);
}

}  // namespace

OpList LinearAttentionOps() {
  return {{.op = Custom("gated_delta_update"),
           .types = kFloats,
           .lower = LowerGatedDelta,
           .options_in_map = true}};
}

}  // namespace litegpu
