#ifndef LITEGPU_COMMON_TUNING_MIGRATION_H_
#define LITEGPU_COMMON_TUNING_MIGRATION_H_

#include "common/tuning/results.h"

namespace litegpu {

// Gives a result of format 1 the names that its kernel and parameters have in format 2.
void MigrateFromFormat1(const DeviceKey& device, TuningResult& result);
// The same from format 2 to format 3.
void MigrateFromFormat2(TuningResult& result);

// Gives a problem of several GEMVs behind one norm the kind that each of them now has.
Problem Migrated(Problem problem);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_TUNING_MIGRATION_H_
