#include "common/graph/data_type.h"

#include <fp16.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace litegpu {

namespace {

struct Traits {
  absl::string_view name;
  int bits;
  Arithmetic arithmetic;
  bool is_signed;
};

const Traits& TraitsOf(DataType type) {
  using enum Arithmetic;
  static constexpr auto kTraits = std::to_array<Traits>({
      {"float32", 32, kFloat, true},
      {"float16", 16, kFloat, true},
      {"float64", 64, kFloat, true},
      {"int4", 4, kInt, true},
      {"int8", 8, kInt, true},
      {"int16", 16, kInt, true},
      {"int32", 32, kInt, true},
      {"int64", 64, kLong, true},
      {"uint8", 8, kInt, false},
      {"uint16", 16, kInt, false},
      {"uint32", 32, kLong, false},
      {"uint64", 64, kLong, false},
      {"bool", 8, kInt, false},
      {"complex64", 64, kLong, true},
      {"bfloat16", 16, kFloat, true},
      {"int2", 2, kInt, true},
      {"uint4", 4, kInt, false},
  });
  return kTraits[static_cast<size_t>(type)];
}

template <typename T>
T Read(const std::byte* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T, typename From>
void Write(std::byte* data, int64_t index, From from) {
  const auto value = static_cast<T>(from);
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

// Rounds to the nearest, and ties to even.
uint32_t BfloatBits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

absl::string_view Name(DataType type) { return TraitsOf(type).name; }
int BitsOf(DataType type) { return TraitsOf(type).bits; }
int64_t ByteCount(DataType type, int64_t elements) { return (elements * BitsOf(type) + 7) / 8; }
Arithmetic ArithmeticOf(DataType type) { return TraitsOf(type).arithmetic; }

DataType StorageOf(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kFloat) return DataType::kFloat32;
  return arithmetic == Arithmetic::kInt ? DataType::kInt32 : DataType::kInt64;
}

Number NumberOf(double value) {
  return {value, std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0};
}

Number Lowest(DataType type) {
  if (IsFloat(type)) return {.real = -kInfinity};
  return NumberOfInteger(TraitsOf(type).is_signed ? -Highest(type).integer - 1 : 0);
}

Number Highest(DataType type) {
  if (IsFloat(type)) return {.real = kInfinity};
  if (type == DataType::kBool) return NumberOfInteger(1);
  const int bits = BitsOf(type) - (TraitsOf(type).is_signed || BitsOf(type) == 64 ? 1 : 0);
  return NumberOfInteger(static_cast<int64_t>((uint64_t{1} << bits) - 1));
}

Number LoadElement(DataType type, const std::byte* data, int64_t index) {
  using enum DataType;
  switch (type) {
    case kFloat32:
      return {.real = Read<float>(data, index)};
    case kFloat16:
      return {.real = fp16_ieee_to_fp32_value(Read<uint16_t>(data, index))};
    case kFloat64:
      return {.real = Read<double>(data, index)};
    case kBfloat16:
      return {.real = std::bit_cast<float>(uint32_t{Read<uint16_t>(data, index)} << 16)};
    case kInt2:
    case kInt4:
    case kUint4: {
      const int bits = BitsOf(type);
      const int field =
          Read<uint8_t>(data, index * bits / 8) >> index * bits % 8 & ((1 << bits) - 1);
      const int sign = TraitsOf(type).is_signed ? 1 << (bits - 1) : 0;
      return NumberOfInteger((field ^ sign) - sign);
    }
    case kInt8:
      return NumberOfInteger(Read<int8_t>(data, index));
    case kInt16:
      return NumberOfInteger(Read<int16_t>(data, index));
    case kInt32:
      return NumberOfInteger(Read<int32_t>(data, index));
    case kUint8:
    case kBool:
      return NumberOfInteger(Read<uint8_t>(data, index));
    case kUint16:
      return NumberOfInteger(Read<uint16_t>(data, index));
    case kUint32:
      return NumberOfInteger(Read<uint32_t>(data, index));
    case kInt64:
    case kUint64:
    case kComplex64:
      return NumberOfInteger(Read<int64_t>(data, index));
  }
  return {};
}

void StoreElement(DataType type, std::byte* data, int64_t index, const Number& value) {
  if (type == DataType::kFloat32) {
    Write<float>(data, index, value.real);
  } else if (type == DataType::kFloat16) {
    Write<uint16_t>(data, index, fp16_ieee_from_fp32_value(static_cast<float>(value.real)));
  } else if (type == DataType::kFloat64) {
    Write<double>(data, index, value.real);
  } else if (type == DataType::kBfloat16) {
    Write<uint16_t>(data, index, BfloatBits(static_cast<float>(value.real)));
  } else if (const int bits = BitsOf(type); bits < 8) {
    const int64_t shift = index * bits % 8;
    const int mask = ((1 << bits) - 1) << shift;
    Write<uint8_t>(
        data, index * bits / 8,
        (Read<uint8_t>(data, index * bits / 8) & ~mask) | (value.integer << shift & mask));
  } else if (BitsOf(type) == 8) {
    Write<uint8_t>(data, index, value.integer);
  } else if (BitsOf(type) == 16) {
    Write<uint16_t>(data, index, value.integer);
  } else if (BitsOf(type) == 32) {
    Write<uint32_t>(data, index, value.integer);
  } else {
    Write<int64_t>(data, index, value.integer);
  }
}

void ConvertElements(DataType from, const std::byte* source, DataType to, std::byte* destination,
                     int64_t count) {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(destination, source, ByteCount(from, count));
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    StoreElement(to, destination, i, LoadElement(from, source, i));
}

}  // namespace litegpu
