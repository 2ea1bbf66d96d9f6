// Int8 products on words of four bytes, for devices with dot products.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_PACKED_DOT_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_PACKED_DOT_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "common/kernels/base/launcher.h"
#include "common/kernels/products/product.h"

namespace litegpu {

// Whether the operands are int8 in whole words, and the weights have no zero point.
bool CanPack(const Op& op);
inline bool PrefersDot(const Op& op, const DeviceInfo& device) {
  return device.features.fast_integer_dot && CanPack(op);
}
// The product that a kernel sees: with `packed`, one of a quarter of the depth.
Product ProductOfWords(const Op& op, bool packed);

// A product whose operands may be words of four bytes.
struct PackedProduct {
  // `op` as it is, or with `pack`, on words. The packed weights are added to `graph`.
  // `source_bias` is what the kernel adds to each byte of the source.
  static absl::StatusOr<PackedProduct> Of(const Op& op, bool pack, Graph& graph,
                                          int source_bias = 0);

  // Defines PADDING, the element that padding reads as.
  void DefinePadding(KernelWriter& kernel) const;
  // Defines that and MULTIPLY_ADD(sum, scalar, vector).
  void DefineArithmetic(KernelWriter& kernel, const DeviceInfo& device) const;

  Op op;
  // The word that the source's padding reads as, if `op` is packed.
  std::optional<int32_t> padding = std::nullopt;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_PACKED_DOT_H_
