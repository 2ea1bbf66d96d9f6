#ifndef LITEGPU_DELEGATE_OPS_VARIABLE_USES_H_
#define LITEGPU_DELEGATE_OPS_VARIABLE_USES_H_

// A variable is state that an interpreter keeps by name: a resource variable, a layer's cache in
// odml.update_kv_cache, or a random op's stream. Its nodes can be lowered once it is *bound*: it
// then has a tensor of its own, which nodes read as an input and set as an output. A WHILE or IF
// whose bodies use it takes it as one more operand, and gives it back as one more result.

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "delegate/model/nodes.h"

namespace litegpu {

struct VariableName {
  auto operator<=>(const VariableName&) const = default;
  // "variable 'name'", with anything unprintable escaped.
  std::string Label() const;

  std::string container;
  std::string name;
};

struct VariableKind {
  bool operator==(const VariableKind&) const = default;

  DataType type = DataType::kFloat32;
  Shape shape = {};
};

// What one subgraph does with a variable.
struct VariableUse {
  // In the order of execution.
  std::vector<int> nodes;
  // For each WHILE or IF among them, what each of its bodies does.
  std::map<int, std::vector<VariableUse>> calls;
  // Tensors: its handles, the results of its reads, and the values that it is assigned.
  std::vector<int> handles;
  std::vector<int> reads;
  std::vector<int> values;
  // The rest covers the bodies too. This is what each node that reads it takes it to be.
  std::vector<VariableKind> kinds;
  bool assigned = false;
  // The state of a custom op, which needs no assignment to have a value.
  bool is_op_state = false;
  // Null for one that starts as zeros.
  ConstantPtr initial_value = nullptr;
  // If not empty, why only the host can hold it.
  std::string flaw;
};

struct VariableUses {
  std::map<VariableName, VariableUse> by_name;
  // If not empty, why some node might use any variable.
  std::string flaw;
};

VariableUses FindVariableUses(const Subgraph& subgraph);

// Gives the variable's tensor. Any tensors behind it are new state of single nodes, which starts
// as zeros.
int BindVariable(Subgraph& subgraph, const VariableName& name, const VariableUse& use,
                 const VariableKind& kind);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_VARIABLE_USES_H_
