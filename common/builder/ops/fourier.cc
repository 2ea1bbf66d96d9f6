#include "common/builder/ops/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "common/base/integers.h"
#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/linear.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// Up to this length, one matrix product beats the passes of a split.
constexpr int64_t kDirectLength = 128;
// A prime length cannot be split, and its matrix grows with its square.
constexpr int64_t kLongestPrimeLength = 2048;

std::complex<double> Root(int64_t power, int64_t n, bool inverse) {
  return std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(power % n) /
                             static_cast<double>(n));
}

Tensor Direct(const Tensor& x, int64_t n, bool inverse) {
  std::vector<double> matrix;
  for (int64_t input = 0; input < 2 * n; ++input) {
    const std::complex<double> unit =
        input % 2 == 0 ? std::complex<double>(1, 0) : std::complex<double>(0, 1);
    for (int64_t k = 0; k < n; ++k) {
      const std::complex<double> value = unit * Root(input / 2 * k, n, inverse);
      matrix.insert(matrix.end(), {value.real(), value.imag()});
    }
  }
  return Reshape(MatrixProduct(Reshape(x, {x.count() / (2 * n), 2 * n}),
                               Reshape(x.builder->Floats(matrix), {2 * n, 2 * n})),
                 x.shape);
}

// Multiplies x[row, j, k] by the root of power j * k.
Tensor Twiddle(const Tensor& x, bool inverse) {
  const Shape shape = Subshape(x.shape, 1, 4);
  std::vector<double> straight;
  std::vector<double> crossed;
  for (int64_t j = 0; j < shape[0]; ++j) {
    for (int64_t k = 0; k < shape[1]; ++k) {
      const std::complex<double> root = Root(j * k, shape[0] * shape[1], inverse);
      straight.insert(straight.end(), {root.real(), root.real()});
      crossed.insert(crossed.end(), {-root.imag(), root.imag()});
    }
  }
  return x * Reshape(x.builder->Floats(straight), shape) +
         Reverse(x, 3) * Reshape(x.builder->Floats(crossed), shape);
}

Tensor HadamardMatrix(GraphBuilder& builder, int64_t n) {
  std::vector<double> signs(n * n);
  for (uint64_t i = 0; i < signs.size(); ++i)
    signs[i] = std::popcount(i / n & i % n) % 2 == 0 ? 1 : -1;
  return Reshape(builder.Floats(signs), {n, n});
}

}  // namespace

// Cooley and Tukey's split, with matrix products as the butterflies.
Tensor FourierTransform(const Tensor& x, bool inverse) {
  if (x.count() == 0 || !x.builder->status().ok()) return x;
  const int64_t n = x.shape[x.rank() - 2];
  auto factor = static_cast<int64_t>(std::sqrt(n));
  while (n % factor != 0) --factor;
  if (factor == 1 && n > kLongestPrimeLength) {
    x.builder->Check(Unsupported("the FFT length has the prime factor ", n, "; up to ",
                                 kLongestPrimeLength, " is supported"));
    return x;
  }
  if (n <= kDirectLength || factor == 1) return Direct(x, n, inverse);

  const Dims swap = {0, 2, 1, 3};
  Tensor y = Transpose(Reshape(x, {x.count() / (2 * n), factor, n / factor, 2}), swap);
  y = Twiddle(FourierTransform(y, inverse), inverse);
  y = FourierTransform(Transpose(y, swap), inverse);
  return Reshape(Transpose(y, swap), x.shape);
}

// The matrix is the Kronecker product of smaller ones, each of which mixes some bits of the index.
Tensor HadamardTransform(const Tensor& x, int64_t length) {
  const int bits = std::countr_zero(static_cast<uint64_t>(length));
  const int64_t passes = CeilDiv(bits, std::countr_zero(static_cast<uint64_t>(kDirectLength)));
  Tensor y = x;
  for (int64_t inner = 1; inner < length;) {
    const int64_t n = std::min(int64_t{1} << CeilDiv(bits, passes), length / inner);
    const Tensor matrix = HadamardMatrix(*x.builder, n);
    y = inner == 1 ? MatrixProduct(Reshape(y, {x.count() / n, n}), matrix)
                   : MatrixProduct(matrix, Reshape(y, {x.count() / (n * inner), n, inner}));
    inner *= n;
  }
  return Reshape(y, x.shape) * (1 / std::sqrt(length));
}

}  // namespace litegpu
