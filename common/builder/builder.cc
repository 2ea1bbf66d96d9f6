#include "common/builder/builder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/graph/work.h"
#include "common/reference/reference.h"

namespace litegpu {

namespace {

// Folding must not turn a small model into large constants or a long wait.
constexpr int64_t kAlwaysFoldedElements = 1 << 16;
constexpr int64_t kMostFoldedGrowth = 16;
constexpr double kMostFoldedFlops = 1 << 25;
constexpr int64_t kMostHeldElements = 1 << 22;

}  // namespace

Tensor GraphBuilder::NewTensor(DataType type, const Shape& shape, ConstantPtr constant) {
  // An invalid shape is not passed on, so later arithmetic cannot overflow.
  const Shape checked = Check(CheckShape(shape)) ? shape : Shape(shape.size(), 1);
  if (ElementCount(checked) == 0) constant = std::make_shared<Constant>(std::vector<std::byte>());
  const ValueId id = graph_.AddValue({type, ElementCount(checked), std::move(constant)});
  return {this, checked, type, graph_.Whole(id)};
}

Tensor GraphBuilder::Placeholder(DataType type, const Shape& shape) {
  return NewTensor(type, shape);
}

Tensor GraphBuilder::Input(DataType type, const Shape& shape) {
  Tensor tensor = NewTensor(type, shape);
  graph_.inputs.push_back(tensor.operand.value);
  return tensor;
}

Tensor GraphBuilder::FromConstant(DataType type, const Shape& shape, ConstantPtr constant) {
  if (Check(CheckShape(shape)) &&
      std::ssize(constant->bytes()) < ByteCount(type, ElementCount(shape))) {
    Check(Invalid("a constant of ", constant->bytes().size(), " bytes is too short for ",
                  Name(type), ToString(shape)));
  }
  return NewTensor(type, shape, status_.ok() ? std::move(constant) : nullptr);
}

Tensor GraphBuilder::FromNumbers(DataType type, const Shape& shape,
                                 const std::vector<Number>& numbers) {
  std::vector<std::byte> bytes(ByteCount(type, std::ssize(numbers)));
  for (int64_t i = 0; i < std::ssize(numbers); ++i) StoreElement(type, bytes.data(), i, numbers[i]);
  return FromConstant(type, shape, std::make_shared<Constant>(std::move(bytes)));
}

Tensor GraphBuilder::Scalar(DataType type, const Number& number) {
  return FromNumbers(type, {}, {number});
}

Tensor GraphBuilder::Integers(const Dims& values, DataType type) {
  std::vector<Number> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), NumberOfInteger);
  return FromNumbers(type, {std::ssize(values)}, numbers);
}

Tensor GraphBuilder::Floats(const std::vector<double>& values) {
  std::vector<Number> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), NumberOf);
  return FromNumbers(DataType::kFloat32, {std::ssize(values)}, numbers);
}

Tensor GraphBuilder::Compute(const Primitive& primitive, const std::vector<Tensor>& inputs,
                             DataType type, const Shape& shape) {
  Tensor result = NewTensor(type, shape);
  Op op{.primitive = primitive,
        .epilogue = Expression::Result(ArithmeticOf(type)),
        .destination = result.operand};
  for (const Tensor& input : inputs) op.inputs.push_back(Read(input));
  Add({std::move(op)});
  return result;
}

Tensor GraphBuilder::Evaluate(const Expression& expression, DataType type, const Shape& shape) {
  Tensor result = NewTensor(type, shape);
  Add({{.primitive = Map{}, .epilogue = expression, .destination = result.operand}});
  return result;
}

Tensor GraphBuilder::Assemble(const std::vector<Part>& parts, DataType type, const Shape& shape) {
  Tensor result = NewTensor(type, shape);
  std::vector<Op> ops;
  for (const auto& [tensor, place] : parts) {
    if (tensor.count() == 0) continue;
    ops.push_back({.primitive = Map{},
                   .epilogue = Read(tensor),
                   .destination = {result.operand.value, type, place}});
  }
  Add(std::move(ops));
  return result;
}

Tensor GraphBuilder::Materialize(const Tensor& tensor) {
  if (tensor.operand.type == tensor.type && tensor.operand == graph_.Whole(tensor.operand.value))
    return tensor;
  return Evaluate(Read(tensor), tensor.type, tensor.shape);
}

void GraphBuilder::Output(const Tensor& tensor) {
  graph_.outputs.push_back(Materialize(tensor).operand.value);
}

void GraphBuilder::RequireRange(const Tensor& tensor, int64_t least, const Dims& most,
                                absl::string_view message, Cause cause) {
  if (tensor.count() == 0) return;
  RangeCheck check{Materialize(tensor).operand.value, least, most,
                   absl::StrCat(origin_name_, ": ", message), cause};
  const Value& value = graph_.values[check.value];
  // A constant that fails is still an error of the inference, as on the CPU.
  if (value.constant != nullptr && RunCheck(check, value, value.constant->data()).ok()) return;
  Require(std::move(check));
}

bool GraphBuilder::IsConstant(const Tensor& tensor) const {
  return tensor.count() == 0 || graph_.values[tensor.operand.value].constant != nullptr;
}

std::vector<Number> GraphBuilder::Numbers(const Tensor& tensor) const {
  std::vector<Number> numbers(tensor.count());
  const Operand& operand = tensor.operand;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    numbers[i] = LoadElement(operand.type, graph_.values[operand.value].constant->data(),
                             operand.view.Address(i));
  }
  return numbers;
}

Expression GraphBuilder::Read(const Tensor& tensor) const {
  const Operand& operand = tensor.operand;
  const auto [low, high] = operand.view.Extent();
  const ConstantPtr& constant = graph_.values[operand.value].constant;
  if (!status_.ok() || high == low) return Expression::Literal(tensor.arithmetic(), {});
  if (constant != nullptr && high == low + 1) {
    return Expression::Literal(tensor.arithmetic(),
                               LoadElement(operand.type, constant->data(), low));
  }
  return Expression::Load(operand);
}

void GraphBuilder::SetOrigin(int node, std::string name) {
  origin_ = node;
  origin_name_ = std::move(name);
}

bool GraphBuilder::Check(const absl::Status& status) {
  status_.Update(status);
  return status_.ok();
}

absl::StatusOr<Graph> GraphBuilder::Finish() && {
  RETURN_IF_ERROR(status_);
  return std::move(graph_);
}

bool GraphBuilder::ShouldFold(const std::vector<Op>& ops) const {
  bool constant = true;
  int64_t read = 0;
  int64_t written = 0;
  for (const Op& op : ops) {
    written += op.destination.view.count();
    constant &= op.As<Map>() != nullptr || op.As<Pad>() != nullptr ||
                (Flops(op) <= kMostFoldedFlops && reference::HeldElements(op) <= kMostHeldElements);
    op.ForEachRead([&](const Operand& operand) {
      constant &= IsKnown(operand.value);
      read += graph_.values[operand.value].count;
      written = std::max(written, operand.view.count());
    });
  }
  return constant && written <= std::max(kAlwaysFoldedElements, read * kMostFoldedGrowth);
}

bool GraphBuilder::IsKnown(ValueId value) const {
  return graph_.values[value].constant != nullptr || widened_.contains(value);
}

ConstantPtr GraphBuilder::Fold(const std::vector<Op>& ops) const {
  std::vector<ConstantPtr> held;
  const auto source_of = [&](const Operand& operand) -> reference::Source {
    const Value& value = graph_.values[operand.value];
    if (value.constant != nullptr) return {.data = value.constant->data()};
    const Op& widening = widened_.at(operand.value);
    if (operand.type == value.type) return {.formula = &widening.epilogue};
    return {.data = held.emplace_back(Fold({widening}))->data()};
  };
  std::vector<std::byte> bytes(graph_.values[ops.front().destination.value].bytes());
  for (const Op& op : ops) reference::RunOp(op, source_of, bytes.data());
  return std::make_shared<Constant>(std::move(bytes));
}

void GraphBuilder::Add(std::vector<Op> ops) {
  if (!status_.ok() || ops.empty()) return;
  const ValueId value = ops.front().destination.value;
  if (graph_.values[value].count == 0) return;
  if (ShouldFold(ops)) {
    if (!widening_ || graph_.values[value].count == 1 || ops.front().As<Map>() == nullptr) {
      graph_.values[value].constant = Fold(ops);
      return;
    }
    widened_[value] = ops.front();
  }
  for (Op& op : ops) {
    op.widens = widening_;
    if (origin_ >= 0) op.origins = {origin_};
    graph_.ops.push_back(std::move(op));
  }
}

Tensor GraphBuilder::Widen(absl::FunctionRef<Tensor()> formula) {
  const bool outer = std::exchange(widening_, true);
  Tensor result = formula();
  widening_ = outer;
  return result;
}

}  // namespace litegpu
