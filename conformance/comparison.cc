#include "conformance/comparison.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "delegate/backends/device_report.h"

namespace litegpu::conformance {
namespace {

// By paths such as "device_info.limits.groups".
using Facts = std::map<std::string, std::string>;

struct SavedResult {
  struct Verdict {
    std::string result;
    std::string message;
  };

  Facts facts;
  std::map<std::string, Verdict> cases;
};

void AddFacts(const std::string& path, const Json& json, Facts& facts) {
  if (!json.is_object()) {
    facts[path] = JsonText(json);
    return;
  }
  for (const auto& [key, value] : json.items())
    AddFacts(path.empty() ? key : absl::StrCat(path, ".", key), value, facts);
}

absl::StatusOr<SavedResult> ReadResult(const std::string& path) {
  std::ifstream file{std::filesystem::path(path)};
  if (!file) return Invalid("cannot read '", absl::CHexEscape(path), "'");
  SavedResult saved;
  try {
    Json json = Json::parse(file);
    for (const Json& one : json.at("cases"))
      saved.cases[one.at("case")] = {one.at("result"), one.at("message")};
    json.erase("cases");
    AddFacts("", json, saved.facts);
  } catch (const std::exception& error) {
    return Invalid("'", absl::CHexEscape(path), "' is not a result of --json: ", error.what());
  }
  return saved;
}

std::string ChangedFacts(Facts before, Facts after) {
  for (const auto& [path, value] : before) after.try_emplace(path, "absent");
  std::string text;
  for (const auto& [path, value] : after) {
    const std::string& old = before.try_emplace(path, "absent").first->second;
    if (old != value) absl::StrAppendFormat(&text, "%s: %s -> %s\n", path, old, value);
  }
  return text;
}

}  // namespace

absl::StatusOr<Comparison> CompareResults(const std::string& old_path,
                                          const std::string& new_path) {
  ASSIGN_OR_RETURN(const SavedResult before, ReadResult(old_path));
  ASSIGN_OR_RETURN(const SavedResult after, ReadResult(new_path));
  Comparison comparison = {ChangedFacts(before.facts, after.facts)};
  std::map<std::string, std::vector<std::string>> changes;
  size_t in_both = 0;
  size_t changed = 0;
  for (const auto& [text, verdict] : after.cases) {
    const auto old = before.cases.find(text);
    const bool ran = old != before.cases.end();
    const bool failed = verdict.result == "failed";
    in_both += ran;
    if (ran ? old->second.result == verdict.result : !failed) continue;
    changed += ran;
    comparison.new_failures += failed;
    changes[absl::StrCat(ran ? old->second.result : "not run", " -> ", verdict.result)].push_back(
        absl::StrCat("  ", text, verdict.message.empty() ? "" : "\n    ", verdict.message));
  }
  for (const auto& [text, verdict] : before.cases) {
    if (verdict.result == "failed" && !after.cases.contains(text))
      changes["failed -> not run"].push_back("  " + text);
  }
  for (const auto& [change, cases] : changes) {
    absl::StrAppendFormat(&comparison.text, "\n%s (%d):\n%s\n", change, cases.size(),
                          absl::StrJoin(cases, "\n"));
  }
  absl::StrAppendFormat(
      &comparison.text,
      "\nCases in both: %d, of which changed: %d. Only in the old: %d. Only in the new: %d.\n",
      in_both, changed, before.cases.size() - in_both, after.cases.size() - in_both);
  return comparison;
}

}  // namespace litegpu::conformance
