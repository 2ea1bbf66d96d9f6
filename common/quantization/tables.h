#ifndef LITEGPU_COMMON_QUANTIZATION_TABLES_H_
#define LITEGPU_COMMON_QUANTIZATION_TABLES_H_

// Functions of 8- and 16-bit integers as tables. The CPU fills them with the arithmetic of LiteRT's
// reference kernels, so every device gives those kernels' bits.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/builder/builder.h"

namespace litegpu {

using Entries = absl::FunctionRef<int64_t(int64_t)>;

// `entries` of each value of the type `from`, lowest first, saturated to the type `to`.
Tensor Tabulate(GraphBuilder& builder, DataType from, DataType to, Entries entries);

// The entry of `table`, which Tabulate made, for each element of `stored`.
Tensor LookUp(const Tensor& table, const Tensor& stored);
inline Tensor LookUp(const Tensor& stored, DataType to, Entries entries) {
  return LookUp(Tabulate(*stored.builder, stored.type, to, entries), stored);
}

// real = scale * (stored - zero_point)
struct Grid {
  double scale;
  int64_t zero_point;
};

using RealFunction = absl::FunctionRef<float(float)>;

// `function` from one grid to another. A 16-bit result is interpolated.
Tensor ApplyByTable(RealFunction function, const Tensor& stored, const Grid& from, const Grid& to,
                    DataType type);

// A function of 16-bit integers as 512 straight pieces.
class Polyline {
 public:
  // Computes in `Real`, which is float or double. The zero point of `to` is 0.
  template <typename Real>
  Polyline(absl::FunctionRef<Real(Real)> function, const Grid& from, const Grid& to);

  int64_t operator()(int64_t stored) const;

 private:
  std::vector<int64_t> corners_;
};

enum class Sigmoid { kLogistic, kTanh };

// Of 16-bit integers on a grid of this scale, in steps of 2^-15.
Tensor ShortSigmoid(Sigmoid kind, const Tensor& stored, float scale);

// The logarithm to base 2 of a scale that the host takes for a power of two.
std::optional<int> PowerOfTwo(float scale);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_TABLES_H_
