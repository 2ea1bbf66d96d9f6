#ifndef LITEGPU_DELEGATE_OPS_VARIABLES_H_
#define LITEGPU_DELEGATE_OPS_VARIABLES_H_

// A variable is state that an interpreter keeps by name: a resource variable, or a layer's cache in
// odml.update_kv_cache. Its nodes can be lowered once it is *bound*: it then has a tensor of its
// own, which nodes read as an input and set as an output.

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "delegate/model/subgraph.h"

namespace litegpu {

inline constexpr OpCode kUpdateKvCache = Custom("odml.update_kv_cache");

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
  std::vector<int> nodes;
  // Tensors: its handles, the results of its reads, and the values that it is assigned.
  std::vector<int> handles;
  std::vector<int> reads;
  std::vector<int> values;
  // For a cache, what each of its nodes takes it to be.
  std::vector<VariableKind> caches;
  // If not empty, why only the host can hold it.
  std::string flaw;
};

struct VariableUses {
  std::map<VariableName, VariableUse> by_name;
  // Whether a node picks its variable by a number, and so could pick any.
  bool by_number = false;
};

VariableUses FindVariableUses(const Subgraph& subgraph);

// Gives the variable's tensor. Any tensors behind it are new state of single nodes, which starts
// as zeros.
int BindVariable(Subgraph& subgraph, const VariableName& name, const VariableUse& use,
                 const VariableKind& kind);

// VAR_HANDLE, READ_VARIABLE or ASSIGN_VARIABLE.
bool IsVariableOp(const Node& node);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_VARIABLES_H_
