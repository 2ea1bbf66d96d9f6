#ifndef LITEGPU_COMMON_REFERENCE_SUPPRESSION_H_
#define LITEGPU_COMMON_REFERENCE_SUPPRESSION_H_

#include <vector>

#include "common/reference/primitives.h"

namespace litegpu::reference {

Array RunSuppress(const Suppress& suppress, const std::vector<Array>& inputs);

}  // namespace litegpu::reference

#endif  // LITEGPU_COMMON_REFERENCE_SUPPRESSION_H_
