#include "common/base/status.h"

#include "absl/strings/cord.h"

namespace litegpu {

namespace {

std::string PayloadName(Cause cause) {
  return absl::StrCat("litegpu/cause/", static_cast<int>(cause));
}

}  // namespace

absl::Status WithCause(Cause cause, absl::Status status) {
  status.SetPayload(PayloadName(cause), absl::Cord());
  return status;
}

bool HasCause(const absl::Status& status, Cause cause) {
  return !status.ok() && status.GetPayload(PayloadName(cause)).has_value();
}

absl::Status WithContext(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status longer(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& payload) { longer.SetPayload(name, payload); });
  return longer;
}

}  // namespace litegpu
