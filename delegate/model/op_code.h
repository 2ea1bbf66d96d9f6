#ifndef LITEGPU_DELEGATE_MODEL_OP_CODE_H_
#define LITEGPU_DELEGATE_MODEL_OP_CODE_H_

#include "absl/strings/string_view.h"

namespace litegpu {

// An op as a model names it.
struct OpCode {
  static constexpr int kCustom = 32;

  constexpr bool custom() const { return number == kCustom; }

  int number;  // In the schema's BuiltinOperator.
  absl::string_view name;
};

constexpr OpCode Custom(absl::string_view name) { return {OpCode::kCustom, name}; }

namespace builtin {

inline constexpr OpCode kAdd = {0, "ADD"};
inline constexpr OpCode kAveragePool2d = {1, "AVERAGE_POOL_2D"};
inline constexpr OpCode kConcatenation = {2, "CONCATENATION"};
inline constexpr OpCode kConv2d = {3, "CONV_2D"};
inline constexpr OpCode kDepthwiseConv2d = {4, "DEPTHWISE_CONV_2D"};
inline constexpr OpCode kDepthToSpace = {5, "DEPTH_TO_SPACE"};
inline constexpr OpCode kDequantize = {6, "DEQUANTIZE"};
inline constexpr OpCode kEmbeddingLookup = {7, "EMBEDDING_LOOKUP"};
inline constexpr OpCode kFloor = {8, "FLOOR"};
inline constexpr OpCode kFullyConnected = {9, "FULLY_CONNECTED"};
inline constexpr OpCode kHashtableLookup = {10, "HASHTABLE_LOOKUP"};
inline constexpr OpCode kL2Normalization = {11, "L2_NORMALIZATION"};
inline constexpr OpCode kL2Pool2d = {12, "L2_POOL_2D"};
inline constexpr OpCode kLocalResponseNormalization = {13, "LOCAL_RESPONSE_NORMALIZATION"};
inline constexpr OpCode kLogistic = {14, "LOGISTIC"};
inline constexpr OpCode kLshProjection = {15, "LSH_PROJECTION"};
inline constexpr OpCode kLstm = {16, "LSTM"};
inline constexpr OpCode kMaxPool2d = {17, "MAX_POOL_2D"};
inline constexpr OpCode kMul = {18, "MUL"};
inline constexpr OpCode kRelu = {19, "RELU"};
inline constexpr OpCode kReluN1To1 = {20, "RELU_N1_TO_1"};
inline constexpr OpCode kRelu6 = {21, "RELU6"};
inline constexpr OpCode kReshape = {22, "RESHAPE"};
inline constexpr OpCode kResizeBilinear = {23, "RESIZE_BILINEAR"};
inline constexpr OpCode kRnn = {24, "RNN"};
inline constexpr OpCode kSoftmax = {25, "SOFTMAX"};
inline constexpr OpCode kSpaceToDepth = {26, "SPACE_TO_DEPTH"};
inline constexpr OpCode kSvdf = {27, "SVDF"};
inline constexpr OpCode kTanh = {28, "TANH"};
inline constexpr OpCode kSkipGram = {30, "SKIP_GRAM"};
inline constexpr OpCode kEmbeddingLookupSparse = {33, "EMBEDDING_LOOKUP_SPARSE"};
inline constexpr OpCode kPad = {34, "PAD"};
inline constexpr OpCode kUnidirectionalSequenceRnn = {35, "UNIDIRECTIONAL_SEQUENCE_RNN"};
inline constexpr OpCode kGather = {36, "GATHER"};
inline constexpr OpCode kBatchToSpaceNd = {37, "BATCH_TO_SPACE_ND"};
inline constexpr OpCode kSpaceToBatchNd = {38, "SPACE_TO_BATCH_ND"};
inline constexpr OpCode kTranspose = {39, "TRANSPOSE"};
inline constexpr OpCode kMean = {40, "MEAN"};
inline constexpr OpCode kSub = {41, "SUB"};
inline constexpr OpCode kDiv = {42, "DIV"};
inline constexpr OpCode kSqueeze = {43, "SQUEEZE"};
inline constexpr OpCode kUnidirectionalSequenceLstm = {44, "UNIDIRECTIONAL_SEQUENCE_LSTM"};
inline constexpr OpCode kStridedSlice = {45, "STRIDED_SLICE"};
inline constexpr OpCode kBidirectionalSequenceRnn = {46, "BIDIRECTIONAL_SEQUENCE_RNN"};
inline constexpr OpCode kExp = {47, "EXP"};
inline constexpr OpCode kTopkV2 = {48, "TOPK_V2"};
inline constexpr OpCode kSplit = {49, "SPLIT"};
inline constexpr OpCode kLogSoftmax = {50, "LOG_SOFTMAX"};
inline constexpr OpCode kDelegate = {51, "DELEGATE"};
inline constexpr OpCode kBidirectionalSequenceLstm = {52, "BIDIRECTIONAL_SEQUENCE_LSTM"};
inline constexpr OpCode kCast = {53, "CAST"};
inline constexpr OpCode kPrelu = {54, "PRELU"};
inline constexpr OpCode kMaximum = {55, "MAXIMUM"};
inline constexpr OpCode kArgMax = {56, "ARG_MAX"};
inline constexpr OpCode kMinimum = {57, "MINIMUM"};
inline constexpr OpCode kLess = {58, "LESS"};
inline constexpr OpCode kNeg = {59, "NEG"};
inline constexpr OpCode kPadv2 = {60, "PADV2"};
inline constexpr OpCode kGreater = {61, "GREATER"};
inline constexpr OpCode kGreaterEqual = {62, "GREATER_EQUAL"};
inline constexpr OpCode kLessEqual = {63, "LESS_EQUAL"};
inline constexpr OpCode kSelect = {64, "SELECT"};
inline constexpr OpCode kSlice = {65, "SLICE"};
inline constexpr OpCode kSin = {66, "SIN"};
inline constexpr OpCode kTransposeConv = {67, "TRANSPOSE_CONV"};
inline constexpr OpCode kSparseToDense = {68, "SPARSE_TO_DENSE"};
inline constexpr OpCode kTile = {69, "TILE"};
inline constexpr OpCode kExpandDims = {70, "EXPAND_DIMS"};
inline constexpr OpCode kEqual = {71, "EQUAL"};
inline constexpr OpCode kNotEqual = {72, "NOT_EQUAL"};
inline constexpr OpCode kLog = {73, "LOG"};
inline constexpr OpCode kSum = {74, "SUM"};
inline constexpr OpCode kSqrt = {75, "SQRT"};
inline constexpr OpCode kRsqrt = {76, "RSQRT"};
inline constexpr OpCode kShape = {77, "SHAPE"};
inline constexpr OpCode kPow = {78, "POW"};
inline constexpr OpCode kArgMin = {79, "ARG_MIN"};
inline constexpr OpCode kFakeQuant = {80, "FAKE_QUANT"};
inline constexpr OpCode kReduceProd = {81, "REDUCE_PROD"};
inline constexpr OpCode kReduceMax = {82, "REDUCE_MAX"};
inline constexpr OpCode kPack = {83, "PACK"};
inline constexpr OpCode kLogicalOr = {84, "LOGICAL_OR"};
inline constexpr OpCode kOneHot = {85, "ONE_HOT"};
inline constexpr OpCode kLogicalAnd = {86, "LOGICAL_AND"};
inline constexpr OpCode kLogicalNot = {87, "LOGICAL_NOT"};
inline constexpr OpCode kUnpack = {88, "UNPACK"};
inline constexpr OpCode kReduceMin = {89, "REDUCE_MIN"};
inline constexpr OpCode kFloorDiv = {90, "FLOOR_DIV"};
inline constexpr OpCode kReduceAny = {91, "REDUCE_ANY"};
inline constexpr OpCode kSquare = {92, "SQUARE"};
inline constexpr OpCode kZerosLike = {93, "ZEROS_LIKE"};
inline constexpr OpCode kFill = {94, "FILL"};
inline constexpr OpCode kFloorMod = {95, "FLOOR_MOD"};
inline constexpr OpCode kRange = {96, "RANGE"};
inline constexpr OpCode kResizeNearestNeighbor = {97, "RESIZE_NEAREST_NEIGHBOR"};
inline constexpr OpCode kLeakyRelu = {98, "LEAKY_RELU"};
inline constexpr OpCode kSquaredDifference = {99, "SQUARED_DIFFERENCE"};
inline constexpr OpCode kMirrorPad = {100, "MIRROR_PAD"};
inline constexpr OpCode kAbs = {101, "ABS"};
inline constexpr OpCode kSplitV = {102, "SPLIT_V"};
inline constexpr OpCode kUnique = {103, "UNIQUE"};
inline constexpr OpCode kCeil = {104, "CEIL"};
inline constexpr OpCode kReverseV2 = {105, "REVERSE_V2"};
inline constexpr OpCode kAddN = {106, "ADD_N"};
inline constexpr OpCode kGatherNd = {107, "GATHER_ND"};
inline constexpr OpCode kCos = {108, "COS"};
inline constexpr OpCode kWhere = {109, "WHERE"};
inline constexpr OpCode kRank = {110, "RANK"};
inline constexpr OpCode kElu = {111, "ELU"};
inline constexpr OpCode kReverseSequence = {112, "REVERSE_SEQUENCE"};
inline constexpr OpCode kMatrixDiag = {113, "MATRIX_DIAG"};
inline constexpr OpCode kQuantize = {114, "QUANTIZE"};
inline constexpr OpCode kMatrixSetDiag = {115, "MATRIX_SET_DIAG"};
inline constexpr OpCode kRound = {116, "ROUND"};
inline constexpr OpCode kHardSwish = {117, "HARD_SWISH"};
inline constexpr OpCode kIf = {118, "IF"};
inline constexpr OpCode kWhile = {119, "WHILE"};
inline constexpr OpCode kNonMaxSuppressionV4 = {120, "NON_MAX_SUPPRESSION_V4"};
inline constexpr OpCode kNonMaxSuppressionV5 = {121, "NON_MAX_SUPPRESSION_V5"};
inline constexpr OpCode kScatterNd = {122, "SCATTER_ND"};
inline constexpr OpCode kSelectV2 = {123, "SELECT_V2"};
inline constexpr OpCode kDensify = {124, "DENSIFY"};
inline constexpr OpCode kSegmentSum = {125, "SEGMENT_SUM"};
inline constexpr OpCode kBatchMatmul = {126, "BATCH_MATMUL"};
inline constexpr OpCode kCumsum = {128, "CUMSUM"};
inline constexpr OpCode kCallOnce = {129, "CALL_ONCE"};
inline constexpr OpCode kBroadcastTo = {130, "BROADCAST_TO"};
inline constexpr OpCode kRfft2d = {131, "RFFT2D"};
inline constexpr OpCode kConv3d = {132, "CONV_3D"};
inline constexpr OpCode kImag = {133, "IMAG"};
inline constexpr OpCode kReal = {134, "REAL"};
inline constexpr OpCode kComplexAbs = {135, "COMPLEX_ABS"};
inline constexpr OpCode kHashtable = {136, "HASHTABLE"};
inline constexpr OpCode kHashtableFind = {137, "HASHTABLE_FIND"};
inline constexpr OpCode kHashtableImport = {138, "HASHTABLE_IMPORT"};
inline constexpr OpCode kHashtableSize = {139, "HASHTABLE_SIZE"};
inline constexpr OpCode kReduceAll = {140, "REDUCE_ALL"};
inline constexpr OpCode kConv3dTranspose = {141, "CONV_3D_TRANSPOSE"};
inline constexpr OpCode kVarHandle = {142, "VAR_HANDLE"};
inline constexpr OpCode kReadVariable = {143, "READ_VARIABLE"};
inline constexpr OpCode kAssignVariable = {144, "ASSIGN_VARIABLE"};
inline constexpr OpCode kBroadcastArgs = {145, "BROADCAST_ARGS"};
inline constexpr OpCode kRandomStandardNormal = {146, "RANDOM_STANDARD_NORMAL"};
inline constexpr OpCode kBucketize = {147, "BUCKETIZE"};
inline constexpr OpCode kRandomUniform = {148, "RANDOM_UNIFORM"};
inline constexpr OpCode kMultinomial = {149, "MULTINOMIAL"};
inline constexpr OpCode kGelu = {150, "GELU"};
inline constexpr OpCode kDynamicUpdateSlice = {151, "DYNAMIC_UPDATE_SLICE"};
inline constexpr OpCode kRelu0To1 = {152, "RELU_0_TO_1"};
inline constexpr OpCode kUnsortedSegmentProd = {153, "UNSORTED_SEGMENT_PROD"};
inline constexpr OpCode kUnsortedSegmentMax = {154, "UNSORTED_SEGMENT_MAX"};
inline constexpr OpCode kUnsortedSegmentSum = {155, "UNSORTED_SEGMENT_SUM"};
inline constexpr OpCode kAtan2 = {156, "ATAN2"};
inline constexpr OpCode kUnsortedSegmentMin = {157, "UNSORTED_SEGMENT_MIN"};
inline constexpr OpCode kSign = {158, "SIGN"};
inline constexpr OpCode kBitcast = {159, "BITCAST"};
inline constexpr OpCode kBitwiseXor = {160, "BITWISE_XOR"};
inline constexpr OpCode kRightShift = {161, "RIGHT_SHIFT"};
inline constexpr OpCode kStablehloAdd = {163, "STABLEHLO_ADD"};
inline constexpr OpCode kStablehloMultiply = {165, "STABLEHLO_MULTIPLY"};
inline constexpr OpCode kStablehloMaximum = {166, "STABLEHLO_MAXIMUM"};
inline constexpr OpCode kStablehloAnd = {176, "STABLEHLO_AND"};
inline constexpr OpCode kStablehloMinimum = {181, "STABLEHLO_MINIMUM"};
inline constexpr OpCode kStablehloScatter = {190, "STABLEHLO_SCATTER"};
inline constexpr OpCode kStablehloPad = {195, "STABLEHLO_PAD"};
inline constexpr OpCode kStablehloReduceWindow = {198, "STABLEHLO_REDUCE_WINDOW"};
inline constexpr OpCode kStablehloGather = {201, "STABLEHLO_GATHER"};
inline constexpr OpCode kDilate = {203, "DILATE"};
inline constexpr OpCode kStablehloRngBitGenerator = {204, "STABLEHLO_RNG_BIT_GENERATOR"};
inline constexpr OpCode kReduceWindow = {205, "REDUCE_WINDOW"};
inline constexpr OpCode kStablehloComposite = {206, "STABLEHLO_COMPOSITE"};
inline constexpr OpCode kStablehloShiftLeft = {207, "STABLEHLO_SHIFT_LEFT"};
inline constexpr OpCode kStablehloCase = {209, "STABLEHLO_CASE"};

}  // namespace builtin

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_MODEL_OP_CODE_H_
