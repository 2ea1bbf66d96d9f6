#include "conformance/flags.h"

#include <getopt.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/os/process.h"

namespace litegpu::conformance {

absl::StatusOr<Flags> Flags::Parse(std::vector<std::string> arguments) {
  const int count = static_cast<int>(arguments.size());
  std::vector<char*> words(count + 1);
  for (int i = 0; i < count; ++i) words[i] = arguments[i].data();
  std::vector<option> known;
  for (const char* name :
       {"backend", "device", "filter", "every", "first", "case", "cases", "seed", "profile",
        "class", "target", "jobs", "timeout", "deadline", "compare", "json", "junit"})
    known.push_back({name, required_argument, nullptr, 0});
  for (const char* name :
       {"quick", "minimum-limits", "list", "export", "plan", "sources", "time", "version", "help"})
    known.push_back({name, no_argument, nullptr, 0});
  known.emplace_back();
  Flags flags;
  flags.program_ = words[0];
  opterr = 0;
  for (int index = 0, code = 0;
       (code = getopt_long(count, words.data(), "", known.data(), &index)) != -1;) {
    if (code != 0)
      return Invalid("'", absl::CHexEscape(words[optind - 1]),
                     "' is unknown or lacks its value; see --help");
    const std::string name = known[index].name;
    flags.values_[name == "class" ? "profile" : name] = optarg != nullptr ? optarg : "";
  }
  if (flags.Has("compare")) {
    if (optind == count) return Invalid("--compare needs two files, the old and the new");
    flags.operand_ = words[optind++];
  }
  if (optind < count)
    return Invalid("'", absl::CHexEscape(words[optind]), "' is not a flag; see --help");
  return flags;
}

std::string Flags::Text(const std::string& name, const std::string& absent) const {
  return Has(name) ? values_.at(name) : absent;
}

absl::StatusOr<uint32_t> Flags::Number(const std::string& name, uint32_t least,
                                       uint32_t absent) const {
  uint32_t number = absent;
  if (Has(name) && (!absl::SimpleAtoi(Text(name), &number) || number < least))
    return Invalid("--", name, " needs a whole number from ", least, " up");
  return number;
}

std::string Flags::ToRepeat(const std::string& text) const {
  std::string command = os::Quoted(program_) + (Has("minimum-limits") ? " --minimum-limits" : "");
  for (const char* name : {"backend", "device", "seed", "profile"}) {
    if (Has(name)) absl::StrAppend(&command, " --", name, " ", os::Quoted(Text(name)));
  }
  return absl::StrCat(command, " --case ", os::Quoted(text));
}

}  // namespace litegpu::conformance
