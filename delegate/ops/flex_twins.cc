// Select TF ops with the operands, the options and the meaning of a builtin op. The converter
// leaves them for a type or a rank that the builtin's own kernel lacks.

#include <algorithm>
#include <array>

#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct Twin {
  absl::string_view name;
  OpCode builtin;
};

constexpr auto kTwins = std::to_array<Twin>({
    {"FlexAbs", builtin::kAbs},
    {"FlexAdd", builtin::kAdd},
    {"FlexAddN", builtin::kAddN},
    {"FlexAddV2", builtin::kAdd},
    {"FlexAtan2", builtin::kAtan2},
    {"FlexBatchMatMul", builtin::kBatchMatmul},
    {"FlexBatchMatMulV2", builtin::kBatchMatmul},
    {"FlexBroadcastTo", builtin::kBroadcastTo},
    {"FlexCast", builtin::kCast},
    {"FlexCeil", builtin::kCeil},
    {"FlexCos", builtin::kCos},
    {"FlexCumsum", builtin::kCumsum},
    {"FlexDiv", builtin::kDiv},
    {"FlexElu", builtin::kElu},
    {"FlexEqual", builtin::kEqual},
    {"FlexExp", builtin::kExp},
    {"FlexExpandDims", builtin::kExpandDims},
    {"FlexFill", builtin::kFill},
    {"FlexFloor", builtin::kFloor},
    {"FlexFloorDiv", builtin::kFloorDiv},
    {"FlexFloorMod", builtin::kFloorMod},
    {"FlexGatherNd", builtin::kGatherNd},
    {"FlexGreater", builtin::kGreater},
    {"FlexGreaterEqual", builtin::kGreaterEqual},
    {"FlexLeakyRelu", builtin::kLeakyRelu},
    {"FlexLess", builtin::kLess},
    {"FlexLessEqual", builtin::kLessEqual},
    {"FlexLog", builtin::kLog},
    {"FlexLogSoftmax", builtin::kLogSoftmax},
    {"FlexMean", builtin::kMean},
    {"FlexMirrorPad", builtin::kMirrorPad},
    {"FlexMul", builtin::kMul},
    {"FlexNeg", builtin::kNeg},
    {"FlexNotEqual", builtin::kNotEqual},
    {"FlexPack", builtin::kPack},
    {"FlexPad", builtin::kPad},
    {"FlexPadV2", builtin::kPadv2},
    {"FlexPow", builtin::kPow},
    {"FlexProd", builtin::kReduceProd},
    {"FlexRealDiv", builtin::kDiv},
    {"FlexRelu", builtin::kRelu},
    {"FlexRelu6", builtin::kRelu6},
    {"FlexReshape", builtin::kReshape},
    {"FlexReverseV2", builtin::kReverseV2},
    {"FlexRound", builtin::kRound},
    {"FlexRsqrt", builtin::kRsqrt},
    {"FlexSelect", builtin::kSelect},
    {"FlexSelectV2", builtin::kSelectV2},
    {"FlexSigmoid", builtin::kLogistic},
    {"FlexSign", builtin::kSign},
    {"FlexSin", builtin::kSin},
    {"FlexSlice", builtin::kSlice},
    {"FlexSoftmax", builtin::kSoftmax},
    {"FlexSplit", builtin::kSplit},
    {"FlexSplitV", builtin::kSplitV},
    {"FlexSqrt", builtin::kSqrt},
    {"FlexSquare", builtin::kSquare},
    {"FlexSquaredDifference", builtin::kSquaredDifference},
    {"FlexSqueeze", builtin::kSqueeze},
    {"FlexStridedSlice", builtin::kStridedSlice},
    {"FlexSub", builtin::kSub},
    {"FlexSum", builtin::kSum},
    {"FlexTanh", builtin::kTanh},
    {"FlexTile", builtin::kTile},
    {"FlexTranspose", builtin::kTranspose},
    {"FlexUnpack", builtin::kUnpack},
    {"FlexZerosLike", builtin::kZerosLike},
});

}  // namespace

OpList FlexTwinOps(const OpList& builtins) {
  OpList twins;
  for (const Twin& twin : kTwins) {
    OpSpec& row = twins.emplace_back(*std::ranges::find_if(
        builtins, [&](const OpSpec& op) { return op.op.number == twin.builtin.number; }));
    row.op = Custom(twin.name);
    row.max_version = 1;
  }
  return twins;
}

}  // namespace litegpu
