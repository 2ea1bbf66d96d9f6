// Products of 8-bit integers on words of four bytes.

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
// The same for int8 or uint8 with any zero points, which PackedProduct::OfAnyBytes takes.
bool CanPackAnyBytes(const Op& op);
// The most that the size of one product of its elements can be, if they are bytes.
std::optional<int64_t> LargestByteProduct(const Op& op);
// The product that a kernel sees: with `packed`, one of a quarter of the depth.
Product ProductOfWords(const Op& op, bool packed);

// A product whose operands may be words of four bytes.
struct PackedProduct {
  // `op` as it is, or with `pack`, on words. The packed weights are added to `graph`.
  // `source_bias` is what the kernel adds to each byte of the source.
  static absl::StatusOr<PackedProduct> Of(const Op& op, bool pack, Graph& graph,
                                          int source_bias = 0);

  // For a kernel that also applies `source_flip` and `weights_zero_point`.
  static absl::StatusOr<PackedProduct> OfAnyBytes(const Op& op, Graph& graph, int source_bias = 0);

  // An int8 depthwise convolution as parts/depthwise_taps.kernel takes it, if it can.
  static std::optional<PackedProduct> OfDepthwise(const Op& op, Graph& graph);

  // Defines PADDING, the element that padding reads as.
  void DefinePadding(KernelWriter& kernel) const;
  // Defines that and MULTIPLY_ADD(sum, scalar, vector).
  void DefineArithmetic(KernelWriter& kernel, const DeviceInfo& device) const;

  Op op;
  // The word that the source's padding reads as, if `op` is packed.
  std::optional<int32_t> padding = std::nullopt;
  // The bits that turn a word of the source into signed bytes.
  int32_t source_flip = 0;
  // Of the weights as signed bytes. This times the sum of a row's bytes comes off its results.
  int32_t weights_zero_point = 0;
  // No sum of a column's packed products is larger in size.
  int64_t largest_sum = INT64_MAX;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_PACKED_DOT_H_
