#ifndef LITEGPU_DELEGATE_OPS_TABLE_H_
#define LITEGPU_DELEGATE_OPS_TABLE_H_

// Every op that litegpu knows, with or without a lowering.

#include <vector>

#include "delegate/lowering/op_spec.h"

namespace litegpu {

// Sorted by name.
const std::vector<OpSpec>& Ops();

// Null if there is none.
const OpSpec* FindOp(absl::string_view name);

// Gives a node its op, and either its row of the table or, as its flaw, the reason why there is
// none.
void Identify(Node& node, int builtin_number);
void Identify(Node& node, const OpCode& op);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_TABLE_H_
