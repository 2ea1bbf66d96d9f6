#ifndef LITEGPU_CORE_DISPATCH_REPORT_H_
#define LITEGPU_CORE_DISPATCH_REPORT_H_

#include "common/engine/engine.h"
#include "core/device_report.h"

namespace litegpu {

Json DispatchJson(const PlanReport::Step& step, const ReportDetail& detail);

}  // namespace litegpu

#endif  // LITEGPU_CORE_DISPATCH_REPORT_H_
