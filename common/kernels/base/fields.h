// Makes a Variant from a struct whose fields are its parameters. docs/kernels.md has an example.

#ifndef LITEGPU_COMMON_KERNELS_BASE_FIELDS_H_
#define LITEGPU_COMMON_KERNELS_BASE_FIELDS_H_

#include <algorithm>
#include <utility>
#include <vector>

#include "common/kernels/base/launcher.h"
#include "common/kernels/base/variant.h"

namespace litegpu {

// One parameter of the variant `T`.
template <typename T>
struct Field {
  Field(const char* name, int T::* member, std::vector<int> values, int T::* trades_with = nullptr)
      : name(name), number(member), values(std::move(values)), trades_with(trades_with) {}
  Field(const char* name, bool T::* member) : name(name), flag(member), values{0, 1} {}

  const char* name;
  int T::* number = nullptr;
  bool T::* flag = nullptr;
  std::vector<int> values;
  int T::* trades_with = nullptr;
};

template <typename T>
using Fields = std::vector<Field<T>>;

namespace internal {

template <typename T>
Values ValuesOf(const T& parameters) {
  Values values;
  for (const Field<T>& field : T::Space())
    values.push_back(field.flag != nullptr ? int{parameters.*field.flag}
                                           : parameters.*field.number);
  values.push_back(0);  // specialize
  return values;
}

template <typename T>
T FromValues(const Values& values) {
  T parameters;
  const Fields<T> fields = T::Space();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].flag != nullptr) {
      parameters.*fields[i].flag = values[i] != 0;
    } else {
      parameters.*fields[i].number = values[i];
    }
  }
  return parameters;
}

template <typename T>
std::vector<Parameter> SpaceOf() {
  const Fields<T> fields = T::Space();
  std::vector<Parameter> space;
  for (const Field<T>& field : fields) {
    space.push_back({field.name, field.values});
    if (field.trades_with == nullptr) continue;
    space.back().trades_with =
        std::ranges::find(fields, field.trades_with, &Field<T>::number) - fields.begin();
  }
  space.push_back({"specialize", {0, 1}});
  return space;
}

template <typename T>
bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
  if constexpr (requires { &T::Suits; }) {
    return T::Suits(op, graph, device);
  } else {
    return true;
  }
}

}  // namespace internal

// `T` has kName, Space(), Applies(), Defaults(), Emit() and, unless it always suits, Suits().
// Its fields start out at their plain values.
template <typename T>
Variant VariantOf() {
  return {.name = T::kName,
          .space = internal::SpaceOf<T>(),
          .plain = internal::ValuesOf(T()),
          .applies = T::Applies,
          .suits = internal::Suits<T>,
          .defaults =
              [](const Op& op, const DeviceInfo& device) {
                return internal::ValuesOf<T>(T::Defaults(op, device));
              },
          .emit =
              [](const Op& op, const Values& values, Launcher& launcher) {
                return internal::FromValues<T>(values).Emit(op, launcher);
              }};
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_FIELDS_H_
