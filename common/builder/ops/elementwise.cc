#include "common/builder/ops/elementwise.h"

#include <algorithm>

#include "common/base/integers.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

Tensor Elementwise(Opcode opcode, DataType type, const std::vector<Tensor>& arguments) {
  GraphBuilder& builder = *arguments.front().builder;
  Shape shape;
  for (const Tensor& argument : arguments) {
    const absl::StatusOr<Shape> common = BroadcastShape(shape, argument.shape);
    if (!builder.Check(common.status())) return builder.Placeholder(type, arguments.front().shape);
    shape = *common;
  }
  const auto leader = std::ranges::find_if(arguments, [&](const Tensor& argument) {
    return argument.shape == shape && !builder.IsConstant(argument);
  });
  const Dims order = leader == arguments.end() ? Iota(Rank(shape)) : StorageOrder(*leader);

  std::vector<Expression> reads;
  Shape stored_shape;
  for (const Tensor& argument : arguments) {
    const Tensor stored = Transpose(Broadcast(argument, shape), order);
    stored_shape = stored.shape;
    reads.push_back(builder.Read(stored));
  }
  const Tensor result =
      builder.Evaluate(Expression::Apply(opcode, ArithmeticOf(type), reads), type, stored_shape);
  return Transpose(result, InversePermutation(order));
}

Tensor Resolve(Argument argument, GraphBuilder& builder, Arithmetic type) {
  if (argument.tensor() == nullptr)
    return builder.Scalar(StorageOf(type), NumberOf(argument.number()));
  if (argument.tensor()->arithmetic() != type) {
    builder.Check(Unsupported("operands of types ", Name(argument.tensor()->type), " and ",
                              Name(StorageOf(type)), " are mixed"));
  }
  return *argument.tensor();
}

const Tensor* FirstTensor(Argument a, Argument b) {
  return a.tensor() != nullptr ? a.tensor() : b.tensor();
}

}  // namespace

Tensor Apply(Opcode opcode, const Tensor& x) {
  return Elementwise(opcode, StorageOf(x.arithmetic()), {x});
}

Tensor Apply(Opcode opcode, Argument a, Argument b) {
  const Tensor& like = *FirstTensor(a, b);
  const Arithmetic type = like.arithmetic();
  const std::vector<Tensor> arguments = {Resolve(a, *like.builder, type),
                                         Resolve(b, *like.builder, type)};
  const bool logical = (opcode == Opcode::kAnd || opcode == Opcode::kOr) &&
                       arguments[0].type == DataType::kBool && arguments[1].type == DataType::kBool;
  return Elementwise(opcode, IsComparison(opcode) || logical ? DataType::kBool : StorageOf(type),
                     arguments);
}

Tensor Apply(Opcode opcode, const Tensor& a, Argument b, Argument c) {
  return Elementwise(
      opcode, StorageOf(a.arithmetic()),
      {a, Resolve(b, *a.builder, a.arithmetic()), Resolve(c, *a.builder, a.arithmetic())});
}

Tensor Select(const Tensor& condition, Argument if_true, Argument if_false) {
  GraphBuilder& builder = *condition.builder;
  const Tensor* like = FirstTensor(if_true, if_false);
  const Arithmetic arithmetic = like != nullptr ? like->arithmetic() : Arithmetic::kFloat;
  const Tensor a = Resolve(if_true, builder, arithmetic);
  const Tensor b = Resolve(if_false, builder, arithmetic);
  return Elementwise(Opcode::kSelect, a.type == b.type ? a.type : StorageOf(arithmetic),
                     {Resolve(condition, builder, Arithmetic::kInt), a, b});
}

Tensor Narrow(const Tensor& x, DataType type) {
  return x.type == type ? x : Elementwise(Opcode::kCast, type, {x});
}

Tensor Cast(const Tensor& x, DataType type) {
  if (x.type == type) return x;
  if (type == DataType::kBool) return Not(Equal(x, 0));
  Tensor wide = x;
  if (x.arithmetic() == ArithmeticOf(type)) {
    wide.type = StorageOf(x.arithmetic());  // Loads widen, so this needs no op.
  } else {
    wide = Narrow(x, StorageOf(ArithmeticOf(type)));
  }
  if (wide.type == type) return wide;
  // Fusion skips the store that would narrow, so the expression must do it.
  if (type == DataType::kFloat16) return Elementwise(Opcode::kRoundToHalf, type, {wide});
  const double lowest = Lowest(type).real;
  if (IsFloat(x.type)) return Narrow(Clamp(wide, lowest, Highest(type).real), type);
  return Narrow(And(wide - lowest, Highest(type).real - lowest) + lowest, type);
}

Tensor Full(GraphBuilder& builder, DataType type, const Shape& shape, const Number& value) {
  return Broadcast(builder.Scalar(type, value), shape);
}

Tensor Positions(GraphBuilder& builder, int64_t count, int axis, int rank) {
  constexpr int64_t kBlock = 1 << 16;
  Shape shape(rank, 1);
  shape[axis] = count;
  if (!builder.Check(CheckShape(shape))) return builder.Placeholder(DataType::kInt32, shape);
  if (count <= kBlock) return Reshape(builder.Integers(Iota(count)), shape);
  // Two short tables, so that planning takes no memory that grows with `count`.
  const Tensor blocks =
      Positions(builder, CeilDiv(count, kBlock), 0, 2) * kBlock + Positions(builder, kBlock);
  return Reshape(SliceAxis(Reshape(blocks, {blocks.count()}), 0, 0, count), shape);
}

}  // namespace litegpu
