#ifndef LITEGPU_DELEGATE_REPORT_H_
#define LITEGPU_DELEGATE_REPORT_H_

// The JSON that the C API gives; docs/embedding.md describes it.

#include <string>

#include "delegate/backends/devices.h"
#include "delegate/delegate.h"

namespace litegpu {

absl::StatusOr<std::string> ReportJson(Delegate& delegate, const ReportDetail& detail);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_REPORT_H_
