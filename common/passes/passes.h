#ifndef LITEGPU_COMMON_PASSES_PASSES_H_
#define LITEGPU_COMMON_PASSES_PASSES_H_

// Rewrites that keep a graph's results and cut its dispatches and memory. Each
// takes time in proportion to the graph's size. Each must hold for any values, NaN,
// infinities and the largest floats among them, and says why it does. Only the
// order of a sum may change.

#include <functional>

#include "common/graph/graph.h"

namespace litegpu {

// Drops the ops that no result depends on.
void RemoveDeadOps(Graph& graph);

// Old converters write a dilated convolution as a plain one on an image that is spread over the
// batch. This undoes that, so that both the image and the result are dense. It only
// renumbers elements: each result is the same sum of the same products.
void RecoverDilation(Graph& graph);

// Turns padding of a convolution's spatial axes that it reads as zero into its window's padding,
// where the weights are known to be finite, so that each dropped product is 0. Mirrored padding
// may join a window that has no other, which then reads the same elements.
void FoldPadding(Graph& graph, bool mirrored_too);

// Turns these into Maps, which move the same elements: a gather from a small constant table, a
// nearest-neighbour resize by whole factors, and a scatter in place, as of a KV cache's new row.
void ConvertToMaps(Graph& graph);

// The same for constant padding that could then join an epilogue. Such a Map's view reaches outside
// its value, so ElideCopies may not follow. Tells whether it found any.
bool ConvertPadsToMaps(Graph& graph);

// Whether maps of a reduction's result stay apart from other ops, for FuseRowReductions to find.
enum class Statistics { kSpare, kFuse };

// Merges chains of elementwise ops, and attaches them to the ops that produce
// their input, or to a reduction that consumes them. A fused op uses at most
// `max_bindings` buffers, counting all constants as one. No formula is simplified
// or regrouped.
void FuseElementwise(Graph& graph, int max_bindings, Statistics statistics = Statistics::kFuse);

// Removes a Map that all its readers can compute for themselves, by the same formula, in less time
// than a dispatch takes.
// With `half_storage` a GEMM's source stays, since the float16 kernels need it stored.
void RecomputeSmallMaps(Graph& graph, int max_bindings, bool half_storage);

// Removes a copy by having its source live in its destination, as the part of a
// concatenation can. Only addresses change.
void ElideCopies(Graph& graph);

// Turns a chain of maps and reductions along one row into one RowReduce.
// It keeps the model's own terms and formula.
void FuseRowReductions(Graph& graph, int max_bindings);

// Turns a product, a softmax and a product into one Attention, where the softmax's beta scales
// exactly. Its kernel's sums are no larger than the largest value. With `keys_in_place`, it reads
// the keys where they lie, and not from a transposed copy.
void FuseAttention(Graph& graph, int max_bindings, bool keys_in_place);

// The joins below keep every sum and formula of their parts, and only save stores.

// Gives a GEMV the map or RowReduce before it as its prologue, and as its epilogue a map that pairs
// near columns or stores at an index. A gate moves to the next GEMV's prologue, so that the two
// products of a gated layer do not wait for each other.
void FuseRowProducts(Graph& graph, int max_bindings);

// Whether the device has a kernel that suits a fused op.
using HasKernel = std::function<bool(const Op&)>;

// Joins a convolution with the one that reads it.
void FuseConvolutionPairs(Graph& graph, int max_bindings, const HasKernel& has_kernel);

// Joins a product of few rows with the sum over pixels before it, the small product before it, or
// both.
void FuseSmallLayers(Graph& graph, int max_bindings);

// Turns a recurrent cell's product and maps into one GatedProduct, which may have two destinations.
void FuseGates(Graph& graph, int max_bindings);

// Stores intermediate tensors as float16, each behind a guard, but for those that
// need the precision; docs/options.md gives the rules.
void NarrowToHalf(Graph& graph, int max_bindings);

struct PassOptions {
  int max_bindings = 4;
  bool half_storage = false;
  bool fold_mirrored_padding = false;
  bool fuse_small_layers = false;
  bool keys_in_place = false;
  HasKernel has_kernel = [](const Op&) { return false; };
};

// All of the above.
void Optimize(Graph& graph, const PassOptions& options);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PASSES_PASSES_H_
