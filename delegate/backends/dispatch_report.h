#ifndef LITEGPU_DELEGATE_BACKENDS_DISPATCH_REPORT_H_
#define LITEGPU_DELEGATE_BACKENDS_DISPATCH_REPORT_H_

#include "common/engine/engine.h"
#include "delegate/backends/device_report.h"

namespace litegpu {

Json DispatchJson(const PlanReport::Step& step, const ReportDetail& detail);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_BACKENDS_DISPATCH_REPORT_H_
