#include "conformance/provenance.h"

#include <sched.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "litegpu/litegpu.h"

namespace litegpu::conformance {
namespace {

// From the first line of the form KEY="VALUE" or KEY : VALUE; null if there is none.
Json ValueInFile(const char* path, absl::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!absl::StartsWith(line, key)) continue;
    std::erase(line, '"');
    return std::string(absl::StripAsciiWhitespace(line.substr(line.find_first_of("=:") + 1)));
  }
  return nullptr;
}

// With no name of the machine or its user, as results are shared.
Json System() {
  utsname names = {};
  uname(&names);
  return {{"os", ValueInFile("/etc/os-release", "PRETTY_NAME")},
          {"kernel", absl::StrCat(names.sysname, " ", names.release)},
          {"architecture", names.machine},
          {"cpu", ValueInFile("/proc/cpuinfo", "model name")},
          {"cores", UsableCores()}};
}

std::string UtcDate() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", std::gmtime(&now))};
}

}  // namespace

Json Provenance(const Flags& flags, uint64_t seed) {
  const char* options = std::getenv("LITEGPU_OPTIONS");
  return {{"version", LITEGPU_VERSION},
          {"date", UtcDate()},
          {"system", System()},
          {"seed", seed},
          {"flags", flags.values()},
          {"environment_options", options != nullptr ? Json(options) : Json()}};
}

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace litegpu::conformance
