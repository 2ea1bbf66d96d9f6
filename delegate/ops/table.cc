#include "delegate/ops/table.h"

#include <algorithm>
#include <array>

#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct CpuOp {
  OpCode op;
  const char* reason;
};

constexpr const char* kControlFlow = "this op stays on the CPU; its bodies are delegated";
constexpr const char* kResource = "resources live in the host";
constexpr const char* kRandom = "random ops stay on the CPU";
constexpr const char* kNone = "litegpu has no kernel for this op";

constexpr auto kCpuOps = std::to_array<CpuOp>({
    {builtin::kHashtableLookup, kNone},
    {builtin::kLshProjection, kNone},
    {builtin::kSkipGram, "strings stay on the CPU"},
    {builtin::kEmbeddingLookupSparse, kNone},
    {builtin::kDelegate, "another delegate has taken it"},
    {builtin::kCallOnce, "it runs once, to give variables and tables their first values"},
    {builtin::kHashtable, kResource},
    {builtin::kHashtableFind, kResource},
    {builtin::kHashtableImport, kResource},
    {builtin::kHashtableSize, kResource},
    {builtin::kRandomStandardNormal, kRandom},
    {builtin::kRandomUniform, kRandom},
    {builtin::kMultinomial, kRandom},
    {builtin::kStablehloRngBitGenerator, kRandom},
    {builtin::kStablehloCase, kControlFlow},
});

absl::string_view NameOf(const OpSpec& op) { return op.op.name; }

}  // namespace

const std::vector<OpSpec>& Ops() {
  static const std::vector<OpSpec>& ops = *[] {
    auto* all = new std::vector<OpSpec>();
    for (const auto family : {ActivationOps,
                              ArithmeticOps,
                              ConversionOps,
                              ImageOps,
                              IndexingOps,
                              LayoutOps,
                              LinearOps,
                              LogicOps,
                              LstmOps,
                              MediaPipeOps,
                              RecurrentOps,
                              ReductionOps,
                              ShapeOps,
                              SignalOps,
                              SlicingOps,
                              StableHloOps,
                              UnaryOps,
                              AudioOps,
                              LandmarkOps,
                              LanguageOps,
                              FlexLayerOps,
                              FlexOps,
                              VariableOps,
                              DetectionOps,
                              IfOps,
                              ListOps,
                              WhileOps,
                              StridedSliceOps,
                              SelectionOps,
                              ExpertsOps,
                              LinearAttentionOps,
                              FlexMathOps,
                              LinearAlgebraOps,
                              RandomOps}) {
      for (OpSpec& op : family()) {
        all->push_back(op);
        op.max_version = 1;
        for (const absl::string_view name : op.flex) all->emplace_back(op).op = Custom(name);
      }
    }
    std::ranges::sort(*all, {}, NameOf);
    return all;
  }();
  return ops;
}

const OpSpec* FindOp(absl::string_view name) {
  const auto op = std::ranges::lower_bound(Ops(), name, {}, NameOf);
  return op != Ops().end() && NameOf(*op) == name ? &*op : nullptr;
}

void Identify(Node& node, int builtin_number) {
  const auto matches = [&](const auto& row) {
    return !row.op.custom() && row.op.number == builtin_number;
  };
  if (const auto row = std::ranges::find_if(Ops(), matches); row != Ops().end())
    return Identify(node, row->op);
  const auto* const row = std::ranges::find_if(kCpuOps, matches);
  const std::string unnamed = absl::StrCat("builtin ", builtin_number);
  Identify(node, row != kCpuOps.end() ? row->op : OpCode{builtin_number, unnamed});
}

void Identify(Node& node, const OpCode& op) {
  node.op = std::string(op.name);
  node.code = op.number;
  if (const OpSpec* spec = FindOp(op.name); spec != nullptr && node.Is(spec->op)) {
    node.spec = spec;
    node.lower = LowerNode;
    return;
  }
  const auto* const row =
      std::ranges::find_if(kCpuOps, [&](const CpuOp& one) { return node.Is(one.op); });
  node.flaw = row != kCpuOps.end() ? row->reason : kNone;
}

}  // namespace litegpu
