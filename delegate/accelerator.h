#ifndef LITEGPU_DELEGATE_ACCELERATOR_H_
#define LITEGPU_DELEGATE_ACCELERATOR_H_

// The accelerator that LiteRT's CompiledModel loads.

#include <functional>
#include <memory>
#include <string>

#include "delegate/delegate.h"
#include "delegate/host/accelerator_abi.h"

namespace litegpu {

// While `delegate` lives, it runs the models of each environment with this runtime folder.
void ServeEnvironments(const std::string& runtime_folder,
                       const std::shared_ptr<Delegate>& delegate);

// Gives a model its delegate. `make_default` is for environments that none serves.
litert::Result CreateModelDelegate(
    const litert::Runtime* runtime, litert::Environment* environment,
    const std::function<absl::StatusOr<host::Delegate*>()>& make_default,
    litert::DelegateWrapper** wrapper);

// The table that the library exports.
litert::Accelerator AcceleratorTable(
    decltype(litert::Accelerator::create_delegate) create_delegate) noexcept;

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_ACCELERATOR_H_
