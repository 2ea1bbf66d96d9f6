#ifndef LITEGPU_DELEGATE_HOST_KERNEL_CALLS_H_
#define LITEGPU_DELEGATE_HOST_KERNEL_CALLS_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "delegate/host/abi.h"

namespace litegpu::host {

// A kernel as the host's C API registers it (TfLiteOperator). Its opaque context and node are
// the plain ones.
struct Operator {
  struct Functions {
    void* (*init)(Context*, const char* options, size_t size);
    void (*free)(Context*, void* state);
    Status (*prepare)(Context*, Node*);
    Status (*invoke)(Context*, Node*);
  };
  struct FunctionsWithData {
    void* data;
    void* (*init)(void* data, Context*, const char* options, size_t size);
    void (*free)(void* data, Context*, void* state);
    Status (*prepare)(void* data, Context*, Node*);
    Status (*invoke)(void* data, Context*, Node*);
  };

  const char* custom_name;
  int version;
  Functions plain;
  void* async_kernel;
  int32_t builtin_code;
  int node_index;
  uint64_t in_place_flags;
  // Older hosts lack these, so they are read only if there is no plain `invoke`.
  FunctionsWithData with_data;
};
static_assert(offsetof(Operator, plain) == 16 && offsetof(Operator, with_data) == 72);

// Calls a node's kernel, in whichever way it was registered.
class KernelCalls {
 public:
  explicit KernelCalls(const Registration& registration);

  bool exist() const { return plain_.invoke != nullptr || with_data_.invoke != nullptr; }
  const char* custom_name() const { return custom_name_; }

  // Gives the kernel's state, for the node's `user_data`.
  void* Init(Context& context, const Node& node) const;
  void Free(Context& context, const Node& node) const;
  int Prepare(Context& context, Node& node) const;
  int Invoke(Context& context, Node& node) const;

 private:
  const char* custom_name_;
  Operator::Functions plain_{};
  Operator::FunctionsWithData with_data_{};
};

// Whether the host has no kernel for the node, as for a Select TF op.
bool IsUnresolved(const Registration& registration);

// If nothing takes this unresolved node, the host fails with `message` in place of its own.
void ExplainUnresolved(Node& node, Registration& registration, std::string message);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_KERNEL_CALLS_H_
