#include "common/kernels/siblings.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/graph/work.h"
#include "common/kernels/products/product.h"

namespace litegpu {

std::vector<const Op*> LargestSiblings(const Graph& graph) {
  std::map<std::string, std::vector<size_t>> families;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const Op& op = graph.ops[index];
    if (!IsProduct(op) || SourceOf(op).operands().empty() || WeightsOf(op).operands().empty())
      continue;
    const Product product = Product::Of(op);
    const Operand& source = SourceOf(op).operands().front();
    if (product.grouped) continue;
    families[absl::StrCat(source.value, " ", source.view.ToString(), " ", product.batch, " ",
                          product.rows, " ", product.taps(), " ", product.depth, " ",
                          Name(WeightsOf(op).operands().front().type))]
        .push_back(index);
  }
  std::vector<const Op*> largest(graph.ops.size());
  for (const auto& [key, family] : families) {
    if (family.size() < 2) continue;
    const size_t leader =
        std::ranges::max(family, {}, [&](size_t index) { return Flops(graph.ops[index]); });
    for (const size_t index : family) largest[index] = &graph.ops[leader];
  }
  return largest;
}

}  // namespace litegpu
