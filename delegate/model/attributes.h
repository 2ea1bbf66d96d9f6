#ifndef LITEGPU_DELEGATE_MODEL_ATTRIBUTES_H_
#define LITEGPU_DELEGATE_MODEL_ATTRIBUTES_H_

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "common/shape/shape.h"

namespace litegpu {

struct TensorAttribute {
  bool operator==(const TensorAttribute&) const = default;

  Shape shape;
  // One for each element, or one for all.
  std::vector<double> values;
};

// Booleans are integers, and enumerations and types are their names.
using Attribute = std::variant<int64_t, double, std::string, Dims, std::vector<double>,
                               std::vector<std::string>, TensorAttribute>;

// Options by name, as a TensorFlow NodeDef or a conformance case gives them.
using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_MODEL_ATTRIBUTES_H_
