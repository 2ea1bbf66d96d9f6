#include "conformance/reports.h"

#include <algorithm>
#include <array>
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
#include "core/device_report.h"
#include "core/dispatch_report.h"
#include "nlohmann/json.hpp"

namespace litegpu::conformance {
namespace {

using Object = nlohmann::ordered_json;

constexpr std::array kVerdicts = {"passed", "failed", "unsupported"};

std::string Dump(const Object& json) {
  return json.dump(-1, ' ', false, Object::error_handler_t::replace) + "\n";
}

std::string Xml(absl::string_view text) {
  return absl::StrReplaceAll(
      absl::CHexEscape(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\\\"", "&quot;"}, {"\\'", "&apos;"}});
}

std::string Hex(std::span<const std::byte> bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Object ToJson(const TensorInfo& info) {
  Object json = {{"type", info.list ? "variant" : Name(info.type)},
                 {"shape", std::vector(info.shape.begin(), info.shape.end())}};
  if (info.constant != nullptr) json["constant"] = Hex(info.constant->bytes());
  if (const auto& given = info.quantization) {
    json["quantization"] = {{"scales", given->scales},
                            {"zero_point", given->zero_points[0]},
                            {"axis", given->axis},
                            {"block_size", given->block_size},
                            {"block_scales", given->block_scales}};
  }
  if (info.sparsity)
    json["sparsity"] = {{"segments", info.sparsity->levels.back().segments},
                        {"indices", info.sparsity->levels.back().indices}};
  return json;
}

Object ToJson(const Attribute& attribute) {
  return std::visit(
      Overloaded{[](const TensorAttribute&) { return Object(); },
                 [](const Dims& list) { return Object(std::vector(list.begin(), list.end())); },
                 [](const auto& value) { return Object(value); }},
      attribute);
}

Object ToJson(const Case& test) {
  const Subgraph& subgraph = test.subgraph;
  Object json = {{"directives", test.directives},
                 {"inputs", subgraph.inputs},
                 {"outputs", subgraph.ports ? subgraph.ports->results : subgraph.outputs},
                 {"states", test.states},
                 {"nodes", Object::array()}};
  for (const TensorInfo& info : subgraph.tensors) json["tensors"].push_back(ToJson(info));
  for (const auto& [tensor, bytes] : test.data) json["tensors"][tensor]["data"] = Hex(bytes);
  for (size_t i = 0; i < subgraph.nodes.size(); ++i) {
    const Node& node = subgraph.nodes[i];
    json["nodes"].push_back({{"op", node.op},
                             {"inputs", node.inputs},
                             {"outputs", node.outputs},
                             {"intermediates", node.intermediates},
                             {"attributes", Object::object()}});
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

std::string Json(const std::string& device, std::span<const Result> results) {
  Object json = {{"device", device}, {"cases", Object::array()}};
  for (const Outcome::Verdict verdict : {Outcome::kPassed, Outcome::kFailed, Outcome::kUnsupported})
    json[kVerdicts[verdict]] = Count(results, verdict);
  for (const auto& [entry, outcome, command] : results) {
    json["cases"].push_back({{"case", entry.text},
                             {"op", entry.op},
                             {"type", entry.type},
                             {"result", kVerdicts[outcome.verdict]},
                             {"message", outcome.message}});
    if (outcome.verdict == Outcome::kFailed) json["cases"].back()["command"] = command;
  }
  return Dump(json);
}

std::string PlanJson(const Entry& entry, const CasePlan& plan, const DeviceInfo& device,
                     const ReportDetail& detail) {
  Object json = {{"case", entry.text},
                 {"result", kVerdicts[plan.outcome.verdict]},
                 {"message", plan.outcome.message},
                 {"device", DeviceJson(device)},
                 {"dispatches", Object::array()}};
  for (const PlanReport::Step& step : plan.steps)
    json["dispatches"].push_back(DispatchJson(step, detail));
  return Dump(json);
}

std::string JUnit(const std::string& device, std::span<const Result> results) {
  std::string xml = absl::Substitute(
      "<?xml version=\"1.0\"?>\n<testsuite name=\"$0\" tests=\"$1\" failures=\"$2\" "
      "skipped=\"$3\">\n",
      Xml(device), results.size(), Count(results, Outcome::kFailed),
      Count(results, Outcome::kUnsupported));
  for (const auto& [entry, outcome, command] : results) {
    absl::SubstituteAndAppend(&xml, "<testcase classname=\"$0\" name=\"$1\">", Xml(entry.op),
                              Xml(entry.text));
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
  Object json = ToJson(test);
  json.update({{"text", entry.text}, {"op", entry.op}, {"quick", entry.quick}});
  return Dump(json);
}

}  // namespace litegpu::conformance
