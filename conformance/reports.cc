#include "conformance/reports.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/substitute.h"
#include "common/base/overloaded.h"
#include "delegate/backends/device_report.h"
#include "litegpu/litegpu.h"

namespace litegpu::conformance {
namespace {

constexpr std::array kVerdicts = {"passed", "failed", "unsupported"};

std::string Dump(const Json& json) { return JsonText(json) + "\n"; }

double RoundedSeconds(double seconds) { return std::round(seconds * 1000) / 1000; }

std::string Xml(absl::string_view text) {
  return absl::StrReplaceAll(
      absl::CHexEscape(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\\\"", "&quot;"}, {"\\'", "&apos;"}});
}

std::string Hex(std::span<const std::byte> bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Json ToJson(const TensorInfo& info) {
  Json json = {{"type", info.list ? "variant" : Name(info.type)},
               {"shape", std::vector(info.shape.begin(), info.shape.end())}};
  if (info.constant != nullptr) json["constant"] = Hex(info.constant->bytes());
  if (const auto& given = info.quantization) {
    json["quantization"] = {
        {"scales", given->scales},
        {"zero_point", given->zero_points[0]},
        {"axis", given->axis},
        {"block_shape", std::vector(given->block_shape.begin(), given->block_shape.end())},
        {"block_zero_points", given->block_zero_points},
        {"block_scales", given->block_scales}};
  }
  if (info.sparsity)
    json["sparsity"] = {{"segments", info.sparsity->levels.back().segments},
                        {"indices", info.sparsity->levels.back().indices}};
  return json;
}

Json ToJson(const Attribute& attribute) {
  return std::visit(
      Overloaded{[](const TensorAttribute&) { return Json(); },
                 [](const Dims& list) { return Json(std::vector(list.begin(), list.end())); },
                 [](const auto& value) { return Json(value); }},
      attribute);
}

Json ToJson(const Case& test) {
  const Subgraph& subgraph = test.subgraph;
  Json json = {{"directives", test.directives},
               {"inputs", subgraph.inputs},
               {"outputs", subgraph.ports ? subgraph.ports->results : subgraph.outputs},
               {"states", test.states},
               {"nodes", Json::array()}};
  for (const TensorInfo& info : subgraph.tensors) json["tensors"].push_back(ToJson(info));
  for (const auto& [tensor, bytes] : test.data) json["tensors"][tensor]["data"] = Hex(bytes);
  for (size_t i = 0; i < subgraph.nodes.size(); ++i) {
    const Node& node = subgraph.nodes[i];
    json["nodes"].push_back({{"op", node.op},
                             {"inputs", node.inputs},
                             {"outputs", node.outputs},
                             {"intermediates", node.intermediates},
                             {"attributes", Json::object()}});
    for (const auto& [name, attribute] : test.attributes[i])
      json["nodes"].back()["attributes"][name] = ToJson(attribute);
  }
  for (const auto& [node, option, body] : test.callees)
    json["nodes"][node]["attributes"][option] = ToJson(*body);
  return json;
}

}  // namespace

int Count(std::span<const Result> results, Outcome::Verdict verdict) {
  return static_cast<int>(std::ranges::count(
      results, verdict, [](const Result& result) { return result.outcome.verdict; }));
}

std::string Table(std::span<const Result> results) {
  std::map<std::pair<std::string, std::string>, std::vector<Result>> rows;
  for (const Result& result : results) rows[{result.entry.op, result.entry.type}].push_back(result);
  const auto line = [](absl::string_view op, absl::string_view type, std::span<const Result> row,
                       absl::string_view why) {
    const std::string text =
        absl::StrFormat("%-30s %-16s %6d %6d %11d  %s", op, type, Count(row, Outcome::kPassed),
                        Count(row, Outcome::kFailed), Count(row, Outcome::kUnsupported), why);
    return absl::StrCat(absl::StripTrailingAsciiWhitespace(text), "\n");
  };
  std::string table = absl::StrFormat("%-30s %-16s passed failed unsupported  why\n", "op", "type");
  for (const auto& [key, row] : rows) {
    const auto declined = std::ranges::find(
        row, Outcome::kUnsupported, [](const Result& result) { return result.outcome.verdict; });
    table +=
        line(key.first, key.second, row, declined != row.end() ? declined->outcome.message : "");
  }
  return table + line("total", "", results, "");
}

std::string Summary(const RunReport& run) {
  const Coverage& coverage = run.coverage;
  std::string text = absl::StrFormat(
      "Device: %s\nlitegpu %s ran %d of %d selected cases in %.0f s, %d at a time: %.1f%% of the "
      "full set of %d.\n",
      run.facts.value("device", ""), LITEGPU_VERSION, run.results.size(), coverage.selected,
      run.seconds, run.jobs, 100.0 * coverage.ran_of_full_set / coverage.full_set,
      coverage.full_set);
  if (!coverage.cut_short.empty()) absl::StrAppend(&text, "Cut short: ", coverage.cut_short, "\n");
  return text;
}

std::string ResultJson(const RunReport& run) {
  const Coverage& coverage = run.coverage;
  Json json = run.facts;
  json["jobs"] = run.jobs;
  json["seconds"] = RoundedSeconds(run.seconds);
  json["coverage"] = {{"ran", run.results.size()},
                      {"selected", coverage.selected},
                      {"ran_of_full_set", coverage.ran_of_full_set},
                      {"full_set", coverage.full_set},
                      {"cut_short", coverage.cut_short.empty() ? Json() : Json(coverage.cut_short)},
                      {"unfinished", coverage.unfinished}};
  for (const Outcome::Verdict verdict : {Outcome::kPassed, Outcome::kFailed, Outcome::kUnsupported})
    json[kVerdicts[verdict]] = Count(run.results, verdict);
  Json& cases = json["cases"] = Json::array();
  for (const Result& result : run.results) {
    cases.push_back({{"case", result.entry.text},
                     {"op", result.entry.op},
                     {"type", result.entry.type},
                     {"result", kVerdicts[result.outcome.verdict]},
                     {"message", result.outcome.message},
                     {"seconds", RoundedSeconds(result.seconds)}});
    if (result.outcome.verdict == Outcome::kFailed) cases.back()["command"] = result.command;
  }
  return Dump(json);
}

std::string PlanJson(const Entry& entry, const CasePlan& plan, const DeviceInfo& device,
                     const ReportDetail& detail) {
  Json json = {{"version", LITEGPU_VERSION},
               {"case", entry.text},
               {"result", kVerdicts[plan.outcome.verdict]},
               {"message", plan.outcome.message},
               {"device", DeviceJson(device)},
               {"dispatches", Json::array()}};
  for (const PlanReport::Step& step : plan.steps)
    json["dispatches"].push_back(DispatchJson(step, detail));
  return Dump(json);
}

std::string JUnit(const RunReport& run) {
  const std::vector<Result>& results = run.results;
  std::string xml = absl::Substitute(
      "<?xml version=\"1.0\"?>\n<testsuite name=\"$0\" tests=\"$1\" failures=\"$2\" "
      "skipped=\"$3\">\n",
      Xml(run.facts.value("device", "")), results.size(), Count(results, Outcome::kFailed),
      Count(results, Outcome::kUnsupported));
  xml += "<properties><property name=\"version\" value=\"" LITEGPU_VERSION "\"/></properties>\n";
  for (const auto& [entry, outcome, command, position, seconds] : results) {
    absl::SubstituteAndAppend(&xml, "<testcase classname=\"$0\" name=\"$1\" time=\"$2\">",
                              Xml(entry.op), Xml(entry.text), RoundedSeconds(seconds));
    if (outcome.verdict == Outcome::kFailed)
      absl::SubstituteAndAppend(&xml, "<failure message=\"$0\">$1</failure>", Xml(outcome.message),
                                Xml(command));
    if (outcome.verdict == Outcome::kUnsupported)
      absl::SubstituteAndAppend(&xml, "<skipped message=\"$0\"/>", Xml(outcome.message));
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n";
}

std::string Export(const Entry& entry, const Case& test) {
  Json json = ToJson(test);
  json.update({{"text", entry.text}, {"op", entry.op}, {"quick", entry.quick}});
  return Dump(json);
}

}  // namespace litegpu::conformance
