#include "delegate/control/loop_body.h"

#include <algorithm>
#include <any>
#include <bit>
#include <utility>

#include "common/base/integers.h"
#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"
#include "delegate/control/lists.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// The iterations until `low`, which gains `gain` on `high` in each, is no longer below it, or with
// `inclusive` is above it.
std::optional<Tensor> IterationsToClose(const Tensor& low, const Tensor& high, int64_t gain,
                                        bool inclusive) {
  GraphBuilder& builder = *low.builder;
  if (builder.IsConstant(low) && builder.IsConstant(high)) {
    const int64_t from = builder.Numbers(low)[0].integer;
    const int64_t to = builder.Numbers(high)[0].integer;
    // Nearer to the ends of an int32, a counter might wrap around.
    const int64_t far = INT32_MAX - gain;
    if (from < -far || from > far || to < -far || to > far || to - from > far) return std::nullopt;
    const int64_t iterations = CeilDiv(std::max<int64_t>(to - from + (inclusive ? 1 : 0), 0), gain);
    return builder.Scalar(DataType::kInt32, NumberOfInteger(iterations));
  }
  if (gain != 1) return std::nullopt;
  const Tensor gap = high - low + (inclusive ? 1 : 0);
  // A gap that wraps around is one that no call lives to close.
  const Tensor iterations = Select(Less(0, gap), Min(gap, INT32_MAX), INT32_MAX);
  return Cast(Select(inclusive ? LessEqual(low, high) : Less(low, high), iterations, 0),
              DataType::kInt32);
}

// The axis of a node that takes one element along it and all along the others, and its index.
struct AxisPick {
  int axis;
  Size index;
};

std::optional<AxisPick> PickOfSlice(const Node& node, const Callee& body) {
  const auto& options = std::any_cast<const StridedSliceOptions&>(node.options);
  const auto shrunk = static_cast<uint32_t>(options.shrink_axis_mask);
  const int axis = std::countr_zero(shrunk);
  const Sizes begin = body.Indices(node.inputs[1]);
  if (!std::has_single_bit(shrunk) || axis >= std::ssize(begin) || options.ellipsis_mask != 0 ||
      options.new_axis_mask != 0 || (options.begin_mask & options.shrink_axis_mask) != 0 ||
      body.Indices(node.inputs[3]) != Sizes(begin.size(), 1))
    return std::nullopt;
  const int32_t covered = (options.begin_mask & options.end_mask) | options.shrink_axis_mask;
  if (std::countr_one(static_cast<uint32_t>(covered)) < std::ssize(begin)) return std::nullopt;
  return AxisPick{axis, begin[axis]};
}

}  // namespace

LoopBody::LoopBody(const NodeContext& node)
    : condition_(node.lowering(), *node.node().bodies[0]),
      body_(node.lowering(), *node.node().bodies[1]) {}

absl::Status LoopBody::Begin(const Tensors& state) {
  const auto& [before, after] = body_.ports();
  std::vector<bool> invariant(state.size());
  for (size_t position = 0; position < state.size(); ++position) {
    invariant[position] = after[position] == before[position];
    if (invariant[position]) continue;
    moving_.push_back(position);
    const Sizes terms = body_.Indices(after[position]);
    if (terms.size() != 1 || state[position].count() != 1) continue;
    const int64_t stride = (terms[0] - Size::Symbol(before[position])).AsConstant().value_or(0);
    if (stride != 0) strides_[position] = stride;
  }
  RETURN_IF_ERROR(condition_.Hoist(state, invariant));
  return body_.Hoist(state, invariant);
}

absl::StatusOr<Tensor> LoopBody::Condition(const Tensors& state) {
  ASSIGN_OR_RETURN(const Tensors results, condition_.Call(state));
  if (results[0].type != DataType::kBool || results[0].count() != 1)
    return Invalid("its condition gives ", Name(results[0].type), ToString(results[0].shape));
  return results[0];
}

std::optional<LoopBody::Index> LoopBody::IndexOf(const Callee& callee, const Size& index) const {
  for (const auto& [counter, stride] : strides_) {
    if (const auto offset = (index - Size::Symbol(callee.ports().arguments[counter])).AsConstant())
      return Index{counter, *offset};
  }
  return std::nullopt;
}

// Of a tensor of the condition.
std::optional<int64_t> LoopBody::StrideOf(int tensor) {
  if (tensor == Node::kAbsent || condition_.Get(tensor).count() != 1) return std::nullopt;
  if (condition_.IsInvariant(tensor)) return 0;
  const Sizes terms = condition_.Indices(tensor);
  const std::optional<Index> index =
      terms.size() == 1 ? IndexOf(condition_, terms[0]) : std::nullopt;
  return index ? std::optional(strides_.at(index->counter)) : std::nullopt;
}

std::optional<Tensor> LoopBody::IterationsUntilFalse(int predicate) {
  const Node* node = condition_.ProducerOf(predicate);
  if (node == nullptr || node->inputs.size() != 2) return std::nullopt;
  int low = node->inputs[0];
  int high = node->inputs[1];
  if (node->Is(builtin::kLogicalAnd)) {
    const std::optional<Tensor> first = IterationsUntilFalse(low);
    const std::optional<Tensor> second = first ? IterationsUntilFalse(high) : std::nullopt;
    return first && second ? std::optional(Min(*first, *second)) : std::nullopt;
  }
  const bool inclusive = node->Is(builtin::kLessEqual) || node->Is(builtin::kGreaterEqual);
  if (node->Is(builtin::kGreater) || node->Is(builtin::kGreaterEqual)) {
    std::swap(low, high);
  } else if (!node->Is(builtin::kLess) && !inclusive) {
    return std::nullopt;
  }
  const std::optional<int64_t> rise = StrideOf(low);
  const std::optional<int64_t> retreat = StrideOf(high);
  if (!rise || !retreat || *rise <= *retreat) return std::nullopt;
  return IterationsToClose(Reshape(condition_.Get(low), {}), Reshape(condition_.Get(high), {}),
                           *rise - *retreat, inclusive);
}

absl::StatusOr<std::optional<Tensor>> LoopBody::IterationCount(const Tensors& state) {
  RETURN_IF_ERROR(Condition(state).status());
  return IterationsUntilFalse(condition_.ports().results[0]);
}

std::optional<LoopBody::Stream> LoopBody::PickedBy(const Node& node) {
  if (!node.flaw.empty() || node.inputs.size() < 2 || node.outputs.size() != 1 ||
      node.inputs[0] == Node::kAbsent || !body_.IsInvariant(node.inputs[0]))
    return std::nullopt;
  std::optional<AxisPick> pick;
  const std::vector<TensorInfo>& tensors = body_.subgraph().tensors;
  const Sizes terms = body_.Indices(node.inputs[1]);
  const bool scalar = terms.size() == 1 && tensors[node.inputs[1]].shape.empty();
  if (node.Is(builtin::kStridedSlice) && node.inputs.size() == 4) {
    pick = PickOfSlice(node, body_);
  } else if (node.Is(kListGetItem) && scalar) {
    pick = {0, terms[0]};
  } else if (node.Is(builtin::kGather) && scalar) {
    const auto& options = std::any_cast<const GatherOptions&>(node.options);
    if (options.batch_dims == 0) pick = {options.axis, terms[0]};
  }
  const std::optional<Index> index = pick ? IndexOf(body_, pick->index) : std::nullopt;
  if (!pick || !index || node.outputs[0] == Node::kAbsent) return std::nullopt;
  const Tensor source = body_.Get(node.inputs[0]);
  if (pick->axis < 0 || pick->axis >= source.rank() || source.count() == 0 ||
      source.type != tensors[node.outputs[0]].type)
    return std::nullopt;
  return Stream{MoveAxis(source, pick->axis, 0), *index};
}

absl::StatusOr<std::optional<Tensor>> LoopBody::ProductOfAll(const Callee::Step& step,
                                                             const Tensor& rows) {
  constexpr int64_t kMostHoistedBytes = int64_t{64} << 20;
  const Node& node = step.node;
  if (node.inputs.size() < 2 || node.inputs[1] == Node::kAbsent ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                   [&](int tensor) { return body_.IsInvariant(tensor); }))
    return std::nullopt;
  // With a batch of weights, each row would not be a product of its own.
  const bool by_matrix = node.Is(builtin::kBatchMatmul) && body_.Get(node.inputs[1]).rank() == 2;
  if (!node.Is(builtin::kFullyConnected) && !by_matrix) return std::nullopt;

  const GraphBuilder::Mark before = body_.builder().Here();
  ASSIGN_OR_RETURN(const Tensor one, body_.Apply(step, Take(rows, 0, 0)));
  body_.builder().Rewind(before);
  const Shape shape = Join({rows.shape[0]}, one.shape);
  if (ByteCount(DataType::kFloat32, ElementCount(shape)) >
      std::min(kMostHoistedBytes, body_.capabilities().tensor_bytes))
    return std::nullopt;
  ASSIGN_OR_RETURN(const Tensor all, body_.Apply(step, rows));
  return Reshape(all, shape);
}

absl::StatusOr<LoopBody::Streams> LoopBody::FindStreams(std::optional<int64_t> iterations) {
  Streams streams;
  for (const Callee::Step& step : body_.steps()) {
    const Node& node = step.node;
    if (const std::optional<Stream> picked = PickedBy(node)) {
      streams[node.outputs[0]] = *picked;
      continue;
    }
    const auto source = node.inputs.empty() ? streams.end() : streams.find(node.inputs[0]);
    if (source == streams.end() || (iterations && 2 * *iterations < source->second.rows.shape[0]))
      continue;
    ASSIGN_OR_RETURN(const std::optional<Tensor> product, ProductOfAll(step, source->second.rows));
    if (product) streams[node.outputs[0]] = {*product, source->second.index, /*hoisted=*/true};
  }
  return streams;
}

Tensors AtPositions(const Tensors& all, std::span<const size_t> positions) {
  Tensors some;
  for (const size_t position : positions) some.push_back(all[position]);
  return some;
}

Tensors WithPositions(Tensors all, std::span<const size_t> positions, const Tensors& some) {
  for (size_t i = 0; i < positions.size(); ++i) all[positions[i]] = some[i];
  return all;
}

}  // namespace litegpu
