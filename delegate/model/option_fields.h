#ifndef LITEGPU_DELEGATE_MODEL_OPTION_FIELDS_H_
#define LITEGPU_DELEGATE_MODEL_OPTION_FIELDS_H_

// An op's options are a struct that lists its members with LITEGPU_FIELDS. The list lets one
// declaration be filled from the host's bytes, or by name.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/base/status.h"
#include "delegate/model/attributes.h"

namespace litegpu {

// The enumerations have the host's values.
enum class PaddingKind : int32_t { kSame = 1, kValid };
enum class Activation : int32_t { kNone, kRelu, kReluN1To1, kRelu6, kTanh, kSignBit, kSigmoid };
enum class MirrorMode : int32_t { kReflect = 1, kSymmetric };
enum class WindowFunction : int32_t { kAdd = 1, kMul, kMinimum, kMaximum, kAll, kAny };

inline constexpr int kHostListLength = 8;

// In the host, an array of kHostListLength elements and then a count of those in use.
template <typename Element>
struct CountedList {
  Dims values;
};

// In the host, an array whose first elements count; the rank of an input tells how many.
template <int kLength>
struct AxisList {
  Dims values;
};

// In the host, a count and then a pointer.
struct FloatList {
  std::vector<double> values;
};

// In the host, a pointer to a C string.
struct HostText {
  std::string value;
};

// In the host, a pointer to a FlexBuffer map and its size, which only hosts that know this version
// of the op have. The map's entries set other fields, by name.
struct HostMap {
  int first_version;
};

// A type, which the node's tensors also tell. Select TF gives its name, and the host a number.
struct TypeOption {};

// The index of a subgraph that becomes one of the node's bodies.
struct BodyIndex {
  int32_t value = 0;
};

struct OptionField {
  // Strings and Dims can only be set by name.
  using Pointer =
      std::variant<bool*, int32_t*, int64_t*, float*, PaddingKind*, Activation*, MirrorMode*,
                   WindowFunction*, CountedList<int32_t>*, CountedList<int64_t>*,
                   AxisList<kHostListLength>*, AxisList<2 * kHostListLength>*, FloatList*,
                   HostText*, HostMap*, TypeOption*, BodyIndex*, std::string*, Dims*>;

  absl::string_view name;
  Pointer pointer;
};
using OptionFields = std::vector<OptionField>;

// `names` has commas between them.
OptionFields NameFields(absl::string_view names, const std::vector<OptionField::Pointer>& pointers);

template <typename... Members>
OptionFields NameMembers(absl::string_view names, Members&... members) {
  return NameFields(names, {&members...});
}

// Lists the members in the order of the host's struct, of which they may be only the first.
#define LITEGPU_FIELDS(...) \
  OptionFields Fields() { return NameMembers(#__VA_ARGS__, __VA_ARGS__); }

// Reads a C struct, with each field at its natural alignment. What lies past the end of `bytes`
// reads as zero. An unknown value of an enumeration is an error. The struct ends at a HostMap, or
// before a field that can only be set by name.
absl::Status ReadFields(const OptionFields& fields, std::span<const std::byte> bytes,
                        int version = 1);

enum class OtherNames { kRefuse, kIgnore };

// Sets the fields that `attributes` names. An enumeration is given as in the schema: "RELU6".
absl::Status SetFields(const OptionFields& fields, const Attributes& attributes, OtherNames others);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_MODEL_OPTION_FIELDS_H_
