#include "common/kernels/catalog.h"

#include <algorithm>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/general/variants.h"
#include "common/kernels/mma/variants.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

std::vector<Variant> InOrderOfPreference() {
  std::vector<Variant> variants = {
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
      ColumnSumsVariant(),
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
  std::ranges::transform(variants, variants.begin(), WithCpuDefaults);
  return variants;
}

}  // namespace

const std::vector<Variant>& Variants() {
  static const auto& variants = *new std::vector(InOrderOfPreference());
  return variants;
}

const Variant* FindVariant(absl::string_view name) {
  const auto found = std::ranges::find(Variants(), name, &Variant::name);
  return found != Variants().end() ? &*found : nullptr;
}

PassOptions PassOptionsFor(const Target& target) {
  const DeviceInfo& device = target.device;
  // The rest are for horizontal fusion.
  constexpr int kMostBindings = 16;
  return {.max_bindings = std::min(device.limits.bindings, kMostBindings),
          .half_storage = target.half_storage,
          .fold_mirrored_padding = !device.traits.cheap_dispatches,
          .fuse_small_layers = !device.traits.cheap_dispatches,
          .keys_in_place = !device.traits.cheap_dispatches,
          .has_kernel = [device](const Op& op) {
            return std::ranges::any_of(Variants(), [&](const Variant& variant) {
              return variant.applies(op) && &variant != FindVariant("steps") &&
                     variant.suits(op, Graph(), device);
            });
          }};
}

}  // namespace litegpu
