#ifndef LITEGPU_DELEGATE_SESSION_VARIABLE_STORE_H_
#define LITEGPU_DELEGATE_SESSION_VARIABLE_STORE_H_

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "common/partition/bindings.h"
#include "delegate/host/abi.h"
#include "delegate/ops/variable_uses.h"

namespace litegpu {

// The variables of each interpreter, for as long as something holds them. An interpreter is known
// by its first subgraph. Thread-safe.
class VariableStore {
 public:
  // Null if there is none.
  std::shared_ptr<Variable> Find(const host::Context* interpreter, const VariableName& name);
  void Add(const host::Context* interpreter, const VariableName& name,
           const std::shared_ptr<Variable>& variable);

 private:
  std::mutex mutex_;
  std::map<std::pair<const host::Context*, VariableName>, std::weak_ptr<Variable>> variables_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_VARIABLE_STORE_H_
