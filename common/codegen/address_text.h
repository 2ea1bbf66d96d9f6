#ifndef LITEGPU_COMMON_CODEGEN_ADDRESS_TEXT_H_
#define LITEGPU_COMMON_CODEGEN_ADDRESS_TEXT_H_

#include <string>

#include "common/codegen/access.h"
#include "common/codegen/definitions.h"

namespace litegpu {

// Defines the macro `name_at(row, col)`, which gives an element's address in units of `unit`
// elements. The access must be aligned to that. With `any_rows`, a tensor of one row gets the
// same text as one of many.
std::string AddressMacro(const std::string& name, const Access& access, int unit, bool any_rows,
                         Definitions& definitions);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_ADDRESS_TEXT_H_
