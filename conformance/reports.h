#ifndef LITEGPU_CONFORMANCE_REPORTS_H_
#define LITEGPU_CONFORMANCE_REPORTS_H_

#include <span>
#include <string>

#include "conformance/catalog.h"
#include "conformance/plans.h"
#include "conformance/runner.h"

namespace litegpu::conformance {

struct Result {
  Entry entry;
  Outcome outcome;
  // The command that runs the case alone.
  std::string command;
};

int Count(std::span<const Result> results, Outcome::Verdict verdict);
// One line for each op and type, and the totals.
std::string Table(std::span<const Result> results);
std::string Json(const std::string& device, std::span<const Result> results);
std::string JUnit(const std::string& device, std::span<const Result> results);
// One line of JSON, whose dispatches are as in the delegate's report.
std::string PlanJson(const Entry& entry, const CasePlan& plan, const DeviceInfo& device,
                     const ReportDetail& detail);
// One line of JSON, from which the host tests build a model.
std::string Export(const Entry& entry, const Case& test);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_REPORTS_H_
