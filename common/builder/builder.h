#ifndef LITEGPU_COMMON_BUILDER_BUILDER_H_
#define LITEGPU_COMMON_BUILDER_BUILDER_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/graph/graph.h"

namespace litegpu {

class GraphBuilder;

// A shaped view of a buffer of the graph being built. Copying is cheap.
struct Tensor {
  int rank() const { return Rank(shape); }
  int64_t count() const { return ElementCount(shape); }
  Arithmetic arithmetic() const { return ArithmeticOf(type); }

  GraphBuilder* builder = nullptr;
  Shape shape;
  // Storage may be narrower than this, as for float16 weights.
  DataType type = DataType::kFloat32;
  Operand operand;
};

// Builds a Graph, computing at once whatever depends only on constants.
//
// The first error sticks in status(), and later calls give placeholders. So the
// functions in common/builder/ops/ compose as formulas, with one check at the end.
class GraphBuilder {
 public:
  Tensor Input(DataType type, const Shape& shape);
  Tensor FromConstant(DataType type, const Shape& shape, ConstantPtr constant);
  Tensor FromNumbers(DataType type, const Shape& shape, const std::vector<Number>& numbers);
  Tensor Scalar(DataType type, const Number& number);
  Tensor Integers(const Dims& values, DataType type = DataType::kInt32);
  Tensor Floats(const std::vector<double>& values);

  Tensor Compute(const Primitive& primitive, const std::vector<Tensor>& inputs, DataType type,
                 const Shape& shape);
  Tensor Evaluate(const Expression& expression, DataType type, const Shape& shape);

  // The result of `formula`, a chain of elementwise functions that is neither
  // folded nor stored: each reader applies it as it loads. So quantised data
  // stays narrow in memory.
  Tensor Widen(absl::FunctionRef<Tensor()> formula);

  // A tensor made of parts; each goes to the addresses that its view gives.
  struct Part {
    Tensor tensor;
    View place;
  };
  Tensor Assemble(const std::vector<Part>& parts, DataType type, const Shape& shape);

  // `tensor` as the whole of a dense buffer of its own type.
  Tensor Materialize(const Tensor& tensor);

  void Output(const Tensor& tensor);
  // See RangeCheck. The message gets the current origin's name.
  void RequireRange(const Tensor& tensor, int64_t least, const Dims& most,
                    absl::string_view message, Cause cause = Cause::kBadValue);
  void Require(RangeCheck check) { graph_.checks.push_back(std::move(check)); }

  // How far the graph has come.
  struct Mark {
    size_t ops;
    size_t checks;
    size_t loops;
    absl::Status status;
  };
  Mark Here() const;
  // Forgets all that came since, errors included. Tensors that were made since are void.
  void Rewind(const Mark& mark);

  // Whether what came since has no check and no loop, so that it does no harm to run it in vain.
  bool OnlyComputesSince(const Mark& mark) const;

  // What the functions of common/builder/ops/repeat.h make a Loop with. Its iteration is what came
  // since `begin`, and sets each tensor from Carry to its `next`.
  Tensor Carry(const Tensor& first);
  std::vector<RangeCheck> TakeChecks(const Mark& since);
  void CloseLoop(Loop loop, const Mark& begin, const std::vector<Tensor>& carried,
                 std::vector<Tensor> next);

  bool IsConstant(const Tensor& tensor) const;
  // Whether it is constant, or widens a constant.
  bool IsWeights(const Tensor& tensor) const { return IsKnown(tensor.operand.value); }
  // The elements of a constant tensor.
  std::vector<Number> Numbers(const Tensor& tensor) const;
  // How an op reads `tensor`: a load, or a literal if it is one known number.
  Expression Read(const Tensor& tensor) const;

  // Later ops are credited to this node of the model.
  void SetOrigin(int node, std::string name);

  // Records `status` if it is the first error, and tells whether all is well.
  bool Check(const absl::Status& status);
  Tensor Placeholder(DataType type, const Shape& shape = {});
  const absl::Status& status() const { return status_; }

  const Graph& graph() const { return graph_; }
  absl::StatusOr<Graph> Finish() &&;

 private:
  Tensor NewTensor(DataType type, const Shape& shape, ConstantPtr constant = nullptr);
  void Assign(const Tensor& carried, const Tensor& value);
  // Adds ops that together write one value, or folds them into it.
  void Add(std::vector<Op> ops);
  bool ShouldFold(const std::vector<Op>& ops) const;
  bool IsKnown(ValueId value) const;
  ConstantPtr Fold(const std::vector<Op>& ops) const;

  Graph graph_;
  absl::Status status_;
  bool widening_ = false;
  // The op of each value that widens constants.
  std::map<ValueId, Op> widened_;
  int origin_ = -1;
  std::string origin_name_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_BUILDER_H_
