#ifndef LITEGPU_DELEGATE_MODEL_FLEX_OPTIONS_H_
#define LITEGPU_DELEGATE_MODEL_FLEX_OPTIONS_H_

#include <cstddef>
#include <span>

#include "common/base/status.h"
#include "delegate/model/attributes.h"

namespace litegpu {

// Reads the attributes of a Select TF op. `bytes` is a FlexBuffer vector of the
// op's name and its serialised NodeDef.
absl::StatusOr<Attributes> ReadFlexOptions(std::span<const std::byte> bytes);

// Reads the options of a custom op that keeps them in a FlexBuffer map.
absl::StatusOr<Attributes> ReadOptionMap(std::span<const std::byte> bytes);

absl::StatusOr<Attributes> ReadNodeDef(absl::string_view node_def);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_MODEL_FLEX_OPTIONS_H_
