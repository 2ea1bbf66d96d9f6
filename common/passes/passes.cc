#include "common/passes/passes.h"

#include "common/passes/blocks.h"
#include "common/passes/decoding.h"

namespace litegpu {

void Optimize(Graph& graph, const PassOptions& options) {
  if (!graph.loops.empty()) {
    OptimizeBlocks(graph, [&](Graph& block) { Optimize(block, options); });
    ElideLoopCopies(graph);
    return;
  }
  RemoveDeadOps(graph);
  RecoverDilation(graph);
  FoldPadding(graph, options.fold_mirrored_padding);
  RemoveDeadOps(graph);
  ConvertToMaps(graph);
  FuseElementwise(graph, options.max_bindings, Statistics::kSpare);
  if (JoinHalves(graph, options.max_bindings))
    FuseElementwise(graph, options.max_bindings, Statistics::kSpare);
  FuseRowReductions(graph, options.max_bindings);
  FuseElementwise(graph, options.max_bindings);
  FuseAttention(graph, options.max_bindings, options.keys_in_place);
  RemoveDeadOps(graph);
  FuseDecodingInputs(graph, options.max_bindings);
  FuseConvolutionPairs(graph, options.max_bindings, options.has_kernel);
  RemoveDeadOps(graph);
  ShareRepeatedMaps(graph);
  ElideCopies(graph);
  if (ConvertPadsToMaps(graph)) FuseElementwise(graph, options.max_bindings);
  AllowSkipping(graph);
  FuseGates(graph, options.max_bindings);
  FuseRowProducts(graph, options.max_bindings);
  if (options.fuse_small_layers) FuseSmallLayers(graph, options.max_bindings);
  RemoveDeadOps(graph);
  RecomputeSmallMaps(graph, options.max_bindings, options.half_storage);
  if (options.half_storage) NarrowToHalf(graph, options.max_bindings);
}

}  // namespace litegpu
