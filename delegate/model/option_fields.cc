#include "delegate/model/option_fields.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/integers.h"
#include "delegate/model/flex_options.h"

namespace litegpu {

namespace {

using EnumNames = std::vector<absl::string_view>;

// By value; an empty name marks one that is not valid.
EnumNames NamesOf(PaddingKind /*kind*/) { return {"", "SAME", "VALID"}; }
EnumNames NamesOf(MirrorMode /*mode*/) { return {"", "REFLECT", "SYMMETRIC"}; }
EnumNames NamesOf(Activation /*activation*/) {
  return {"NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT", "SIGMOID"};
}
EnumNames NamesOf(WindowFunction /*function*/) {
  return {"", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"};
}

template <typename T>
concept Enumeration = std::is_enum_v<T>;
template <typename T>
concept Scalar = std::is_arithmetic_v<T>;

class StructReader {
 public:
  StructReader(const OptionFields& fields, std::span<const std::byte> bytes, int version)
      : fields_(fields), bytes_(bytes), version_(version) {}

  absl::Status operator()(Scalar auto* field) {
    using Field = std::remove_pointer_t<decltype(field)>;
    *field = Next<std::conditional_t<std::is_same_v<Field, bool>, uint8_t, Field>>();
    return absl::OkStatus();
  }

  template <Enumeration Enum>
  absl::Status operator()(Enum* field) {
    const EnumNames names = NamesOf(*field);
    const auto value = Next<int32_t>();
    if (value < 0 || value >= std::ssize(names) || names[value].empty())
      return Unsupported("the value ", value, " is unknown");
    *field = static_cast<Enum>(value);
    return absl::OkStatus();
  }

  template <typename Element>
  absl::Status operator()(CountedList<Element>* field) {
    field->values = Array<Element>(kHostListLength);
    const auto count = Next<int32_t>();
    if (count < 0 || count > kHostListLength)
      return Unsupported("it has ", count, " values; up to ", kHostListLength, " are supported");
    field->values.resize(count);
    return absl::OkStatus();
  }

  template <int kLength>
  absl::Status operator()(AxisList<kLength>* field) {
    field->values = Array<int64_t>(kLength);
    return absl::OkStatus();
  }

  absl::Status operator()(FloatList* field) {
    const auto count = Next<int32_t>();
    const auto* values = Next<const float*>();
    if (values != nullptr && count > 0) field->values.assign(values, values + count);
    return absl::OkStatus();
  }

  absl::Status operator()(HostText* field) {
    if (const auto* text = Next<const char*>(); text != nullptr) field->value = text;
    return absl::OkStatus();
  }

  absl::Status operator()(BodyIndex* field) { return (*this)(&field->value); }
  absl::Status operator()(TypeOption* /*field*/) {
    Next<int32_t>();
    return absl::OkStatus();
  }

  absl::Status operator()(HostMap* field) {
    ended_ = true;
    if (version_ < field->first_version) return absl::OkStatus();
    const auto* map = Next<const std::byte*>();
    const auto size = Next<int32_t>();
    if (map == nullptr || size <= 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Attributes entries, ReadOptionMap({map, static_cast<size_t>(size)}));
    return SetFields(fields_, entries, OtherNames::kRefuse);
  }

  absl::Status operator()(void* /*field*/) {
    ended_ = true;
    return absl::OkStatus();
  }

  absl::Status Read() {
    for (const auto& [name, pointer] : fields_) {
      RETURN_IF_ERROR(WithContext(absl::StrCat("the option ", name), std::visit(*this, pointer)));
      if (ended_) break;
    }
    return absl::OkStatus();
  }

 private:
  template <typename T>
  T Next() {
    T value{};
    offset_ = RoundUp(offset_, alignof(T)) + sizeof(T);
    if (offset_ <= std::ssize(bytes_))
      std::memcpy(static_cast<void*>(&value), bytes_.data() + offset_ - sizeof(T), sizeof(T));
    return value;
  }

  template <typename T>
  Dims Array(int count) {
    Dims values(count);
    std::ranges::generate(values, [&] { return Next<T>(); });
    return values;
  }

  const OptionFields& fields_;
  std::span<const std::byte> bytes_;
  int version_;
  int64_t offset_ = 0;
  bool ended_ = false;
};

// Each gives whether the attribute fits the field.
class AttributeSetter {
 public:
  explicit AttributeSetter(const Attribute& attribute) : attribute_(attribute) {}

  bool operator()(bool* field) const { return Convert<int64_t>(field); }
  bool operator()(int32_t* field) const {
    return Convert<int64_t>(field) && *field == std::get<int64_t>(attribute_);
  }
  bool operator()(int64_t* field) const { return Convert<int64_t>(field); }
  bool operator()(float* field) const { return Convert<double>(field) || Convert<int64_t>(field); }
  bool operator()(std::string* field) const { return Convert<std::string>(field); }
  bool operator()(Dims* field) const { return Convert<Dims>(field); }
  bool operator()(FloatList* field) const { return Convert<std::vector<double>>(&field->values); }
  bool operator()(HostText* field) const { return (*this)(&field->value); }
  bool operator()(BodyIndex* field) const { return (*this)(&field->value); }
  bool operator()(HostMap* /*field*/) const { return false; }
  bool operator()(TypeOption* /*field*/) const { return true; }
  template <typename Element>
  bool operator()(CountedList<Element>* field) const {
    return Convert<Dims>(&field->values);
  }
  template <int kLength>
  bool operator()(AxisList<kLength>* field) const {
    return Convert<Dims>(&field->values);
  }

  template <Enumeration Enum>
  bool operator()(Enum* field) const {
    const auto* name = std::get_if<std::string>(&attribute_);
    if (name == nullptr || name->empty()) return false;
    const EnumNames names = NamesOf(*field);
    const auto found = std::ranges::find(names, absl::string_view(*name));
    if (found != names.end()) *field = static_cast<Enum>(found - names.begin());
    return found != names.end();
  }

 private:
  template <typename Given, typename Field>
  bool Convert(Field* field) const {
    const Given* given = std::get_if<Given>(&attribute_);
    if (given != nullptr) *field = static_cast<Field>(*given);
    return given != nullptr;
  }

  const Attribute& attribute_;
};

}  // namespace

OptionFields NameFields(absl::string_view names,
                        const std::vector<OptionField::Pointer>& pointers) {
  OptionFields fields;
  for (const absl::string_view name : absl::StrSplit(names, ','))
    fields.push_back({absl::StripAsciiWhitespace(name), pointers[fields.size()]});
  return fields;
}

absl::Status ReadFields(const OptionFields& fields, std::span<const std::byte> bytes, int version) {
  return StructReader(fields, bytes, version).Read();
}

absl::Status SetFields(const OptionFields& fields, const Attributes& attributes,
                       OtherNames others) {
  for (const auto& [name, attribute] : attributes) {
    const auto field = std::ranges::find(fields, absl::string_view(name), &OptionField::name);
    if (field != fields.end()) {
      if (!std::visit(AttributeSetter(attribute), field->pointer))
        return Unsupported("the option ", name, " has a value that is not supported");
    } else if (others == OtherNames::kRefuse) {
      const auto append_name = [](std::string* text, const OptionField& one) {
        absl::StrAppend(text, one.name);
      };
      return Invalid("there is no option '", name, "'; the op has ",
                     fields.empty() ? "none" : absl::StrJoin(fields, ", ", append_name));
    }
  }
  return absl::OkStatus();
}

}  // namespace litegpu
