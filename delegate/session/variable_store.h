#ifndef LITEGPU_DELEGATE_SESSION_VARIABLE_STORE_H_
#define LITEGPU_DELEGATE_SESSION_VARIABLE_STORE_H_

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "delegate/host/abi.h"
#include "delegate/ops/variable_uses.h"
#include "delegate/session/resident_tensor.h"

namespace litegpu {

// A variable that litegpu holds in the host's place. It belongs to one interpreter, which one
// thread uses at a time.
struct Variable {
  Variable(VariableName name, VariableKind kind)
      : name(std::move(name)),
        kind(std::move(kind)),
        contents(ByteCount(this->kind.type, ElementCount(this->kind.shape))) {}

  const VariableName name;
  const VariableKind kind;
  ResidentTensor contents;
  // Until then, reading it is an error.
  bool has_value = false;
  // The constant that CALL_ONCE assigns, if there is one. A CompiledModel with selected signatures
  // does not show us that subgraph, and so runs it on the host's variables.
  ConstantPtr initial_value = nullptr;
};

// The variables of each interpreter, for as long as a partition holds them. An interpreter is known
// by its first subgraph. Thread-safe.
class VariableStore {
 public:
  // Null if there is none.
  std::shared_ptr<Variable> Find(const host::Context* interpreter, const VariableName& name);
  void Add(const host::Context* interpreter, const std::shared_ptr<Variable>& variable);

 private:
  std::mutex mutex_;
  std::map<std::pair<const host::Context*, VariableName>, std::weak_ptr<Variable>> variables_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_VARIABLE_STORE_H_
