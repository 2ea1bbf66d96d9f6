// Ops that are a Map in disguise. As one, they fuse with their neighbours.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// Each of these gives the formula that stands for the op's primitive.

std::optional<Expression> AsLookUp(const Graph& graph, const Op& op) {
  constexpr int64_t kLongestTable = 1 << 16;
  const auto* gather = op.As<Gather>();
  if (gather == nullptr || gather->length > kLongestTable ||
      !op.inputs[Gather::kSource].Is(Opcode::kLoad))
    return std::nullopt;
  const Operand& table = op.inputs[Gather::kSource].operands().front();
  if (graph.values[table.value].constant == nullptr ||
      table.view != View(table.view.offset(), {{gather->length, 1}}))
    return std::nullopt;
  return op.inputs[Gather::kIndices].LookUp(table, gather->count);
}

// A nearest-neighbour resize that repeats each pixel equally often.
std::optional<Expression> AsRepeats(const Graph& graph, const Op& op) {
  const auto* resample = op.As<Resample>();
  if (resample == nullptr || resample->taps != Spatial{1, 1, 1} ||
      resample->image_batch != resample->batch ||
      !op.inputs[Resample::kPositions].Is(Opcode::kLoad))
    return std::nullopt;
  const Operand& table = op.inputs[Resample::kPositions].operands().front();
  const ConstantPtr& positions = graph.values[table.value].constant;
  const auto parts = table.view.Split(resample->TableSize());
  if (positions == nullptr || !parts || parts->first.Extent().second > table.view.offset() + 1)
    return std::nullopt;
  int64_t stride = resample->channels;
  for (const int64_t size : resample->input) stride *= size;
  View::Dimensions order = {{resample->batch, stride}};
  int64_t entry = 0;
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    const int64_t size = resample->input[axis];
    if (resample->output[axis] % size != 0) return std::nullopt;
    const int64_t factor = resample->output[axis] / size;
    for (int64_t i = 0; i < size * factor; ++i) {
      const Number position =
          LoadElement(table.type, positions->data(), table.view.Address(entry++));
      if (std::clamp<int64_t>(position.integer, 0, size - 1) != i / factor) return std::nullopt;
    }
    order.insert(order.end(), {{size, stride /= size}, {factor, 0}});
  }
  order.push_back({resample->channels, 1});
  return op.inputs[Resample::kImage].Select(View(0, order));
}

// A scatter into the buffer that it starts from writes only its updates.
std::optional<Expression> AsIndexedStore(const Graph& graph, const Op& op) {
  const auto* scatter = op.As<Scatter>();
  if (scatter == nullptr || !scatter->distinct || !op.inputs[Scatter::kStart].Is(Opcode::kLoad))
    return std::nullopt;
  const std::optional<int>& place = graph.values[op.destination.value].resident;
  const Operand& start = op.inputs[Scatter::kStart].operands().front();
  const std::optional<Expression> indices =
      op.inputs[Scatter::kIndices].Select(View(0, {{scatter->count, 1}, {scatter->inner, 0}}));
  if (!place || graph.values[start.value].resident != place || !indices ||
      indices->type() != Arithmetic::kInt || !op.destination.view.IsDense())
    return std::nullopt;
  const Expression below = indices->Then(Opcode::kLess, NumberOfInteger(scatter->length));
  const Expression skipped = Expression::Literal(Arithmetic::kInt, NumberOfInteger(-1));
  return op.inputs[Scatter::kUpdates].StoreAt(
      Expression::Apply(Opcode::kSelect, Arithmetic::kInt, {below, *indices, skipped})
          .WithoutRepeats(),
      scatter->inner);
}

// 1 for the elements of the padded tensor that are inside along `axis`. It has an entry for each
// run of equals, so that a vector has one condition.
Expression InsideAlong(Graph& graph, const Pad& pad, const Shape& padded, int axis) {
  const int64_t before = pad.amounts[axis].before;
  const int64_t run = std::gcd(std::gcd(before, pad.shape[axis]), padded[axis]);
  Dims inside(padded[axis] / run);
  std::fill_n(inside.begin() + before / run, pad.shape[axis] / run, 1);
  const int64_t inner = DenseStrides(padded)[axis];
  Operand flags = AddIntegers(graph, inside);
  flags.view = View(0, {{ElementCount(padded) / (padded[axis] * inner), 0},
                        {std::ssize(inside), 1},
                        {run * inner, 0}});
  return Expression::Load(flags);
}

std::optional<Expression> AsPredicatedLoad(Graph& graph, const Op& op) {
  const auto* pad = op.As<Pad>();
  const auto extends = [](const PadAmount& amount) {
    return amount.before >= 0 && amount.after >= 0 && amount.between == 0;
  };
  if (pad == nullptr || pad->mode != PadMode::kConstant || ElementCount(pad->shape) == 0 ||
      !std::ranges::all_of(pad->amounts, extends) || !op.inputs[Pad::kSource].Is(Opcode::kLoad))
    return std::nullopt;
  Operand source = op.inputs[Pad::kSource].operands().front();
  const Shape padded = *PadShape(pad->shape, pad->amounts);
  const std::optional<Dims> strides = source.view.AxisStrides(pad->shape);
  const std::optional<Expression> fill =
      op.inputs[Pad::kFill].Select(View(0, {{ElementCount(padded), 0}}));
  if (!strides || !fill || graph.values[source.value].constant != nullptr) return std::nullopt;
  std::optional<Expression> inside;
  int64_t offset = source.view.offset();
  for (int axis = 0; axis < Rank(padded); ++axis) {
    if (pad->amounts[axis] == PadAmount{}) continue;
    offset -= pad->amounts[axis].before * (*strides)[axis];
    const Expression along = InsideAlong(graph, *pad, padded, axis);
    inside = inside ? Expression::Apply(Opcode::kAnd, Arithmetic::kInt, {*inside, along}) : along;
  }
  if (!inside) return std::nullopt;
  source.view = View::Strided(offset, padded, *strides);
  return Expression::Apply(Opcode::kSelect, fill->type(), {*inside, inside->LoadIf(source), *fill})
      .WithoutRepeats();
}

void MakeMap(Op& op, const Expression& formula) {
  op.epilogue = op.epilogue.OnResult(formula);
  op.primitive = Map{};
  op.inputs.clear();
}

}  // namespace

void ConvertToMaps(Graph& graph) {
  for (Op& op : graph.ops) {
    if (const std::optional<Expression> entry = AsLookUp(graph, op)) {
      MakeMap(op, *entry);
    } else if (const std::optional<Expression> pixel = AsRepeats(graph, op)) {
      MakeMap(op, *pixel);
    } else if (const std::optional<Expression> update = AsIndexedStore(graph, op)) {
      const Scatter& scatter = *op.As<Scatter>();
      op.destination.view = View(0, {{scatter.count, 0}, {scatter.inner, 1}});
      MakeMap(op, *update);
    }
  }
}

bool ConvertPadsToMaps(Graph& graph) {
  const Usage usage(graph);
  // The Pad kernel is quicker, so the map must be able to become another op's epilogue.
  const auto could_attach = [&](const Operand& operand) {
    const int producer = usage.Reads(operand.value) == 1 ? usage.Producer(operand) : -1;
    return producer >= 0 && operand.view.IsDense() && graph.ops[producer].As<Map>() == nullptr;
  };
  bool converted = false;
  for (Op& op : graph.ops) {
    if (op.As<Pad>() == nullptr || std::ranges::none_of(op.epilogue.operands(), could_attach))
      continue;
    const std::optional<Expression> element = AsPredicatedLoad(graph, op);
    if (element) MakeMap(op, *element);
    converted |= element.has_value();
  }
  return converted;
}

}  // namespace litegpu
