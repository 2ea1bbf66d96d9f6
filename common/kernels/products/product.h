// What the variants for matrix products and convolutions share.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_PRODUCT_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

// A matrix product or a convolution as `batch` products of [rows, taps * depth]
// and [taps * depth, cols]. The groups of a convolution are its batch.
struct Product {
  static Product Of(const Op& op);

  int64_t taps() const { return window ? window->taps() : 1; }
  bool mirrored() const { return window && window->mirrored(); }
  int64_t all_depth() const { return taps() * depth; }
  // The groups of a convolution stand side by side in its tensors.
  int64_t source_cols() const { return depth * (grouped ? batch : 1); }
  int64_t all_cols() const { return cols * (grouped ? batch : 1); }
  // The widest vector up to `widest` that its columns can be read in.
  int Width(int widest) const;

  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t cols;
  bool grouped = false;
  std::optional<Window> window = std::nullopt;
};

inline bool IsProduct(const Op& op) { return Is<MatMul>(op) || Is<Convolution>(op); }
inline const Expression& SourceOf(const Op& op) { return op.inputs[MatMul::kSource]; }
inline const Expression& WeightsOf(const Op& op) { return op.inputs[MatMul::kWeights]; }
bool IsConstant(const Expression& expression, const Graph& graph);
// Whether `expression` is nothing but a load of `type`.
bool IsLoadOf(const Expression& expression, DataType type);
// A convolution of few channels with the taps of each line as more channels, so that they can be
// loaded in vectors. That needs lines with no padding; otherwise this is `op`.
Op WithMergedTaps(const Op& op);
// The weights as [batch, cols, taps * depth], if views allow.
std::optional<Expression> Transposed(const Expression& weights, const Product& product);

// Into how many parts a second dispatch lets the depth be cut.
inline const std::vector<int> kSplits = {1, 2, 4, 8, 16, 64};
// The fewest that bring a thread's `rounds` down to `most`.
int SplitsFor(int64_t rounds, int64_t most);
// Split-K for a kernel whose `blocks` leave a third of the cores idle, while each part stays deep
// enough to pay for the second dispatch.
int SplitsToFill(int64_t blocks, int64_t depth, const DeviceInfo& device);

// From this many rows, unpacking quantised weights into shared memory pays.
inline constexpr int64_t kLeastGemmRows = 16;

// Defines the types and sizes that parts/product.kernel reads.
absl::Status DefineProduct(KernelWriter& kernel, const Product& product, Arithmetic type, int width,
                           Specialize weight_sizes);
// The same for a kernel that defines its own window, if any.
void DefinePlainProduct(KernelWriter& kernel, const Product& product, Arithmetic type, int width,
                        Specialize weight_sizes);
// Defines the sizes of the splits for a kernel that has none.
void DefineUnsplit(KernelWriter& kernel);
// Constant weights never change their sizes, so compiling those in costs no programs later.
Specialize WeightSizes(const Op& op, Launcher& launcher);

// How GPU kernels read an op's source.
Reading SourceReading(const Op& op, const Product& product, int width, bool texture,
                      Launcher& launcher);
inline bool PrefersTextures(const DeviceInfo& device) {
  return device.traits.fast_textures && device.features.most_texels > 0;
}
// Whether every tensor that `expression` reads is small enough to be a texture.
bool FitsTexture(const Expression& expression, Launcher& launcher);
// Defines `source(row, col)`, SourceVector and SOURCE_WIDTH.
void DefineSource(KernelWriter& kernel, const Expression& source, const Reading& reading);

// A product's result, which with several splits is partial sums for a second op to add up.
class ProductResult {
 public:
  // Defines `store` and the sizes of the splits, each of which is `split_depth` deep.
  static absl::StatusOr<ProductResult> Define(KernelWriter& kernel, const Op& op, int width,
                                              int64_t splits, int64_t split_depth,
                                              Launcher& launcher, bool ragged = false);
  // To call after the launch.
  absl::Status Finish(Launcher& launcher) const {
    return total_ ? launcher.Schedule(*total_) : absl::OkStatus();
  }

 private:
  std::optional<Op> total_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_PRODUCT_H_
