#include "conformance/provenance.h"

#include <array>
#include <ctime>
#include <optional>
#include <string>

#include "common/os/os.h"
#include "common/os/process.h"
#include "litegpu/litegpu.h"

namespace litegpu::conformance {
namespace {

// With no name of the machine or its user, as results are shared.
Json System() {
  const os::SystemNames names = os::NamesOfSystem();
  const auto if_known = [](const std::string& name) { return name.empty() ? Json() : Json(name); };
  return {{"os", if_known(names.os)},
          {"kernel", names.kernel},
          {"architecture", names.architecture},
          {"cpu", if_known(names.cpu)},
          {"cores", os::UsableCores()}};
}

std::string UtcDate() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", std::gmtime(&now))};
}

}  // namespace

Json Provenance(const Flags& flags, uint64_t seed) {
  const std::optional<std::string> options = os::Variable("LITEGPU_OPTIONS");
  return {{"version", LITEGPU_VERSION}, {"date", UtcDate()},
          {"system", System()},         {"seed", seed},
          {"flags", flags.values()},    {"environment_options", options ? Json(*options) : Json()}};
}

}  // namespace litegpu::conformance
