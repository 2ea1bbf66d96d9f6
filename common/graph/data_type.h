#ifndef LITEGPU_COMMON_GRAPH_DATA_TYPE_H_
#define LITEGPU_COMMON_GRAPH_DATA_TYPE_H_

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace litegpu {

// How elements are stored.
enum class DataType : uint8_t {
  kFloat32,
  kFloat16,
  kFloat64,
  kInt4,  // Two to a byte, low nibble first.
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBool,
  kComplex64,  // Moved as 64 opaque bits; arithmetic reads it as two floats.
  kBfloat16,   // No kernel reads it: a device holds it as float32.
  kInt2,       // Four to a byte, lowest bits first.
  kUint4,
};

// How elements are computed: kernels widen on load and narrow on store.
enum class Arithmetic : uint8_t { kFloat, kInt, kLong };

absl::string_view Name(DataType type);
int BitsOf(DataType type);
int64_t ByteCount(DataType type, int64_t elements);
Arithmetic ArithmeticOf(DataType type);
// The type that stores `arithmetic` without loss.
DataType StorageOf(Arithmetic arithmetic);
inline bool IsFloat(DataType type) { return ArithmeticOf(type) == Arithmetic::kFloat; }

// One element on the host. The arithmetic says which member holds it.
struct Number {
  double real = 0;
  int64_t integer = 0;
  bool operator==(const Number&) const = default;
};

// `value` in both members, so that it serves any arithmetic.
Number NumberOf(double value);
inline Number NumberOfInteger(int64_t value) { return {static_cast<double>(value), value}; }

// The extremes of a type; infinities for floats.
Number Lowest(DataType type);
Number Highest(DataType type);

Number LoadElement(DataType type, const std::byte* data, int64_t index);
void StoreElement(DataType type, std::byte* data, int64_t index, const Number& value);

// Converts between two float types or two integer types.
void ConvertElements(DataType from, const std::byte* source, DataType to, std::byte* destination,
                     int64_t count);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_DATA_TYPE_H_
