#include "common/kernels/catalog.h"

#include <algorithm>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/general/variants.h"
#include "common/kernels/mma/variants.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

const std::vector<Variant>& Variants() {
  static const auto& variants = *new std::vector<Variant>{
      CpuDepthwiseVariant(),
      LongDepthwiseVariant(),
      DepthwiseVariant(),
      MmaGemmVariant(),
      MatrixUnitGemmVariant(),
      WinogradVariant(),
      CpuGemvVariant(),
      CpuGemmVariant(),
      QuantisedGemmVariant(),
      HalfGemmVariant(),
      SharedGemmVariant(),
      QuantisedGemvVariant(),
      LanesGemmVariant(),
      RegisterGemmVariant(),
      GemvVariant(),

      DecodingAttentionVariant(),
      CpuAttentionVariant(),
      MmaAttentionVariant(),
      MatrixUnitAttentionVariant(),
      StagedAttentionVariant(),
      AttentionVariant(),
      PointwiseDepthwiseVariant(),
      DepthwisePointwiseVariant(),
      SmallLayersVariant(),
      NormedProductsVariant(),
      GatedProductVariant(),
      StepsVariant(),

      TransposeVariant(),
      MapVariant(),
      PadVariant(),
      LookupVariant(),
      GatherVariant(),
      OverwriteVariant(),
      ScatterVariant(),
      SortedScatterVariant(),
      PoolVariant(),
      ResampleVariant(),
      ReduceRowsVariant(),
      ReduceColumnsVariant(),
      ReducePositionVariant(),
      NormalizeVariant(),
      RowSumsVariant(),
      ScanRowsVariant(),
      ScanVariant(),
      TopKSelectionVariant(),
      TopKVariant(),
      HeapTopKVariant(),
      SortedSuppressVariant(),
      SuppressVariant(),
      DeltaRuleVariant(),
      GatherMatMulVariant(),
  };
  return variants;
}

const Variant* FindVariant(absl::string_view name) {
  const auto found = std::ranges::find(Variants(), name, &Variant::name);
  return found != Variants().end() ? &*found : nullptr;
}

PassOptions PassOptionsFor(const Target& target) {
  const DeviceInfo& device = target.device;
  return {.max_bindings = device.limits.bindings,
          .half_storage = target.half_storage,
          .depthwise_fusion = HasSerialCores(device)  ? DepthwiseFusion::kWithProducer
                              : HasFewThreads(device) ? DepthwiseFusion::kNone
                                                      : DepthwiseFusion::kWithConsumer,
          .fuse_small_layers = !HasFewThreads(device),
          .keys_in_place = !HasFewThreads(device)};
}

}  // namespace litegpu
