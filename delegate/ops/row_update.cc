#include "delegate/ops/row_update.h"

#include <algorithm>
#include <any>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/index_lists.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// The inputs are the list, the rows that take the place of one, and the sizes of the head.
absl::Status LowerRowUpdate(NodeContext& node) {
  GraphBuilder& builder = node.builder();
  Tensor list = node.Raw(0);
  Tensor rows = node.Raw(1);
  const Tensor sizes = node.Indices(2);
  if (list.rank() == 0 || rows.rank() != list.rank() || sizes.shape != Shape{list.rank()} ||
      Subshape(rows.shape, 1, rows.rank()) != Subshape(list.shape, 1, list.rank()))
    return Invalid("rows ", ToString(rows.shape), " do not fit ", ToString(list.shape));
  if (list.shape[0] == 0) return Invalid("Invalid begin and size.");
  builder.RequireRange(Take(sizes, 0, 0), 0, {list.shape[0] - 1}, "Invalid begin and size.");
  // The starts along the other axes are clamped to 0.
  if (rows.shape[0] == 1) return node.Set(UpdateSlice(list, rows, sizes));

  const int64_t length = list.shape[0] - 1 + rows.shape[0];
  const auto added = static_cast<double>(rows.shape[0]);
  const Tensor positions = Positions(builder, length);
  const Tensor offsets = positions - Cast(Take(sizes, 0, 0), DataType::kInt32);
  list = GatherAxis(list, 0, Select(Less(offsets, 0), positions, positions - (added - 1)));
  rows = GatherAxis(rows, 0, offsets);
  Shape column(list.rank(), 1);
  column[0] = length;
  const Tensor inside = Reshape(And(LessEqual(0, offsets), Less(offsets, added)), column);
  return node.Set(Select(inside, rows, list));
}

const OpSpec& RowUpdateSpec() {
  static const auto* const spec =
      new OpSpec{.op = builtin::kConcatenation, .types = kNumbers, .lower = LowerRowUpdate};
  return *spec;
}

// `first`, and then `rest` for each further axis.
Sizes AlongFirstAxis(const Size& first, int64_t rest, size_t rank) {
  Sizes list = {first};
  list.resize(rank, rest);
  return list;
}

bool IsSlice(const Node& node) { return node.Is(builtin::kSlice) && node.inputs.size() == 3; }

struct RowUpdate {
  // The nodes that slice before and behind the row.
  int head;
  int tail;
  Node replacement;
};

std::optional<RowUpdate> MatchRowUpdate(const Subgraph& subgraph, const Node& node) {
  const auto* options = std::any_cast<ConcatenationOptions>(&node.options);
  if (options == nullptr || options->axis != 0 || options->activation != Activation::kNone ||
      node.inputs.size() != 3)
    return std::nullopt;
  const std::optional<int> head = ProducerOf(subgraph, node.inputs[0]);
  const std::optional<int> tail = ProducerOf(subgraph, node.inputs[2]);
  if (!head || !tail || !IsSlice(subgraph.nodes[*head]) || !IsSlice(subgraph.nodes[*tail]))
    return std::nullopt;
  const std::vector<int>& before = subgraph.nodes[*head].inputs;
  const std::vector<int>& behind = subgraph.nodes[*tail].inputs;
  const Sizes sizes = IndexList(subgraph, before[2]);
  if (before[0] != behind[0] || sizes.empty() || sizes[0].IsConstant()) return std::nullopt;

  const size_t rank = sizes.size();
  const TensorInfo& list = subgraph.tensors[before[0]];
  const auto is_like_list = [&](int tensor) {
    return tensor != Node::kAbsent && subgraph.tensors[tensor].type == list.type &&
           SameQuantization(subgraph.tensors[tensor], list);
  };
  if (list.shape.size() != rank || IndexList(subgraph, before[1]) != AlongFirstAxis(0, 0, rank) ||
      sizes != AlongFirstAxis(sizes[0], -1, rank) ||
      IndexList(subgraph, behind[1]) != AlongFirstAxis(sizes[0] + 1, 0, rank) ||
      IndexList(subgraph, behind[2]) != AlongFirstAxis(-1, -1, rank) ||
      !std::ranges::all_of(node.inputs, is_like_list) || !is_like_list(node.outputs[0]) ||
      subgraph.tensors[before[2]].type != DataType::kInt32 ||
      !RowUpdateSpec().types.Contains(list.type, list.quantized()))
    return std::nullopt;
  return RowUpdate{*head,
                   *tail,
                   {.op = node.op,
                    .code = node.code,
                    .spec = &RowUpdateSpec(),
                    .lower = LowerNode,
                    .inputs = {before[0], node.inputs[1], before[2]},
                    .outputs = node.outputs}};
}

}  // namespace

std::vector<IndexedNode> FuseRowUpdates(const Subgraph& subgraph, std::span<const int> nodes,
                                        std::span<const int> outputs) {
  std::map<int, int> uses;
  for (const int tensor : outputs) ++uses[tensor];
  for (const int node : nodes) {
    for (const int tensor : subgraph.nodes[node].inputs) ++uses[tensor];
  }
  const auto can_go = [&](int node) {
    return std::ranges::count(nodes, node) > 0 && uses[subgraph.nodes[node].outputs[0]] == 1;
  };
  std::vector<IndexedNode> fused;
  for (const int node : nodes) {
    fused.push_back({node, subgraph.nodes[node]});
    std::optional<RowUpdate> update = MatchRowUpdate(subgraph, subgraph.nodes[node]);
    if (!update || !can_go(update->head) || !can_go(update->tail)) continue;
    fused.back().node = std::move(update->replacement);
    std::erase_if(fused, [&](const IndexedNode& one) {
      return one.index == update->head || one.index == update->tail;
    });
  }
  return fused;
}

bool IsRowUpdate(const Node& node) { return node.spec == &RowUpdateSpec(); }

}  // namespace litegpu
