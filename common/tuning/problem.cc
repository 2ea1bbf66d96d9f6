#include "common/tuning/problem.h"

#include <algorithm>
#include <limits>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/overloaded.h"

namespace litegpu {
namespace {

std::string Text(const Window& window) {
  return absl::StrCat(absl::StrJoin(window.Each(&WindowAxis::filter), "x"), " stride ",
                      absl::StrJoin(window.Each(&WindowAxis::stride), "x"),
                      window.Product(&WindowAxis::dilation) > 1 ? " dilated" : "");
}

const char* Text(Combine combine) { return GivesPosition(combine) ? "position" : "value"; }

Problem Of(const Convolution& p) {
  const char* name = p.groups == 1               ? "convolution "
                     : p.groups == p.in_channels ? "depthwise "
                                                 : "grouped ";
  const int64_t line = p.window.axes[2].output;
  return {
      name + Text(p.window),
      {p.batch * p.window.output_pixels() / line, line, p.in_channels / p.groups, p.out_channels}};
}

Problem Bare(const Op& op) {
  const int64_t count = op.destination.view.count();
  return std::visit(
      Overloaded{
          [&](const Map&) {
            return Problem{
                "map",
                {count, op.destination.view.innermost().size, std::ssize(op.epilogue.terms())}};
          },
          [](const MatMul& p) { return Problem{"matmul", {p.batch, p.rows, p.depth, p.cols}}; },
          [](const Convolution& p) { return Of(p); },
          [&](const Pool& p) {
            return Problem{absl::StrCat("pool ", Text(p.combine), " ", Text(p.window)),
                           {count / p.channels, p.channels}};
          },
          [&](const Resample& p) {
            return Problem{absl::StrCat("resample ", absl::StrJoin(p.taps, "x")),
                           {count / p.channels, p.channels}};
          },
          [&](const Pad& p) { return Problem{"pad", {count, p.shape.back()}}; },
          [](const Reduce& p) {
            return Problem{absl::StrCat("reduce ", Text(p.combine)), {p.outer, p.length, p.inner}};
          },
          [](const Normalize& p) { return Problem{"normalize", {p.rows, p.cols}}; },
          [](const Scan& p) { return Problem{"scan", {p.outer, p.length, p.inner}}; },
          [](const TopK& p) {
            return Problem{p.heap_ties ? "top_k by heap" : "top_k", {p.rows, p.length, p.k}};
          },
          [](const Suppress& p) { return Problem{"suppress", {p.rows, p.length, p.k}}; },
          [&](const Gather& p) { return Problem{"gather", {count / p.inner, p.inner}}; },
          [](const GatherMatMul& p) {
            const auto [batch, rows, depth, cols] = p.product;
            return Problem{"gather matmul", {batch, rows, depth, cols}};
          },
          [](const DeltaRule& p) {
            return Problem{"delta rule", {p.batch, p.steps, p.depth, p.cols}};
          },
          [](const Scatter& p) {
            return Problem{p.distinct ? "overwrite" : "scatter", {p.length, p.count, p.inner}};
          },
          [](const RowReduce& p) { return Problem{"row_sums", {p.rows, p.cols}}; },
          [](const SmallLayers& p) {
            return Problem{p.hidden ? "small layers" : "pooled product",
                           {p.last.rows, p.sum.length, p.sum.inner, p.last.depth, p.last.cols}};
          },
          [](const GatedProduct& p) {
            return Problem{absl::StrCat("product of ", p.gates, " gates"),
                           {p.product.rows, p.product.depth, p.product.cols}};
          },
          [](const RowProduct& p) { return Problem{"normed products", {p.row.cols, p.cols}}; },
          [](const Attention& p) {
            return Problem{"attention",
                           {p.scores.batch, p.scores.rows, p.scores.depth, p.scores.cols, p.cols}};
          },
          [](const ConvolutionPair& p) {
            const bool expands = p.first.pointwise();
            Problem problem = Of(expands ? p.second : p.first);
            problem.sizes[2] = expands ? p.first.in_channels : p.second.out_channels;
            problem.kind = expands ? "pointwise " + problem.kind : problem.kind + " then pointwise";
            return problem;
          }},
      op.primitive);
}

}  // namespace

Problem Problem::Of(const Op& op, const Graph& graph) {
  Problem problem = Bare(op);
  for (const Expression& input : op.inputs) {
    if (input.operands().empty() ||
        std::ranges::count(input.terms(), Opcode::kResult, &Term::opcode) > 0)
      continue;
    const Operand& operand = input.operands()[0];
    const bool constant = graph.values[operand.value].constant != nullptr;
    absl::StrAppend(&problem.kind, ", ",
                    constant && IsFloat(operand.type) ? "float" : Name(operand.type),
                    constant ? " constant" : "");
  }
  return problem;
}

std::string Problem::ToString() const {
  return absl::StrCat(kind, " [", absl::StrJoin(sizes, ","), "]");
}

double Problem::DistanceTo(const Problem& other) const {
  if (kind != other.kind || sizes.size() != other.sizes.size())
    return std::numeric_limits<double>::infinity();
  double factor = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    factor = std::max(
        factor, static_cast<double>(std::max(sizes[i], other.sizes[i])) /
                    static_cast<double>(std::max<int64_t>(std::min(sizes[i], other.sizes[i]), 1)));
  }
  return factor;
}

}  // namespace litegpu
