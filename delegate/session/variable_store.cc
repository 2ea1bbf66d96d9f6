#include "delegate/session/variable_store.h"

#include "common/base/driver_use.h"

namespace litegpu {

std::shared_ptr<Variable> VariableStore::Find(const host::Context* interpreter,
                                              const VariableName& name) {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  const auto found = variables_.find({interpreter, name});
  return found != variables_.end() ? found->second.lock() : nullptr;
}

void VariableStore::Add(const host::Context* interpreter, const VariableName& name,
                        const std::shared_ptr<Variable>& variable) {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  std::erase_if(variables_, [](const auto& entry) { return entry.second.expired(); });
  variables_[{interpreter, name}] = variable;
}

}  // namespace litegpu
