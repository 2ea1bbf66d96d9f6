#ifndef LITEGPU_COMMON_KERNELS_BASE_VARIANT_H_
#define LITEGPU_COMMON_KERNELS_BASE_VARIANT_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/codegen/dispatch.h"
#include "common/device/device_info.h"
#include "common/graph/graph.h"

namespace litegpu {

class Launcher;

// A value for each of a variant's parameters, in the order of its space.
using Values = std::vector<int>;

struct Parameter {
  const char* name;
  std::vector<int> values;
  // The position of a parameter that shares a budget with this one, as a tile's sides do.
  std::optional<size_t> trades_with = std::nullopt;
};

// One way to compute some ops: a kernel, where it applies, and its parameters.
// VariantOf, in fields.h, makes one from a struct.
struct Variant {
  const char* name;
  // What tuning searches and conformance covers. The last parameter is always `specialize`.
  std::vector<Parameter> space;
  // The values that ask least of a device.
  Values plain;
  bool (*applies)(const Op& op);
  // Whether the device should use it by default. The first that does is taken.
  std::function<bool(const Op& op, const Graph& graph, const DeviceInfo& device)> suits;
  std::function<Values(const Op& op, const DeviceInfo& device)> defaults;
  // Gives Unsupported if `values` do not fit the op or the device.
  absl::Status (*emit)(const Op& op, const Values& values, Launcher& launcher);
};

// Values by their parameters' names, as files and people give them.
using NamedValues = std::map<std::string, int, std::less<>>;

struct Choice {
  bool operator==(const Choice& other) const {
    return variant == other.variant && values == other.values;
  }

  // Whether all sizes are compiled in.
  bool specializes() const { return values.back() != 0; }
  Choice Unspecialized() const {
    Choice general = *this;
    general.values.back() = 0;
    return general;
  }
  NamedValues Named() const;
  // This choice with the named parameters changed. Each must be listed, and so must its value.
  absl::StatusOr<Choice> With(const NamedValues& changes) const;
  // "name key=value ..."
  std::string ToString() const;

  const Variant* variant = nullptr;
  Values values;
  ChosenBy by = ChosenBy::kDefault;
};

Choice DefaultChoice(const Variant& variant, const Op& op, const DeviceInfo& device);

template <typename T>
bool Is(const Op& op) {
  return op.As<T>() != nullptr;
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_VARIANT_H_
