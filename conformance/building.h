// Plans a case as its directives ask.

#ifndef LITEGPU_CONFORMANCE_BUILDING_H_
#define LITEGPU_CONFORMANCE_BUILDING_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/runtime/device_engine.h"
#include "conformance/case.h"

namespace litegpu::conformance {

// `graph` after the passes, at the case's precision, which the engine is set to.
Graph Optimized(const Case& test, const Graph& graph, DeviceEngine& engine);

// Builds `graph`, with the case's variant for the first op that it applies to.
// `forced` is set to words that say what was chosen.
absl::StatusOr<std::unique_ptr<Executable>> BuildAsAsked(const Case& test, const Graph& graph,
                                                         DeviceEngine& engine, std::string& forced);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_BUILDING_H_
