#ifndef LITEGPU_COMMON_PARTITION_RESIDENT_PORTS_H_
#define LITEGPU_COMMON_PARTITION_RESIDENT_PORTS_H_

#include <vector>

#include "common/lowering/stage.h"
#include "common/partition/bindings.h"

namespace litegpu {

// Marks in the stage's graph the inputs and outputs that stay on the device, and gives them in the
// order of its buffers. That holds for any buffers that are shared alike. The stage must be all of
// its partition, as an earlier one could not be repeated once a later one has written.
std::vector<ResidentPort> MarkResidentPorts(Stage& stage, Bindings& io);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_RESIDENT_PORTS_H_
