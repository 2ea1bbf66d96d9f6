// The variants for matrix products, convolutions and the fused ops around them.
// Each is defined in the file of its name.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_VARIANTS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_VARIANTS_H_

#include "common/kernels/base/variant.h"

namespace litegpu {

Variant RegisterGemmVariant();
Variant HalfGemmVariant();
Variant SharedGemmVariant();
Variant MatrixUnitGemmVariant();
Variant GemvVariant();
Variant QuantisedGemmVariant();
Variant QuantisedGemvVariant();
Variant WinogradVariant();
Variant DepthwiseVariant();
Variant LongDepthwiseVariant();
Variant DepthwisePointwiseVariant();
Variant AttentionVariant();
Variant StagedAttentionVariant();
Variant DecodingAttentionVariant();
Variant MatrixUnitAttentionVariant();
Variant SmallLayersVariant();
Variant NormedProductsVariant();
Variant GatedProductVariant();
Variant StepsVariant();
Variant LookupVariant();
Variant GatherMatMulVariant();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_VARIANTS_H_
