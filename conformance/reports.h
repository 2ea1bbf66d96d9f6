#ifndef LITEGPU_CONFORMANCE_REPORTS_H_
#define LITEGPU_CONFORMANCE_REPORTS_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "conformance/catalog.h"
#include "conformance/plans.h"
#include "conformance/runner.h"
#include "delegate/backends/device_report.h"

namespace litegpu::conformance {

struct Result {
  Entry entry;
  Outcome outcome;
  // The command that runs the case alone.
  std::string command;
  // Among the selected cases.
  size_t position = 0;
  double seconds = 0;
};

struct Coverage {
  size_t selected = 0;
  size_t full_set = 0;
  size_t ran_of_full_set = 0;
  // Why some of the selected cases did not run, and those that were running then.
  std::string cut_short = {};
  std::vector<std::string> unfinished = {};
};

struct RunReport {
  // The provenance and the device.
  Json facts;
  int jobs = 0;
  double seconds = 0;
  Coverage coverage = {};
  std::vector<Result> results = {};
};

int Count(std::span<const Result> results, Outcome::Verdict verdict);
// One line for each op and type, and the totals.
std::string Table(std::span<const Result> results);
// The device, the version, and how much ran.
std::string Summary(const RunReport& run);
std::string ResultJson(const RunReport& run);
std::string JUnit(const RunReport& run);
// One line of JSON, whose dispatches are as in the delegate's report.
std::string PlanJson(const Entry& entry, const CasePlan& plan, const DeviceInfo& device,
                     const ReportDetail& detail);
// One line of JSON, from which the host tests build a model.
std::string Export(const Entry& entry, const Case& test);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_REPORTS_H_
