// Ops whose results have sizes that depend on data.

#include "common/builder/ops/selection.h"

#include <cstdint>

#include "common/builder/ops/indexing.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct UniqueOptions {
  TypeOption idx_out_type;
  LITEGPU_FIELDS(idx_out_type)
};

absl::Status LowerWhere(NodeContext& node) {
  GraphBuilder& builder = node.builder();
  const Tensor x = node.Raw(0);
  node.OutputType();
  if (x.rank() == 0) return Invalid("Where op requires condition w/ rank > 0");
  const Tensor flags = Filled(Cast(AsKeys(x), DataType::kBool), SizesOf(node, 0));
  const Chosen chosen = Choose(Reshape(flags, {x.count()}));
  Tensor coordinates = InsertAxis(chosen.positions, 1);
  if (x.rank() > 1) {
    coordinates = Apply(Opcode::kRem, coordinates / builder.Integers(DenseStrides(x.shape)),
                        builder.Integers(x.shape));
  }
  return SetBounded(node, coordinates,
                    {EnvironmentOf(node).Count(chosen.count, x.count()), x.rank()});
}

absl::Status LowerUnique(NodeContext& node, const UniqueOptions& /*options*/) {
  const Tensor x = node.Raw(0);
  node.OutputType(1);
  RETURN_IF_ERROR(RequireRank(x, 1));
  const Sizes sizes = SizesOf(node, 0);
  // Padding comes last, so it is the first of no element's equals.
  const Tensor firsts = FirstEquals(AsKeys(x));
  const Chosen chosen = Choose(Filled(Equal(firsts, Positions(node.builder(), x.count())), sizes));
  RETURN_IF_ERROR(SetBounded(node, GatherAxis(chosen.places, 0, firsts), sizes, 1));
  return SetBounded(node, GatherAxis(x, 0, chosen.positions),
                    {EnvironmentOf(node).Count(chosen.count, x.count())});
}

}  // namespace

OpList SelectionOps() {
  return {
      {.op = builtin::kWhere,
       .max_version = 2,
       .types = kNumbers | kBools,
       .lower = LowerWhere,
       .propagate = LowerWhere,
       .flex = {"FlexWhere"}},
      {.op = builtin::kUnique,
       .types = kNumbers,
       .lower = LowerUnique,
       .propagate = LowerUnique,
       .flex = {"FlexUnique"}},
  };
}

}  // namespace litegpu
