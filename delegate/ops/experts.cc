// A mixture of experts: each token goes through a few gated feed-forward layers out of many.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct ExpertsOptions {
  int32_t num_experts = 0;
  int32_t num_active_experts = 0;
  int32_t model_dim = 0;
  int32_t hidden_dim = 0;
  std::string weight_type;
  std::string activation = "gelu";
  LITEGPU_FIELDS(num_experts, num_active_experts, model_dim, hidden_dim, weight_type, activation)
};

// Integer weights are each followed by their scales.
enum ExpertsInput { kTokens, kRouteWeights, kRouteExperts, kFirstExpertWeights };

// A route is a token's way through one expert. Routes lie in the slots of tiles, and the routes of
// a tile share their expert, whose weights are then read once for all of them.
struct Routing {
  // [tiles], with -1 for one that is not needed.
  Tensor experts;
  // [tiles, slots, model_dim]
  Tensor tokens;
  // [routes]: where each lies, or nothing if it has a tile of its own.
  std::optional<Tensor> slots = std::nullopt;
};

// `tokens` is [count, model_dim], and `chosen` [count * active].
Routing Route(const Tensor& tokens, const Tensor& chosen, int64_t experts) {
  constexpr int64_t kSlots = GatherMatMul::kMostRows;
  GraphBuilder& builder = *tokens.builder;
  const int64_t routes = chosen.count();
  const Shape by_token = {tokens.shape[0], routes / tokens.shape[0]};
  if (routes < 2 * experts) {
    const Tensor repeated = Broadcast(InsertAxis(WithContiguousRows(tokens, tokens.shape[1]), 1),
                                      Join(by_token, {tokens.shape[1]}));
    return {chosen, Reshape(repeated, {routes, 1, tokens.shape[1]})};
  }

  // A counting sort, in which each expert's routes are padded to whole tiles.
  const Tensor takes = Cast(Equal(Positions(builder, experts, 0, 2), Reshape(chosen, {1, routes})),
                            DataType::kInt32);
  const Tensor so_far = RunningSum(takes, 1, /*exclusive=*/false);
  const Tensor tile_counts = (Take(so_far, 1, routes - 1) + (kSlots - 1)) / kSlots;
  const Tensor first_tiles = RunningSum(tile_counts, 0, /*exclusive=*/true);
  const Tensor ranks =
      GatherAxis(Reshape(so_far, {so_far.count()}), 0,
                 chosen * static_cast<double>(routes) + Positions(builder, routes));
  const Tensor slots = GatherAxis(first_tiles, 0, chosen) * kSlots + ranks - 1;

  const int64_t tiles = (routes + experts * (kSlots - 1)) / kSlots;
  const Tensor nowhere = Full(builder, DataType::kInt32, {tiles * kSlots}, NumberOf(-1));
  const Tensor in_slot = Reshape(
      ScatterRows(nowhere, slots, Positions(builder, routes), Combine::kLast), {tiles, kSlots});
  const Tensor leaders = Take(in_slot, 1, 0);
  return {Select(Less(leaders, 0), -1, GatherAxis(chosen, 0, leaders)),
          GatherAxis(tokens, 0, in_slot / static_cast<double>(by_token[1])), slots};
}

// Layer 0 is the gate, 1 goes up and 2 down. Its weights are stored as [cols, experts, depth], and
// given as [experts, depth, cols].
absl::StatusOr<Tensor> ExpertWeights(const NodeContext& node, const ExpertsOptions& options,
                                     int layer) {
  const int64_t depth = layer == 2 ? options.hidden_dim : options.model_dim;
  const int64_t cols = layer == 2 ? options.model_dim : options.hidden_dim;
  const Shape shape = {cols, options.num_experts, depth};
  RETURN_IF_ERROR(CheckShape(shape));
  if (options.weight_type == "fp32")
    return Transpose(Reshape(node.Real(kFirstExpertWeights + layer), shape), {1, 2, 0});

  const int input = kFirstExpertWeights + 2 * layer;
  Tensor stored = node.Raw(input);
  const Tensor scales = node.Real(input + 1);
  const DataType type = options.weight_type == "int4" ? DataType::kInt4 : DataType::kInt8;
  if (stored.type == DataType::kInt8) stored = Reinterpret(stored, type, shape);
  if (stored.type != type || HasZeroPoints(node.Info(input)))
    return Unsupported("input ", input, " is not symmetric ", options.weight_type);
  const int64_t blocks = scales.count() / (cols * options.num_experts);
  if (blocks == 0 || depth % blocks != 0 || scales.count() != blocks * cols * options.num_experts)
    return Unsupported("the scales ", ToString(scales.shape), " do not fit weights ",
                       ToString(shape));
  return Transpose(DequantizeBlocks(Reshape(stored, shape), {1, 1, depth / blocks},
                                    Reshape(scales, {cols, options.num_experts, blocks})),
                   {1, 2, 0});
}

absl::Status CheckOptions(const NodeContext& node, const ExpertsOptions& options) {
  if (std::min({options.num_experts, options.num_active_experts, options.model_dim,
                options.hidden_dim}) <= 0)
    return Unsupported("its numbers of experts and of channels must be positive");
  if (options.activation != "gelu" && options.activation != "gelu_tanh")
    return Unsupported("the activation is not gelu or gelu_tanh");
  const bool floats = options.weight_type == "fp32";
  if (!floats && options.weight_type != "int8" && options.weight_type != "int4")
    return Unsupported("the weight type is not fp32, int8 or int4");
  const int inputs = kFirstExpertWeights + (floats ? 3 : 6) + 1;
  if (node.input_count() != inputs)
    return Unsupported("it has ", node.input_count(), " inputs; ", inputs, " are supported");
  return absl::OkStatus();
}

absl::Status LowerExperts(NodeContext& node, const ExpertsOptions& options) {
  RETURN_IF_ERROR(CheckOptions(node, options));
  GraphBuilder& builder = node.builder();
  const Tensor x = node.Real(kTokens);
  if (x.count() == 0) return node.Set(x);
  const int64_t count = x.count() / options.model_dim;
  const int64_t experts = options.num_experts;
  const Tensor tokens = Reshape(x, {count, options.model_dim});
  const Tensor given = Reshape(node.Indices(kRouteExperts), {count * options.num_active_experts});
  RETURN_IF_ERROR(builder.status());
  builder.RequireRange(given, -experts, {experts - 1}, "an expert's index is out of range");
  const auto all = static_cast<double>(experts);
  const Tensor chosen =
      Narrow(Clamp(Select(Less(given, 0), given + all, given), 0, all - 1), DataType::kInt32);

  const Routing routing = Route(tokens, chosen, experts);
  const auto layer = [&](int index, const Tensor& source) -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const Tensor weights, ExpertWeights(node, options, index));
    RETURN_IF_ERROR(builder.status());
    const MatMul product = {source.shape[0], source.shape[1], weights.shape[1], weights.shape[2]};
    return builder.Compute(GatherMatMul{product, experts}, {source, weights, routing.experts},
                           DataType::kFloat32, {product.batch, product.rows, product.cols});
  };
  ASSIGN_OR_RETURN(const Tensor gate, layer(0, routing.tokens));
  ASSIGN_OR_RETURN(const Tensor up, layer(1, routing.tokens));
  ASSIGN_OR_RETURN(Tensor down, layer(2, GeluOf(gate, options.activation == "gelu_tanh") * up));
  down = Reshape(down, {down.count() / options.model_dim, options.model_dim});
  if (routing.slots) down = GatherAxis(down, 0, *routing.slots);

  const Tensor scales = Reshape(node.Real(node.input_count() - 1), {experts});
  const Tensor shares =
      GatherAxis(scales, 0, chosen) * Reshape(node.Real(kRouteWeights), chosen.shape);
  const Tensor weighted =
      Reshape(down * InsertAxis(shares, 1), {count, options.num_active_experts, options.model_dim});
  return node.Set(Reshape(ReduceAxes(weighted, Combine::kSum, {1}), x.shape));
}

}  // namespace

OpList ExpertsOps() {
  return {{.op = Custom("moe"),
           .types = kFloats,
           .lower = LowerExperts,
           .options_in_map = true,
           .stubbed = true,
           .xnnpack_runs = true}};
}

}  // namespace litegpu
