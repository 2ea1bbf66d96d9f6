// What the kernels in shaders/mma/ share. They hold the operands of tensor cores in registers.

#ifndef LITEGPU_COMMON_KERNELS_MMA_MMA_H_
#define LITEGPU_COMMON_KERNELS_MMA_MMA_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/device/optional_features.h"
#include "common/kernels/products/product.h"

namespace litegpu {

inline constexpr int64_t kMmaTileRows = 16;
inline constexpr int64_t kMmaTileCols = 32;
// The float16 in a 128-bit load, and in a step along K.
inline constexpr int kMmaLaneHalves = 8;
inline constexpr int64_t kMmaStepHalves = 32;

// How a group's subgroups share its results; shaders/mma/results.kernel explains the fields.
struct MmaTiling {
  int64_t subgroups() const { return int64_t{subgroup_rows} * subgroup_cols * slices; }
  int64_t group_rows() const { return kMmaTileRows * tile_rows * subgroup_rows; }
  int64_t group_cols() const { return kMmaTileCols * tile_cols * subgroup_cols; }
  Grid Groups(const Product& product) const;
  Grid group_size() const { return {subgroups() * kMmaLanes, 1, 1}; }

  int tile_rows = 1;
  int tile_cols = 1;
  int subgroup_rows = 1;
  int subgroup_cols = 1;
  int slices = 1;
};

// Writes the parts of one kernel, after its types and parts/product.kernel. A CPU driver that has
// other tensor cores emulates the instruction, which serves only tests.
class MmaWriter {
 public:
  MmaWriter(KernelWriter& kernel, Launcher& launcher);

  // If `left` is stored as whole words of float16, defines `name(row, k)` to give them. NAME_SPLIT
  // tells that it is not.
  bool DefineWords(absl::string_view name, const Expression& left, int64_t cols);
  // Includes mma/right.kernel for the matrices of `product`. `reading` is for reading them by row.
  absl::Status DefineRight(absl::string_view name, const Expression& right, const Product& product,
                           const Reading& reading, bool by_column);
  // Includes mma/results.kernel, and gives the shared memory that all parts take beside
  // `own_bytes`.
  absl::StatusOr<int64_t> Finish(const MmaTiling& tiling, int64_t own_bytes);

 private:
  KernelWriter& kernel_;
  Launcher& launcher_;
  bool splits_floats_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_MMA_MMA_H_
