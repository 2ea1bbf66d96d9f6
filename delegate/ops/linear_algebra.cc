// Select TF's Einsum and MatrixInverse.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/linear.h"
#include "common/builder/ops/reduction.h"
#include "common/builder/ops/repeat.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct EinsumOptions {
  std::string equation;
  LITEGPU_FIELDS(equation)
};

struct InverseOptions {
  bool adjoint = false;
  LITEGPU_FIELDS(adjoint)
};

bool HasLabel(absl::string_view labels, char label) {
  return labels.find(label) != absl::string_view::npos;
}

// Those of `labels` that are among `others`, or that are not.
std::string LabelsAmong(std::string labels, absl::string_view others, bool among = true) {
  std::erase_if(labels, [&](char label) { return HasLabel(others, label) != among; });
  return labels;
}

// With digits for the `count` axes that an ellipsis stands for, of which the last is 0.
std::string WithoutEllipsis(absl::string_view labels, int64_t count) {
  constexpr absl::string_view kDigits = "76543210";
  const size_t axes = std::clamp<int64_t>(count, 0, kDigits.size());
  return absl::StrReplaceAll(labels, {{"...", kDigits.substr(kDigits.size() - axes)}});
}

// A tensor with a different character for each axis.
struct Labelled {
  Shape SizesOf(absl::string_view some) const {
    Shape sizes;
    for (const char label : some) sizes.push_back(tensor.shape[labels.find(label)]);
    return sizes;
  }

  // Sums over the other axes.
  Tensor Arranged(const std::string& wanted) const {
    const std::string summed = LabelsAmong(labels, wanted, /*among=*/false);
    Dims order;
    for (const char label : wanted + summed)
      order.push_back(static_cast<int64_t>(labels.find(label)));
    Tensor moved = Transpose(tensor, order);
    if (summed.empty()) return moved;
    const Dims last = Subshape(Iota(tensor.rank()), static_cast<int>(wanted.size()), tensor.rank());
    return Reshape(ReduceAxes(moved, Combine::kSum, last), SizesOf(wanted));
  }

  // As a batch of matrices.
  Tensor Matrices(const std::string& batch, const std::string& rows,
                  const std::string& cols) const {
    return Reshape(
        Arranged(batch + rows + cols),
        Join(SizesOf(batch), {ElementCount(SizesOf(rows)), ElementCount(SizesOf(cols))}));
  }

  Tensor tensor;
  std::string labels;
};

// The product of the two, summed over the axes that are not `kept`.
Labelled Contract(const Labelled& a, const Labelled& b, const std::string& kept) {
  const std::string common = LabelsAmong(a.labels, b.labels);
  const std::string batch = LabelsAmong(common, kept);
  const std::string depth = LabelsAmong(common, kept, /*among=*/false);
  const std::string rows = LabelsAmong(LabelsAmong(a.labels, common, /*among=*/false), kept);
  const std::string cols = LabelsAmong(LabelsAmong(b.labels, common, /*among=*/false), kept);
  const Tensor product =
      MatrixProduct(a.Matrices(batch, rows, depth), b.Matrices(batch, depth, cols));
  const Shape shape = Join(Subshape(product.shape, 0, static_cast<int>(batch.size())),
                           a.SizesOf(rows), b.SizesOf(cols));
  return {Reshape(product, shape), batch + rows + cols};
}

bool RepeatsLabel(std::string labels) {
  std::ranges::sort(labels);
  return std::ranges::adjacent_find(labels) != labels.end();
}

absl::Status LowerEinsum(NodeContext& node, const EinsumOptions& options) {
  const std::vector<std::string> sides = absl::StrSplit(options.equation, "->");
  const std::vector<std::string> terms = absl::StrSplit(sides.front(), ',');
  if (sides.size() != 2 || std::ssize(terms) != node.input_count() || terms.size() > 2)
    return Unsupported("its equation does not have one or two operands and a result");
  std::vector<Labelled> operands;
  std::string all;
  int64_t most_unnamed = 0;
  for (const std::string& term : terms) {
    const Tensor x = node.Real(static_cast<int>(operands.size()));
    const int64_t unnamed = x.rank() - std::ssize(WithoutEllipsis(term, 0));
    most_unnamed = std::max(most_unnamed, unnamed);
    const std::string labels = WithoutEllipsis(term, unnamed);
    if (RepeatsLabel(labels))
      return Unsupported("a label that repeats in an operand is not supported");
    if (std::ssize(labels) != x.rank())
      return Invalid("its equation does not fit shape ", ToString(x.shape));
    operands.push_back({x, labels});
    all += labels;
  }
  const std::string kept = WithoutEllipsis(sides.back(), most_unnamed);
  if (RepeatsLabel(kept) || LabelsAmong(kept, all) != kept)
    return Unsupported("each label of the result must come once, and from an operand");
  const Labelled result =
      operands.size() == 1 ? operands[0] : Contract(operands[0], operands[1], kept);
  RETURN_IF_ERROR(node.builder().status());
  return node.Set(result.Arranged(kept));
}

// One step of Gauss-Jordan elimination with partial pivoting, on [batch, n, 2n].
Tensor Eliminate(const Tensor& rows, const Tensor& step) {
  GraphBuilder& builder = *rows.builder;
  const Tensor positions = Positions(builder, rows.shape[1], 1, 2);
  const Tensor sizes =
      Select(Less(positions, step), -1, Apply(Opcode::kAbs, GatherAxis(rows, 2, step)));
  const Tensor best = ReduceAxes(sizes, Combine::kArgMax, {1});
  const Tensor is_pivot = Equal(positions, step);
  const Tensor swapped = GatherAxis(
      rows, 1, Select(is_pivot, best, Select(Equal(positions, best), step, positions)), 1);
  const Tensor column = InsertAxis(GatherAxis(swapped, 2, step), 2);
  const Tensor pivot = InsertAxis(GatherAxis(column, 1, step), 1);
  builder.RequireRange(Equal(pivot, 0), 0, {0}, "Input is not invertible.");
  const Tensor pivot_row = InsertAxis(GatherAxis(swapped, 1, step), 1);
  // A row that equals the pivot's must become zero, though a GPU's x / x need not be 1.
  const Tensor factors = Select(Equal(column, pivot), 1, column / pivot);
  return Select(InsertAxis(is_pivot, 2), pivot_row / pivot, swapped - factors * pivot_row);
}

absl::Status LowerMatrixInverse(NodeContext& node, const InverseOptions& options) {
  GraphBuilder& builder = node.builder();
  const Tensor x = node.Real(0);
  if (x.rank() < 2 || x.shape.back() != x.shape[x.rank() - 2])
    return Invalid("the matrices of ", ToString(x.shape), " are not square");
  if (x.count() == 0) return node.Set(x);
  const int64_t n = x.shape.back();
  Tensor matrices = Cast(Reshape(x, {x.count() / (n * n), n, n}), DataType::kFloat32);
  if (options.adjoint) matrices = Transpose(matrices, {0, 2, 1});
  const Tensor steps = Positions(builder, n);
  const Tensor identity = Cast(Equal(InsertAxis(steps, 1), steps), DataType::kFloat32);
  const Chunk whole = {{Concat({matrices, Broadcast(identity, matrices.shape)}, 2)}, {steps}, n};
  const auto unroll = [](const Chunk& chunk) -> absl::StatusOr<Unrolled> {
    Tensor rows = chunk.state[0];
    for (int64_t i = 0; i < chunk.length; ++i) rows = Eliminate(rows, Take(chunk.streams[0], 0, i));
    return Unrolled{{rows}, {}};
  };
  ASSIGN_OR_RETURN(const Unrolled last, UnrollInChunks(builder, whole, /*least_ops=*/0, unroll));
  return node.Set(Reshape(SliceAxis(last.state[0], 2, n, n), x.shape));
}

}  // namespace

OpList LinearAlgebraOps() {
  return {
      {.op = Custom("FlexEinsum"), .types = kFloats, .lower = LowerEinsum},
      {.op = Custom("FlexMatrixInverse"), .types = kFloats, .lower = LowerMatrixInverse},
  };
}

}  // namespace litegpu
