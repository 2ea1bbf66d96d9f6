// Passes that join a matrix product with the ops behind it.
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// Puts `fused` in place of `op` if it fits. Its parts are left as dead ops.
void Replace(const Graph& graph, Op& op, Op fused, const std::vector<const Op*>& parts,
             int max_bindings) {
  if (!FitsOneKernel(graph, fused, max_bindings)) return;
  for (const Op* part : parts) MergeOrigins(fused, *part);
  op = std::move(fused);
}

// Attention scales its scores before it subtracts the largest, where a softmax does so after.
// The two agree if scaling neither rounds nor overflows.
bool ScalesExactly(float beta) {
  int exponent = 0;
  return std::frexp(beta, &exponent) == 0.5F && beta <= 1;
}

// The formula from the sums of `producer` to `source`, which reads its result: floats, or int8 less
// a zero point. For those it ends in that subtraction, even of 0.
std::optional<Expression> Between(const Op& producer, const Expression& source) {
  const Arithmetic type = producer.inputs[MatMul::kSource].type();
  const DataType stored = producer.destination.type;
  if (type == Arithmetic::kFloat && stored == DataType::kFloat32 && source.Is(Opcode::kLoad))
    return producer.epilogue;
  if (type != Arithmetic::kInt || stored != DataType::kInt8) return std::nullopt;
  const Expression load = Expression::Load(producer.destination);
  const Number zero_point = source == load ? Number() : source.terms()[1].literal;
  if (source != load && source != load.Then(Opcode::kSub, zero_point)) return std::nullopt;
  return producer.epilogue.Then(Opcode::kSub, zero_point);
}

// Where a Map transposes the keys or the values, has the attention read them as they were. A Map
// that only copies is left dead, and any other keeps their order.
void Untranspose(Graph& graph, const Usage& usage, Op& attention, Attention::Input input) {
  Expression& matrix = attention.inputs[input];
  const int producer = matrix.Is(Opcode::kLoad) ? usage.PrivateProducer(matrix) : -1;
  if (producer < 0 || graph.ops[producer].As<Map>() == nullptr) return;
  Op& map = graph.ops[producer];
  const MatMul& scores = attention.As<Attention>()->scores;
  const int64_t rows = input == Attention::kKeys ? scores.depth : scores.cols;
  const int64_t cols = input == Attention::kKeys ? scores.cols : attention.As<Attention>()->cols;
  const std::optional<Expression> turned =
      map.epilogue.Select(View(0, {{scores.batch, rows * cols}, {cols, 1}, {rows, cols}}));
  if (!turned || turned->operands().empty() ||
      turned->operands().front().view.innermost().stride != 1)
    return;
  if (map.epilogue.Is(Opcode::kLoad) &&
      map.epilogue.operands().front().type == map.destination.type) {
    matrix = map.epilogue;
    MergeOrigins(attention, map);
  } else {
    map.epilogue = *turned;
    matrix.operands().front().view =
        View(0, {{scores.batch, rows * cols}, {rows, 1}, {cols, rows}});
  }
}

// The op as one product of a few rows, whose sums are in 32 bits.
std::optional<MatMul> AsFewRows(const Op& op, int64_t most_weights) {
  constexpr int64_t kMostRows = 8;
  // A group keeps a whole row of the source in shared memory.
  constexpr int64_t kMostDepth = 2048;
  std::optional<MatMul> product;
  if (const auto* plain = op.As<MatMul>()) product = *plain;
  if (const auto* convolution = op.As<Convolution>(); convolution && convolution->pointwise())
    product = convolution->product();
  if (!product || product->batch != 1 || product->rows > kMostRows || product->depth > kMostDepth ||
      product->depth * product->cols > most_weights ||
      op.inputs[MatMul::kSource].type() == Arithmetic::kLong)
    return std::nullopt;
  return product;
}

// The op that computes the source of `product` for it alone, in the same arithmetic.
const Op* StepBefore(const Graph& graph, const Usage& usage, const Op& product) {
  const Expression& source = product.inputs[MatMul::kSource];
  const int index = usage.PrivateProducer(source);
  if (index < 0 || graph.ops[index].inputs.empty()) return nullptr;
  return graph.ops[index].inputs.front().type() == source.type() ? &graph.ops[index] : nullptr;
}

}  // namespace

void FuseAttention(Graph& graph, int max_bindings, bool keys_in_place) {
  const Usage usage(graph);
  for (Op& op : graph.ops) {
    const auto* mix = op.As<MatMul>();
    const int middle = mix != nullptr && op.inputs[MatMul::kSource].Is(Opcode::kLoad)
                           ? usage.PrivateProducer(op.inputs[MatMul::kSource])
                           : -1;
    if (middle < 0) continue;
    const Op& softmax = graph.ops[middle];
    const auto* normalize = softmax.As<Normalize>();
    if (normalize == nullptr || normalize->norm != Norm::kSoftmax ||
        normalize->cols != mix->depth || !ScalesExactly(normalize->parameter) ||
        !softmax.epilogue.Is(Opcode::kResult) || !softmax.inputs.front().Is(Opcode::kLoad))
      continue;
    const int first = usage.PrivateProducer(softmax.inputs.front());
    const MatMul* scores = first >= 0 ? graph.ops[first].As<MatMul>() : nullptr;
    if (scores == nullptr || scores->batch != mix->batch || scores->cols != mix->depth) continue;
    const Op& product = graph.ops[first];
    if (product.inputs[MatMul::kSource].type() != Arithmetic::kFloat) continue;

    Op fused = op;
    fused.primitive = Attention{*scores, mix->cols};
    fused.inputs = {product.inputs[MatMul::kSource], product.inputs[MatMul::kWeights],
                    product.epilogue, op.inputs[MatMul::kWeights]};
    if (normalize->parameter != 1)
      fused.inputs[Attention::kFormula] =
          product.epilogue.Then(Opcode::kMul, NumberOf(normalize->parameter));
    Replace(graph, op, std::move(fused), {&product, &softmax}, max_bindings);
    if (!keys_in_place || op.As<Attention>() == nullptr) continue;
    Untranspose(graph, usage, op, Attention::kKeys);
    Untranspose(graph, usage, op, Attention::kValues);
  }
}

void FuseConvolutionPairs(Graph& graph, int max_bindings, const HasKernel& has_kernel) {
  const Usage usage(graph);
  for (Op& op : graph.ops) {
    const auto* second = op.As<Convolution>();
    const int index = second != nullptr ? usage.PrivateProducer(op.inputs[MatMul::kSource]) : -1;
    const auto* first = index >= 0 ? graph.ops[index].As<Convolution>() : nullptr;
    if (first == nullptr || first->out_channels != second->in_channels ||
        first->result_pixels() != second->batch * second->window.input_pixels())
      continue;
    const Op& producer = graph.ops[index];
    const std::optional<Expression> between = Between(producer, op.inputs[MatMul::kSource]);
    if (!between) continue;

    Op fused = op;
    fused.primitive = ConvolutionPair{*first, *second};
    fused.inputs = {producer.inputs[MatMul::kSource], producer.inputs[MatMul::kWeights], *between,
                    op.inputs[MatMul::kWeights]};
    if (has_kernel(fused)) Replace(graph, op, std::move(fused), {&producer}, max_bindings);
  }
}

void FuseSmallLayers(Graph& graph, int max_bindings) {
  // Every group reads all of the hidden step's weights, and only its part of the last one's.
  constexpr int64_t kMostHiddenWeights = 1 << 18;
  constexpr int64_t kMostLastWeights = 1 << 22;
  const Usage usage(graph);
  // From the end, so that a gate's first product is not taken for a head.
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const std::optional<MatMul> last = AsFewRows(*op, kMostLastWeights);
    const Op* before = last ? StepBefore(graph, usage, *op) : nullptr;
    if (!last || before == nullptr) continue;
    std::optional<MatMul> hidden = AsFewRows(*before, kMostHiddenWeights);
    if (hidden && hidden->rows != last->rows) hidden.reset();
    const Op& first = hidden ? *before : *op;
    const Expression& source = first.inputs[MatMul::kSource];
    const int64_t channels = hidden ? hidden->depth : last->depth;
    const Op* pool = StepBefore(graph, usage, first);
    const Reduce* sum = pool != nullptr ? pool->As<Reduce>() : nullptr;
    const bool pools = sum != nullptr && sum->combine == Combine::kSum && sum->inner == channels &&
                       sum->length > 1;
    if (!pools && !hidden) continue;

    Op fused = *op;
    fused.primitive =
        SmallLayers{pools ? *sum : Reduce{Combine::kSum, last->rows, 1, channels}, hidden, *last};
    fused.inputs = {source, Expression::Result(source.type()), op->inputs[MatMul::kWeights]};
    std::vector<const Op*> parts;
    if (pools) {
      fused.inputs[SmallLayers::kImage] = pool->inputs.front();
      fused.inputs[SmallLayers::kPooled] = source.Substitute(0, pool->epilogue);
      parts.push_back(pool);
    }
    if (hidden) {
      fused.inputs.push_back(before->inputs[MatMul::kWeights]);
      fused.inputs.push_back(op->inputs[MatMul::kSource].Substitute(0, before->epilogue));
      parts.push_back(before);
    }
    Replace(graph, *op, std::move(fused), parts, max_bindings);
  }
}

}  // namespace litegpu
