#ifndef LITEGPU_COMMON_QUANTIZATION_SERIES_H_
#define LITEGPU_COMMON_QUANTIZATION_SERIES_H_

#include <cstdint>

namespace litegpu {

// Functions of one signed fixed-point number, with each step rounded as in LiteRT's reference
// kernels. They fill tables. Results have all their bits after the point.
class Series {
 public:
  // Numbers have `bits` bits, 16 or 32. Of an argument's, `whole_bits` lie before the point.
  Series(int bits, int whole_bits) : point_(bits - 1), whole_bits_(whole_bits) {}

  // For x <= 0.
  int64_t Exponential(int64_t x) const;
  int64_t Logistic(int64_t x) const;
  int64_t Tanh(int64_t x) const;

 private:
  int64_t Constant(double real, int whole_bits = 0) const;
  int64_t Saturated(int64_t x) const;
  int64_t Times(int64_t a, int64_t b) const;
  // 2 / (1 + x), with two whole bits.
  int64_t DoubledReciprocal(int64_t x) const;

  int point_;
  int whole_bits_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_SERIES_H_
