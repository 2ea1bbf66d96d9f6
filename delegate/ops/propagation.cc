#include "delegate/ops/propagation.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

absl::Status PropagateEach(NodeContext& node, const Substitutes& substitutes) {
  Sizes result;
  for (int i = node.input_count() - 1; i >= 0; --i) {
    Sizes sizes = SizesOf(node, i);
    // Its condition may have one element for each row.
    if (i == 0 && sizes.size() == 1 &&
        (node.node().Is(builtin::kSelect) || node.node().Is(Custom("FlexSelect"))))
      sizes.resize(std::max<size_t>(result.size(), 1), 1);
    const std::optional<Sizes> common = BroadcastSizes(result, sizes);
    if (!common) return CannotPropagate();
    result = *common;
  }
  RETURN_IF_ERROR(CheckGrowth(node, result));
  return LowerPadded(node, result, substitutes);
}

}  // namespace

Sizes SizesOf(const NodeContext& node, int input) {
  if (const Sizes* sizes = node.lowering().BoundedSizes(node.InputTensor(input))) return *sizes;
  const Shape shape = node.ShapeOf(input);
  return {shape.begin(), shape.end()};
}

absl::StatusOr<Sizes> SizesIn(const NodeContext& node, int input) {
  const absl::StatusOr<Dims> known = node.Ints(input);
  if (known.ok()) return Sizes(known->begin(), known->end());
  if (!IsUnknownValue(known.status()) ||
      !node.lowering().computed().contains(node.InputTensor(input)) ||
      !AreConstant(SizesOf(node, input)))
    return known.status();
  std::optional<Sizes> traced = EnvironmentOf(node).Trace(node.Raw(input));
  if (!traced) return known.status();
  return *std::move(traced);
}

absl::StatusOr<Size> OneSizeIn(const NodeContext& node, int input) {
  ASSIGN_OR_RETURN(const Sizes values, SizesIn(node, input));
  if (values.size() != 1)
    return Invalid("input ", input, " has ", values.size(), " values, not one");
  return values.front();
}

Shape Largest(const Sizes& sizes) {
  Shape shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(), &Size::most);
  return shape;
}

Sizes Subsizes(const Sizes& sizes, int begin, int end) {
  return {sizes.begin() + begin, sizes.begin() + end};
}

Sizes Joined(Sizes first, const Sizes& second, const Sizes& third) {
  for (const Sizes* more : {&second, &third}) first.insert(first.end(), more->begin(), more->end());
  return first;
}

std::optional<Sizes> BroadcastSizes(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1) a[axis] = b[axis];
    if (b[axis] != 1 && b[axis] != a[axis]) return std::nullopt;
  }
  return a;
}

absl::Status CheckGrowth(const NodeContext& node, const Sizes& result) {
  int64_t most = 1 << 22;
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.Has(i)) most = std::max(most, ElementCount(node.ShapeOf(i)));
  }
  const Shape shape = Largest(result);
  return CheckShape(shape).ok() && ElementCount(shape) <= most ? absl::OkStatus()
                                                               : CannotPropagate();
}

absl::Status RequireAtMost(const NodeContext& node, const Size& a, const Size& b,
                           absl::string_view message) {
  const Size room = b - a;
  if (EnvironmentOf(node).IsAtMost(a, b)) return absl::OkStatus();
  if (room.most() < 0) return Invalid(message);
  if (room.least() < -INT32_MAX || room.most() > INT32_MAX) return CannotPropagate();
  node.builder().RequireRange(room.On(node.builder()), 0, {INT32_MAX}, message);
  return absl::OkStatus();
}

absl::Status RequireSame(const NodeContext& node, const Sizes& a, const Sizes& b) {
  constexpr absl::string_view kDiffer = "the sizes of its inputs do not fit each other";
  if (Largest(a) != Largest(b))
    return AreConstant(Joined(a, b)) ? Invalid(kDiffer) : CannotPropagate();
  for (size_t axis = 0; axis < a.size(); ++axis) {
    RETURN_IF_ERROR(RequireAtMost(node, a[axis], b[axis], kDiffer));
    RETURN_IF_ERROR(RequireAtMost(node, b[axis], a[axis], kDiffer));
  }
  return absl::OkStatus();
}

Tensor Filled(Tensor x, const Sizes& sizes, const Tensor& fill) {
  GraphBuilder& builder = *x.builder;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis].IsConstant()) continue;
    const Tensor positions = Positions(builder, x.shape[axis], axis, x.rank());
    x = Select(Less(positions, sizes[axis].On(builder)), x, fill);
  }
  return x;
}

Tensor Filled(const Tensor& x, const Sizes& sizes, const Number& fill) {
  return Filled(x, sizes, x.builder->Scalar(x.type, fill));
}

absl::Status SetBounded(const NodeContext& node, Tensor value, const Sizes& sizes, int output) {
  RETURN_IF_ERROR(node.builder().status());
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.shape[axis] != sizes[axis].most()) value = FitAxis(value, axis, sizes[axis].most());
  }
  RETURN_IF_ERROR(node.Set(value, output));
  const int tensor = node.node().outputs[output];
  node.lowering().Set(tensor, node.lowering().Get(tensor), sizes);
  return absl::OkStatus();
}

Substitutes WithLargest(const NodeContext& node, int input, const Sizes& values) {
  const Tensor largest = node.builder().Integers(Largest(values));
  return {{input, Reshape(largest, node.ShapeOf(input))}};
}

absl::Status LowerPadded(NodeContext& node, const Sizes& result, const Substitutes& substitutes) {
  Lowering& lowering = node.lowering();
  // What comes from outside has no count, so its substitute is the same.
  std::map<int, std::pair<Tensor, Sizes>> originals;
  for (const auto& [input, value] : substitutes) {
    const int tensor = node.InputTensor(input);
    if (!lowering.computed().contains(tensor)) continue;
    originals.try_emplace(tensor, node.Raw(input), SizesOf(node, input));
    lowering.Set(tensor, value);
  }
  const absl::Status status = node.node().spec->lower(node);
  for (const auto& [tensor, original] : originals)
    lowering.Set(tensor, original.first, original.second);
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(node.builder().status());
  for (const int tensor : node.node().outputs) {
    const Shape shape = lowering.ShapeOf(tensor);
    Sizes sizes(shape.begin(), shape.end());
    for (size_t axis = 0; axis < std::min(sizes.size(), result.size()); ++axis) {
      if (!result[axis].IsConstant()) sizes[axis] = result[axis];
    }
    lowering.Set(tensor, lowering.Get(tensor), sizes);
  }
  return absl::OkStatus();
}

absl::Status PropagateGrowing(NodeContext& node, int input, const Sizes& values,
                              const Sizes& result) {
  RETURN_IF_ERROR(CheckGrowth(node, result));
  for (const Size& size : result)
    RETURN_IF_ERROR(RequireAtMost(node, 0, size, "a size is negative"));
  return LowerPadded(node, result, WithLargest(node, input, values));
}

absl::Status PropagateWithNewAxis(NodeContext& node, int64_t given) {
  Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, Rank(node.ShapeOf(0)) + 1));
  sizes.insert(sizes.begin() + axis, 1);
  return LowerPadded(node, sizes);
}

absl::Status PropagateOtherAxes(NodeContext& node, int data_input, int axes_input) {
  const Sizes sizes = SizesOf(node, data_input);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(axes_input));
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, static_cast<int>(sizes.size())));
    if (!sizes[axis].IsConstant()) return CannotPropagate();
  }
  return LowerPadded(node, sizes);
}

absl::Status PropagateElementwise(NodeContext& node) { return PropagateEach(node, {}); }

absl::Status PropagateChecked(NodeContext& node) {
  const int last = node.input_count() - 1;
  const Sizes sizes = SizesOf(node, last);
  if (IsFloat(node.Info(last).type) || AreConstant(sizes)) return PropagateElementwise(node);
  if (node.Info(last).quantized()) return CannotPropagate();
  return PropagateEach(node, {{last, Filled(node.Raw(last), sizes, NumberOf(1))}});
}

}  // namespace litegpu
