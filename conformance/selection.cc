#include "conformance/selection.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "common/base/status.h"

namespace litegpu::conformance {
namespace {

absl::StatusOr<std::vector<Entry>> ReadCases(const std::string& path) {
  std::ifstream file{std::filesystem::path(path)};
  std::vector<Entry> entries;
  for (std::string line; std::getline(file, line);) {
    absl::StripAsciiWhitespace(&line);
    if (!line.empty()) entries.push_back(EntryOf(line, true));
  }
  if (!file.eof()) return Invalid("cannot read '", absl::CHexEscape(path), "'");
  return entries;
}

}  // namespace

absl::StatusOr<std::vector<Entry>> Select(const Flags& flags, uint64_t seed) {
  if (flags.Has("case") && !flags.Has("cases"))
    return std::vector{EntryOf(flags.Text("case"), true)};
  ASSIGN_OR_RETURN(const uint32_t every, flags.Number("every", 1, 1));
  ASSIGN_OR_RETURN(const uint32_t first, flags.Number("first", 0, 0));
  if (first >= every) return Invalid("--first must be less than --every");
  ASSIGN_OR_RETURN(std::vector<Entry> entries,
                   flags.Has("cases") ? ReadCases(flags.Text("cases")) : Catalog(seed));
  const std::string filter = absl::AsciiStrToLower(flags.Text("filter"));
  size_t position = 0;
  std::erase_if(entries, [&](const Entry& entry) {
    return (flags.Has("quick") && !entry.quick) ||
           !absl::StrContains(absl::AsciiStrToLower(entry.text), filter) ||
           position++ % every != first;
  });
  return entries;
}

std::vector<size_t> RunOrder(std::span<const Entry> entries, uint64_t seed) {
  std::vector<size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(seed));
  std::ranges::stable_partition(order, [&](size_t position) { return entries[position].quick; });
  return order;
}

}  // namespace litegpu::conformance
