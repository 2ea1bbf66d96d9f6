#ifndef LITEGPU_COMMON_BUILDER_OPS_ELEMENTWISE_H_
#define LITEGPU_COMMON_BUILDER_OPS_ELEMENTWISE_H_

// Elementwise tensor functions, with broadcasting. Each adds a Map, and the
// passes fuse them into one expression.

#include <vector>

#include "common/builder/builder.h"

namespace litegpu {

// A tensor, or a number that takes the type of the tensor beside it.
class Argument {
 public:
  Argument(const Tensor& tensor) : tensor_(&tensor) {}  // NOLINT(google-explicit-constructor)
  Argument(double number) : number_(number) {}          // NOLINT(google-explicit-constructor)

  const Tensor* tensor() const { return tensor_; }
  double number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  double number_ = 0;
};

// Results are float32, int32, int64 or bool; Cast narrows them.
Tensor Apply(Opcode opcode, const Tensor& x);
Tensor Apply(Opcode opcode, Argument a, Argument b);
Tensor Apply(Opcode opcode, const Tensor& a, Argument b, Argument c);
Tensor Select(const Tensor& condition, Argument if_true, Argument if_false);

// Floats truncate and saturate, with NaN as the highest integer. Integers wrap. bool is x != 0.
Tensor Cast(const Tensor& x, DataType type);
// Stores `x` as `type`, which is known to hold every element exactly.
Tensor Narrow(const Tensor& x, DataType type);

// A tensor of one value, which takes no memory.
Tensor Full(GraphBuilder& builder, DataType type, const Shape& shape, const Number& value);
// 0, 1, 2... along `axis`, broadcastable to a tensor of `rank` axes.
Tensor Positions(GraphBuilder& builder, int64_t count, int axis = 0, int rank = 1);

inline Tensor operator+(Argument a, Argument b) { return Apply(Opcode::kAdd, a, b); }
inline Tensor operator-(Argument a, Argument b) { return Apply(Opcode::kSub, a, b); }
inline Tensor operator*(Argument a, Argument b) { return Apply(Opcode::kMul, a, b); }
inline Tensor operator/(Argument a, Argument b) { return Apply(Opcode::kDiv, a, b); }
inline Tensor operator-(const Tensor& x) { return Apply(Opcode::kNeg, x); }
inline Tensor Min(Argument a, Argument b) { return Apply(Opcode::kMin, a, b); }
inline Tensor Max(Argument a, Argument b) { return Apply(Opcode::kMax, a, b); }
inline Tensor Clamp(const Tensor& x, Argument low, Argument high) { return Min(Max(x, low), high); }
inline Tensor Less(Argument a, Argument b) { return Apply(Opcode::kLess, a, b); }
inline Tensor LessEqual(Argument a, Argument b) { return Apply(Opcode::kLessEqual, a, b); }
inline Tensor Equal(Argument a, Argument b) { return Apply(Opcode::kEqual, a, b); }
inline Tensor And(Argument a, Argument b) { return Apply(Opcode::kAnd, a, b); }
inline Tensor Or(Argument a, Argument b) { return Apply(Opcode::kOr, a, b); }
inline Tensor Not(const Tensor& x) { return Equal(x, 0); }
inline Tensor Finite(const Tensor& x) { return Apply(Opcode::kFinite, x); }
inline Tensor Square(const Tensor& x) { return x * x; }

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_ELEMENTWISE_H_
