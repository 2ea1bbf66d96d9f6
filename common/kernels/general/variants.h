// The variants for all that is no product. Each is defined in the file of its primitive.

#ifndef LITEGPU_COMMON_KERNELS_GENERAL_VARIANTS_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_VARIANTS_H_

#include "common/kernels/base/variant.h"

namespace litegpu {

Variant TransposeVariant();
Variant MapVariant();
Variant PadVariant();
Variant GatherVariant();
Variant OverwriteVariant();
Variant ScatterVariant();
Variant SortedScatterVariant();
Variant PoolVariant();
Variant ResampleVariant();
Variant ReduceRowsVariant();
Variant ReduceColumnsVariant();
Variant ReducePositionVariant();
Variant NormalizeVariant();
Variant RowSumsVariant();
Variant ColumnSumsVariant();
Variant ScanRowsVariant();
Variant ScanVariant();
Variant TopKSelectionVariant();
Variant TopKVariant();
Variant HeapTopKVariant();
Variant SuppressVariant();
Variant DeltaRuleVariant();
Variant SortedSuppressVariant();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_VARIANTS_H_
