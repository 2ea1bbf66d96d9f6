#ifndef LITEGPU_COMMON_GRAPH_PRIMITIVES_H_
#define LITEGPU_COMMON_GRAPH_PRIMITIVES_H_

// The few computations that every op is built from. Shapes in the comments are
// the row-major order in which a primitive sees its inputs and its result.

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "common/shape/op_shapes.h"
#include "common/shape/view.h"
#include "common/shape/window.h"

namespace litegpu {

// No inputs: the op's epilogue is all there is. With views on its operands,
// this is also every strided copy.
struct Map {};

// [batch, rows, depth] x [batch, depth, cols] -> [batch, rows, cols]
struct MatMul {
  enum Input { kSource, kWeights };

  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t cols;
};

// Image [batch, pixels, in_channels], weights [taps, in_channels / groups,
// out_channels] -> [batch, pixels, out_channels]. Padding reads as zero.
// Its inputs have MatMul's names.
struct Convolution {
  bool pointwise() const { return groups == 1 && window.pointwise(); }
  bool depthwise() const { return groups > 1 && groups == in_channels && groups == out_channels; }
  int64_t result_pixels() const { return batch * window.output_pixels(); }
  // What a pointwise one computes.
  MatMul product() const { return {1, result_pixels(), in_channels, out_channels}; }

  Window window;
  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
};

// The arg kinds give the position of the first extreme. kLast is for Scatter.
enum class Combine : uint8_t { kSum, kProduct, kMin, kMax, kArgMin, kArgMax, kLast };

inline bool GivesPosition(Combine combine) {
  return combine == Combine::kArgMin || combine == Combine::kArgMax;
}

// [batch, pixels, channels] -> the same; taps in the padding are left out.
struct Pool {
  Combine combine;
  Window window;
  int64_t batch;
  int64_t channels;
};

// A weighted sum of pixels, separable by axis: every resize and crop.
// Inputs: image [image_batch, pixels, channels], then positions and weights,
// each [batch, sum over axes of output * taps]. Positions are clamped.
// With more than one tap, weights have the arithmetic of the image.
struct Resample {
  enum Input { kImage, kPositions, kWeights };

  int64_t TableSize() const {
    return output[0] * taps[0] + output[1] * taps[1] + output[2] * taps[2];
  }

  int64_t batch;
  int64_t image_batch;  // `batch`, or 1 for an image that all share.
  Spatial input;
  Spatial output;
  Spatial taps;
  int64_t channels;
};

// Inputs: the tensor, and the one element that fills.
struct Pad {
  enum Input { kSource, kFill };

  PadMode mode;
  Shape shape;
  PadAmounts amounts;
};

// [outer, length, inner] -> [outer, inner]
struct Reduce {
  Combine combine;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

enum class Norm : uint8_t { kSoftmax, kLogSoftmax, kL2 };

// [rows, cols] -> the same, each row on its own.
struct Normalize {
  Norm norm;
  int64_t rows;
  int64_t cols;
  float parameter;  // Softmax's beta, or the least L2 norm.
};

// [outer, length, inner] -> running sums along `length`.
struct Scan {
  int64_t outer;
  int64_t length;
  int64_t inner;
  bool exclusive;
};

// [rows, length] -> [rows, k] positions, largest first, ties in order. NaN
// sorts last.
struct TopK {
  int64_t rows;
  int64_t length;
  int64_t k;
  // For short rows of floats: ties and NaNs fall as in libstdc++'s std::partial_sort instead.
  bool heap_ties = false;
};

// Greedy non-max suppression. Boxes [rows / sharing, length, 4], as two opposite corners, scores
// [rows, length] and three scalars -> [rows, k, 2]: the position of each pick and the bits of its
// score, or -1 and 0. A score of minus infinity is no candidate. Each step picks the best
// candidate, the first of equals, and drops those whose intersection over union with it is above
// kMostOverlap.
struct Suppress {
  enum Input { kBoxes, kScores, kMostOverlap, kLeastScore, kDecay };

  static constexpr double kOverlapFlops = 24;
  // What fits in the shared memory of every device.
  static constexpr int64_t kMostHeapCandidates = 1000;

  int64_t rows;
  int64_t sharing;
  int64_t length;
  int64_t k;
  // An overlap of exactly kMostOverlap drops a candidate too.
  bool inclusive;
  // A pick also multiplies each score by exp(kDecay * overlap^2), and drops those that are then no
  // higher than kLeastScore.
  bool soft;
  // Of up to kMostHeapCandidates, equals come in the order in which they leave libstdc++'s
  // std::priority_queue, where each pick is pushed once more.
  bool heap_ties;
};

// Data [batch, outer, length, inner], indices [batch, count] ->
// [batch, outer, count, inner]. Indices are clamped.
struct Gather {
  enum Input { kSource, kIndices };

  int64_t batch;
  int64_t outer;
  int64_t length;
  int64_t count;
  int64_t inner;
};

// Start [length, inner], indices [count], updates [count, inner] ->
// [length, inner], with updates combined in order. Indices out of range are
// skipped. The result is built in place, so there is no epilogue.
struct Scatter {
  enum Input { kStart, kIndices, kUpdates };

  Combine combine;
  int64_t length;
  int64_t count;
  int64_t inner;
  // No index in range comes twice, and `combine` is kLast.
  bool distinct = false;
};

// A MatMul in which each of the batch names its weights, as in a mixture of experts: [batch, rows,
// depth] x [matrices, depth, cols], indices [batch] -> [batch, rows, cols]. Only the named matrices
// are read. An index out of range gives zeros.
struct GatherMatMul {
  enum Input { kSource, kWeights, kIndices };

  static constexpr int64_t kMostRows = 8;

  MatMul product;
  int64_t matrices;
};

// The gated delta rule of linear attention. Each step decays the state S, adds the outer product of
// its key and beta * (value - key S) to it, and gives query S. Values [batch, steps, cols], queries
// and keys [batch, steps, depth], betas and decays [batch, steps], and S [batch, depth, cols] ->
// [batch, steps + depth, cols]: the steps' results, and then the last S.
struct DeltaRule {
  enum Input { kValues, kQueries, kKeys, kBetas, kDecays, kState };

  int64_t batch;
  int64_t steps;
  int64_t depth;
  int64_t cols;
};

// Those below stand for several ops, and only passes make them. In a
// formula among their inputs, kResult is what the step before it computed.

// [rows, cols] -> the same. Each input is reduced along its row, and may use the results of those
// before it. The epilogue has all: any norm or softmax that is spelled out. All are of one
// arithmetic.
struct RowReduce {
  static constexpr int kMostReductions = 4;

  int64_t rows;
  int64_t cols;
  // For each input kSum, kMin or kMax.
  std::vector<Combine> combines;
};

// The softmax of a formula on the product `scores`, times values [batch, scores.cols, cols].
struct Attention {
  enum Input { kQueries, kKeys, kFormula, kValues };

  MatMul scores;
  int64_t cols;
  // The keys and values are in range and the formula is monotone, so the formula alone can show
  // that a key has no share. A kernel that then leaves it out must watch that the top score is in
  // range.
  bool may_skip = false;
};

// `second`, whose image is a formula on the result of `first`.
struct ConvolutionPair {
  enum Input { kImage, kFirstWeights, kFormula, kSecondWeights };

  Convolution first;
  Convolution second;
};

// `last` on the sums of an image's pixels, or on a `hidden` product of them: a classifier's head,
// or a squeeze-and-excite gate. kPooled and kHidden are the formulas on those steps' results. With
// no image, `sum` has a length of 1.
struct SmallLayers {
  enum Input { kImage, kPooled, kWeights, kHiddenWeights, kHidden };

  Reduce sum;
  std::optional<MatMul> hidden;
  MatMul last;
};

// A recurrent cell's step -> [product.rows, gate_cols]. The formula kGates on `product` gives the
// gates, side by side. They are the results of kState, whose value goes to the op's `state`, if it
// has one. The gates, and then that state, are the results of kOutput. There is no epilogue.
struct GatedProduct {
  enum Input { kSource, kWeights, kGates, kOutput, kState };

  int64_t gate_cols() const { return product.cols / gates; }
  // Where a gate is in the product.
  View Gate(int gate) const {
    return {gate * gate_cols(), {{product.rows, product.cols}, {gate_cols(), 1}}};
  }

  MatMul product;
  int gates;
};

// A GEMV with a prologue -> [cols]. Its source is the formula kRow on the reductions of `row`,
// whose inputs follow the weights. The epilogue's first result is the product. The others are the
// product seen through `partners`, which stay within blocks of columns, as a rotary embedding does.
struct RowProduct {
  enum Input { kRow, kWeights, kFirstReduction };
  static constexpr int kMostPartners = 2;

  MatMul product() const { return {1, 1, row.cols, cols}; }

  RowReduce row;
  int64_t cols;
  std::vector<View> partners = {};
  int64_t block = 1;
};

using Primitive =
    std::variant<Map, MatMul, Convolution, Pool, Resample, Pad, Reduce, Normalize, Scan, TopK,
                 Suppress, Gather, Scatter, GatherMatMul, DeltaRule, RowReduce, Attention,
                 ConvolutionPair, SmallLayers, GatedProduct, RowProduct>;

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_PRIMITIVES_H_
