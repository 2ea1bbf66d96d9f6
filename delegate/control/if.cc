// IF. A light branch always runs, which is cheaper than to ask the host whether it should.

#include <algorithm>
#include <array>
#include <span>

#include "common/graph/work.h"
#include "delegate/control/callee.h"
#include "delegate/control/lists.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct IfOptions {
  BodyIndex then_subgraph_index;
  BodyIndex else_subgraph_index;
  LITEGPU_FIELDS(then_subgraph_index, else_subgraph_index)
};

enum Side : size_t { kThen, kElse };

// Whether what came since `begin` takes a GPU less time than a round trip, and can do no harm.
bool IsLight(const GraphBuilder& builder, const GraphBuilder::Mark& begin) {
  constexpr double kMostWork = 1 << 22;
  constexpr int kMostKernels = 8;
  double work = 0;
  int kernels = 0;
  for (const Op& op : std::span(builder.graph().ops).subspan(begin.ops)) {
    if (!op.widens) work += Flops(op) + static_cast<double>(op.destination.view.count());
    kernels += op.As<Map>() == nullptr ? 1 : 0;
  }
  return work <= kMostWork && kernels <= kMostKernels && builder.OnlyComputesSince(begin);
}

class Branches {
 public:
  Branches(const NodeContext& node, const Tensors& inputs)
      : node_(node),
        builder_(node.builder()),
        predicate_(Reshape(inputs.front(), {})),
        arguments_(inputs.begin() + 1, inputs.end()) {}

  absl::StatusOr<Tensors> Lower() {
    RETURN_IF_ERROR(builder_.status());
    if (builder_.IsConstant(predicate_))
      return Call(builder_.Numbers(predicate_)[0].integer != 0 ? kThen : kElse);
    for (const Side side : {kThen, kElse}) RETURN_IF_ERROR(Try(side));
    RETURN_IF_ERROR(MatchResults());
    Tensors results = results_[light_[kThen] ? kThen : kElse];
    for (size_t i = 0; light_[kThen] && light_[kElse] && i < results.size(); ++i) {
      const Tensor& other = results_[kElse][i];
      if (results[i].operand != other.operand) results[i] = Select(predicate_, results[i], other);
    }
    for (const Side side : {kThen, kElse}) {
      if (light_[side]) continue;
      ASSIGN_OR_RETURN(results, Repeat(side == kThen ? predicate_ : Not(predicate_), results,
                                       [&](const Tensors& like) { return CallLike(side, like); }));
    }
    return results;
  }

 private:
  absl::StatusOr<Tensors> Call(Side side) const {
    return Callee(node_.lowering(), *node_.node().bodies[side]).Call(arguments_);
  }

  void FillBlankLists(Tensors& results, const Tensors& like) const {
    for (int i = 0; i < std::ssize(results); ++i) {
      if (node_.node().outputs[i] != Node::kAbsent && node_.OutputInfo(i).list)
        results[i] = WithElementsLike(results[i], like[i]);
    }
  }

  absl::StatusOr<Tensors> CallLike(Side side, const Tensors& like) const {
    ASSIGN_OR_RETURN(Tensors results, Call(side));
    FillBlankLists(results, like);
    return results;
  }

  // Of a heavy branch it keeps only the shapes.
  absl::Status Try(Side side) {
    const GraphBuilder::Mark begin = builder_.Here();
    ASSIGN_OR_RETURN(results_[side], Call(side));
    light_[side] = IsLight(builder_, begin);
    if (light_[side]) return absl::OkStatus();
    builder_.Rewind(begin);
    for (Tensor& result : results_[side]) result = Full(builder_, result.type, result.shape, {});
    return absl::OkStatus();
  }

  absl::Status MatchResults() {
    FillBlankLists(results_[kThen], results_[kElse]);
    FillBlankLists(results_[kElse], results_[kThen]);
    for (size_t i = 0; i < results_[kThen].size(); ++i) {
      if (results_[kThen][i].type != results_[kElse][i].type)
        return Unsupported("its branches give different types");
      RETURN_IF_ERROR(RequireInvariantShape(results_[kThen][i].shape, results_[kElse][i].shape));
    }
    return absl::OkStatus();
  }

  const NodeContext& node_;
  GraphBuilder& builder_;
  const Tensor predicate_;
  const Tensors arguments_;
  std::array<Tensors, 2> results_;
  std::array<bool, 2> light_ = {};
};

absl::Status LowerIf(NodeContext& node, const IfOptions& /*options*/) {
  for (const Side side : {kThen, kElse})
    RETURN_IF_ERROR(CheckCallee(node, side, node.input_count() - 1, node.output_count()));
  return LowerCaller(node, [&](const Tensors& inputs) { return Branches(node, inputs).Lower(); });
}

}  // namespace

OpList IfOps() {
  return {{.op = builtin::kIf, .types = kBools, .lower = LowerIf, .takes_lists = true}};
}

}  // namespace litegpu
