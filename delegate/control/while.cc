// WHILE. docs/dynamic-models.md tells which loop is lowered in which way.

#include <algorithm>
#include <map>
#include <optional>

#include "common/builder/ops/indexing.h"
#include "delegate/control/lists.h"
#include "delegate/control/loop_body.h"
#include "delegate/control/unroll.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct WhileOptions {
  BodyIndex cond_subgraph_index;
  BodyIndex body_subgraph_index;
  LITEGPU_FIELDS(cond_subgraph_index, body_subgraph_index)
};

// The rows of the hoisted products for the iteration that begins with `state`. The body's own node
// still checks the index.
std::map<int, Tensor> HoistedRows(const LoopBody::Streams& streams, const Tensors& state) {
  std::map<int, Tensor> rows;
  for (const auto& [tensor, stream] : streams) {
    if (!stream.hoisted) continue;
    const Tensor index =
        Reshape(state[stream.index.counter], {}) + static_cast<double>(stream.index.offset);
    const auto length = static_cast<double>(stream.rows.shape[0]);
    rows[tensor] = GatherAxis(stream.rows, 0, Select(Less(index, 0), index + length, index));
  }
  return rows;
}

// One Loop, whose iteration is the body. With no `count`, the condition decides after each.
absl::StatusOr<Tensors> Rolled(LoopBody& loop, Tensors state, const std::optional<Tensor>& count) {
  ASSIGN_OR_RETURN(const LoopBody::Streams streams, loop.FindStreams(std::nullopt));
  GraphBuilder& builder = loop.body().builder();
  // A list may get the shape of its elements only from an iteration.
  const auto is_blank = [&](size_t position) {
    return IsBlankList(state[position]) &&
           loop.body().subgraph().tensors[loop.body().ports().arguments[position]].list;
  };
  if (std::ranges::any_of(loop.moving(), is_blank)) {
    const GraphBuilder::Mark before = builder.Here();
    ASSIGN_OR_RETURN(const Tensors next, loop.body().Call(state));
    builder.Rewind(before);
    for (const size_t position : loop.moving()) {
      if (is_blank(position)) state[position] = WithElementsLike(state[position], next[position]);
    }
  }

  const auto iteration = [&](const Tensors& carried) -> absl::StatusOr<Tensors> {
    const Tensors before = WithPositions(state, loop.moving(), carried);
    ASSIGN_OR_RETURN(const Tensors after, loop.body().Call(before, HoistedRows(streams, before)));
    Tensors next = AtPositions(after, loop.moving());
    if (!count) {
      ASSIGN_OR_RETURN(next.emplace_back(), loop.Condition(after));
    }
    return next;
  };
  Tensors carried = AtPositions(state, loop.moving());
  if (!count) {
    ASSIGN_OR_RETURN(carried.emplace_back(), loop.Condition(state));
  }
  ASSIGN_OR_RETURN(carried,
                   count ? Repeat(*count, carried, iteration) : RepeatWhile(carried, iteration));
  return WithPositions(state, loop.moving(), carried);
}

absl::StatusOr<Tensors> WithFixedShapes(LoopBody& loop, const Tensors& state) {
  ASSIGN_OR_RETURN(const std::optional<Tensor> count, loop.IterationCount(state));
  const GraphBuilder& builder = loop.body().builder();
  if (!count || !builder.IsConstant(*count)) return Rolled(loop, state, count);
  return UnrollLoop(loop, state, builder.Numbers(*count)[0].integer);
}

// For shapes that change: each iteration is lowered by itself, for as long as the condition is
// known.
absl::StatusOr<Tensors> OneByOne(LoopBody& loop, Tensors state) {
  constexpr int kMostIterations = 256;
  constexpr size_t kMostOps = 1 << 14;
  const GraphBuilder& builder = loop.body().builder();
  const size_t first_op = builder.Here().ops;
  for (int iterations = 0;; ++iterations) {
    ASSIGN_OR_RETURN(const Tensor goes_on, loop.Condition(state));
    const bool known = builder.IsConstant(goes_on);
    if (known && builder.Numbers(goes_on)[0].integer == 0) return state;
    if (!known || iterations == kMostIterations || builder.Here().ops - first_op > kMostOps)
      return Rolled(loop, state, std::nullopt);
    ASSIGN_OR_RETURN(state, loop.body().Call(state));
  }
}

absl::Status LowerWhile(NodeContext& node, const WhileOptions& /*options*/) {
  const int size = node.input_count();
  if (node.output_count() != size) return Unsupported("its inputs and outputs differ in number");
  RETURN_IF_ERROR(CheckCallee(node, 0, size, 1));
  RETURN_IF_ERROR(CheckCallee(node, 1, size, size));
  return LowerCaller(node, [&](const Tensors& state) -> absl::StatusOr<Tensors> {
    LoopBody loop(node);
    RETURN_IF_ERROR(loop.Begin(state));
    const GraphBuilder::Mark before = node.builder().Here();
    absl::StatusOr<Tensors> last = WithFixedShapes(loop, state);
    if (!IsUnknownValue(last.status())) return last;
    node.builder().Rewind(before);
    return OneByOne(loop, state);
  });
}

}  // namespace

OpList WhileOps() {
  return {{.op = builtin::kWhile, .types = kAnyType, .lower = LowerWhile, .takes_lists = true}};
}

}  // namespace litegpu
