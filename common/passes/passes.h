#ifndef LITEGPU_COMMON_PASSES_PASSES_H_
#define LITEGPU_COMMON_PASSES_PASSES_H_

// Rewrites that keep a graph's results and cut its dispatches and memory. Each
// takes time in proportion to the graph's size.

#include "common/graph/graph.h"

namespace litegpu {

// Drops the ops that no result depends on.
void RemoveDeadOps(Graph& graph);

// Old converters write a dilated convolution as a plain one on an image that is spread over the
// batch. This undoes that, so that both the image and the result are dense.
void RecoverDilation(Graph& graph);

// Turns zero padding of a convolution's spatial axes into its window's padding.
void FoldPadding(Graph& graph);

// Merges chains of elementwise ops, and attaches them to the op that produces
// their input, or to a reduction that consumes them. A fused op uses at most
// `max_bindings` buffers, counting all constants as one.
void FuseElementwise(Graph& graph, int max_bindings);

// Removes a copy by having its source live in its destination, as the part of a
// concatenation can.
void ElideCopies(Graph& graph);

// Multiplies constant weights by the constant scale that follows their product,
// as a batch norm does.
void FoldScales(Graph& graph);

// Turns the sums and elementwise ops of a decomposed norm into one RowSums.
void FuseNorms(Graph& graph, int max_bindings);

// Turns a product, a softmax and a product into one Attention. With `keys_in_place`, it reads
// the keys where they lie, and not from a transposed copy.
void FuseAttention(Graph& graph, int max_bindings, bool keys_in_place);

// Joins a pointwise convolution with the depthwise one that reads it.
void FusePointwiseDepthwise(Graph& graph, int max_bindings);

// Joins a depthwise convolution with the narrow pointwise one that reads it.
void FuseDepthwisePointwise(Graph& graph, int max_bindings);

// Stores intermediate tensors as float16, but for those that need the range;
// docs/options.md gives the rules.
void NarrowToHalf(Graph& graph, bool keep_fragile_images);

// Which pointwise convolution a depthwise one is joined with.
enum class DepthwiseFusion { kNone, kWithProducer, kWithConsumer };

struct PassOptions {
  int max_bindings = 4;
  bool half_storage = false;
  DepthwiseFusion depthwise_fusion = DepthwiseFusion::kNone;
  bool keys_in_place = false;
  // Conformance turns this off, or its small images would never be float16.
  bool keep_fragile_images = true;
};

// All of the above.
void Optimize(Graph& graph, const PassOptions& options);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PASSES_PASSES_H_
