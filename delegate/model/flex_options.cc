// Field numbers are those of TensorFlow's node_def.proto, attr_value.proto,
// tensor.proto and tensor_shape.proto.

#include "delegate/model/flex_options.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "common/graph/data_type.h"

namespace litegpu {

namespace {

using protozero::pbf_reader;
using protozero::tag_and_type;
constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;
constexpr auto kVarint = protozero::pbf_wire_type::varint;
constexpr auto kFixed32 = protozero::pbf_wire_type::fixed32;
constexpr auto kFixed64 = protozero::pbf_wire_type::fixed64;

std::optional<DataType> TypeOf(int64_t code) {
  using enum DataType;
  const std::map<int64_t, DataType> types = {
      {1, kFloat32},  {2, kFloat64},   {3, kInt32},  {4, kUint8}, {5, kInt16},
      {6, kInt8},     {8, kComplex64}, {9, kInt64},  {10, kBool}, {17, kUint16},
      {19, kFloat16}, {22, kUint32},   {23, kUint64}};
  const auto found = types.find(code);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::string TypeName(int64_t code) {
  const std::optional<DataType> type = TypeOf(code);
  return type ? std::string(Name(*type)) : absl::StrCat("type ", code);
}

// Repeated numbers may come packed or one at a time.
template <typename List>
void AppendNumbers(pbf_reader& field, protozero::pbf_wire_type encoding, List& list) {
  using Element = typename List::value_type;
  const auto append = [&](const auto& range) {
    for (const auto value : range) list.push_back(static_cast<Element>(value));
  };
  if (field.wire_type() == encoding) {
    if (encoding == kVarint) append(std::array{field.get_int64()});
    if (encoding == kFixed32) append(std::array{field.get_float()});
    if (encoding == kFixed64) append(std::array{field.get_double()});
  } else if (field.wire_type() == kBytes) {
    if (encoding == kVarint) append(field.get_packed_int64());
    if (encoding == kFixed32) append(field.get_packed_float());
    if (encoding == kFixed64) append(field.get_packed_double());
  } else {
    field.skip();
  }
}

Dims ReadShape(pbf_reader shape) {
  Dims dims;
  while (shape.next(2, kBytes)) {
    pbf_reader dim = shape.get_message();
    dims.push_back(0);
    while (dim.next(1, kVarint)) dims.back() = dim.get_int64();
  }
  return dims;
}

absl::StatusOr<Attribute> ReadTensor(pbf_reader tensor) {
  TensorAttribute result;
  int64_t code = 0;
  std::string packed;
  while (tensor.next()) {
    const uint32_t tag = tensor.tag();
    if (tensor.tag_and_type() == tag_and_type(1U, kVarint)) {
      code = tensor.get_int64();
    } else if (tensor.tag_and_type() == tag_and_type(2U, kBytes)) {
      result.shape = ReadShape(tensor.get_message());
    } else if (tensor.tag_and_type() == tag_and_type(4U, kBytes)) {
      packed = tensor.get_bytes();
    } else if (tag == 5 || tag == 6 || tag == 7 || tag == 10 || tag == 11) {
      AppendNumbers(tensor, tag == 5 ? kFixed32 : tag == 6 ? kFixed64 : kVarint, result.values);
    } else {
      tensor.skip();
    }
  }
  RETURN_IF_ERROR(CheckShape(result.shape));
  const int64_t count = ElementCount(result.shape);
  const std::optional<DataType> type = TypeOf(code);
  if (!type || type == DataType::kComplex64 || (type == DataType::kFloat16 && packed.empty()))
    return Invalid("a tensor attribute has ", TypeName(code));
  if (!packed.empty()) {
    if (std::ssize(packed) != ByteCount(*type, count))
      return Invalid("a tensor attribute's bytes do not fill its shape");
    result.values.resize(count);
    for (int64_t i = 0; i < count; ++i)
      result.values[i] =
          LoadElement(*type, reinterpret_cast<const std::byte*>(packed.data()), i).real;
  }
  if (result.values.empty() && count > 0) result.values = {0};
  if (result.values.size() != 1 && std::ssize(result.values) != count)
    return Invalid("a tensor attribute's values do not fill its shape");
  return result;
}

Attribute ReadList(pbf_reader list) {
  Dims integers;
  Dims types;
  std::vector<double> floats;
  std::vector<std::string> strings;
  while (list.next()) {
    if (list.tag_and_type() == tag_and_type(2U, kBytes)) {
      strings.push_back(list.get_bytes());
    } else if (list.tag() == 3 || list.tag() == 5 || list.tag() == 6) {
      AppendNumbers(list, kVarint, list.tag() == 6 ? types : integers);
    } else if (list.tag() == 4) {
      AppendNumbers(list, kFixed32, floats);
    } else {
      list.skip();
    }
  }
  for (const int64_t code : types) strings.push_back(TypeName(code));
  if (!strings.empty()) return strings;
  if (!floats.empty()) return floats;
  return integers;
}

// The value is a oneof, so a zero or false is written out like any other.
absl::StatusOr<Attribute> ReadValue(pbf_reader value) {
  absl::StatusOr<Attribute> result = Invalid("an attribute has no value");
  while (value.next()) {
    switch (value.tag_and_type()) {
      case tag_and_type(1U, kBytes):
        result = ReadList(value.get_message());
        break;
      case tag_and_type(2U, kBytes):
        result = value.get_bytes();
        break;
      case tag_and_type(3U, kVarint):
      case tag_and_type(5U, kVarint):
        result = value.get_int64();
        break;
      case tag_and_type(4U, kFixed32):
        result = double{value.get_float()};
        break;
      case tag_and_type(6U, kVarint):
        result = TypeName(value.get_int64());
        break;
      case tag_and_type(7U, kBytes):
        result = ReadShape(value.get_message());
        break;
      case tag_and_type(8U, kBytes):
        result = ReadTensor(value.get_message());
        break;
      default:
        value.skip();
    }
  }
  return result;
}

absl::StatusOr<Attributes> ReadEntries(pbf_reader node) {
  Attributes attributes;
  while (node.next(5, kBytes)) {
    pbf_reader entry = node.get_message();
    std::string name;
    pbf_reader value;
    while (entry.next()) {
      if (entry.tag_and_type() == tag_and_type(1U, kBytes)) {
        name = entry.get_bytes();
      } else if (entry.tag_and_type() == tag_and_type(2U, kBytes)) {
        value = entry.get_message();
      } else {
        entry.skip();
      }
    }
    // TensorFlow's notes to itself start with an underscore.
    if (name.starts_with('_')) continue;
    ASSIGN_OR_RETURN(attributes[name], ReadValue(value));
  }
  return attributes;
}

// A copy, which is aligned as the verifier demands. It is empty unless it is a FlexBuffer.
std::vector<uint8_t> Verified(std::span<const std::byte> bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  std::vector<uint8_t> buffer(data, data + bytes.size());
  std::vector<uint8_t> visited;
  if (buffer.size() < 3 || !flexbuffers::VerifyBuffer(buffer.data(), buffer.size(), &visited))
    buffer.clear();
  return buffer;
}

template <typename Vector>
Dims IntegersOf(const Vector& vector) {
  Dims integers(vector.size());
  for (size_t i = 0; i < integers.size(); ++i) integers[i] = vector[i].AsInt64();
  return integers;
}

Attribute AttributeOf(const flexbuffers::Reference& value) {
  if (value.IsFloat()) return value.AsDouble();
  if (value.IsString()) return value.AsString().str();
  if (value.IsTypedVector()) return IntegersOf(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return IntegersOf(value.AsFixedTypedVector());
  if (value.IsUntypedVector()) return IntegersOf(value.AsVector());
  return value.AsInt64();
}

}  // namespace

absl::StatusOr<Attributes> ReadOptionMap(std::span<const std::byte> bytes) {
  const std::vector<uint8_t> buffer = Verified(bytes);
  if (buffer.empty() || !flexbuffers::GetRoot(buffer).IsMap())
    return Invalid("the options are not a FlexBuffer map");
  const flexbuffers::Map map = flexbuffers::GetRoot(buffer).AsMap();
  Attributes attributes;
  for (size_t i = 0; i < std::min(map.Keys().size(), map.size()); ++i)
    attributes[map.Keys()[i].AsKey()] = AttributeOf(map.Values()[i]);
  return attributes;
}

absl::StatusOr<Attributes> ReadNodeDef(absl::string_view node_def) {
  try {
    absl::StatusOr<Attributes> attributes =
        ReadEntries(pbf_reader(node_def.data(), node_def.size()));
    RETURN_IF_ERROR(WithContext("the NodeDef is malformed", attributes.status()));
    return attributes;
  } catch (const protozero::exception& error) {
    return Invalid("the NodeDef is malformed: ", error.what());
  }
}

absl::StatusOr<Attributes> ReadFlexOptions(std::span<const std::byte> bytes) {
  if (const std::vector<uint8_t> buffer = Verified(bytes); !buffer.empty()) {
    const flexbuffers::Reference root = flexbuffers::GetRoot(buffer);
    if (root.IsUntypedVector() && root.AsVector().size() == 2 && root.AsVector()[1].IsString()) {
      const flexbuffers::String node_def = root.AsVector()[1].AsString();
      return ReadNodeDef({node_def.c_str(), node_def.length()});
    }
  }
  return Invalid("the options are not a FlexBuffer of an op's name and its NodeDef");
}

}  // namespace litegpu
