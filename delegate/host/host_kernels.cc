#include "delegate/host/host_kernels.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "delegate/model/op_code.h"

namespace litegpu::host {

HostKernels::HostKernels(Context& context, const std::vector<Step>& steps, std::vector<int> written)
    : context_(context), written_(std::move(written)), memory_(context), spares_(context) {
  const auto list = [&](std::span<const int> tensors) {
    return arrays_.emplace_back(MakeArray(tensors)).get();
  };
  for (const Step& step : steps) {
    Kernel& kernel = kernels_.emplace_back(Kernel{step});
    if (step.node) {
      const auto [node, registration] = NodeAt(context, *step.node);
      kernel.node = *node;
      kernel.calls = KernelCalls(*registration);
      if (registration->builtin_code == builtin::kWhile.number)
        kernel.loop_outputs = ToVector(node->outputs);
    } else {
      kernel.fallback = step.make_fallback();
    }
    kernel.node.inputs = list(step.node ? ToVector(kernel.node.inputs) : step.inputs);
    kernel.node.outputs = list(step.node ? ToVector(kernel.node.outputs) : step.outputs);
    kernel.node.temporaries = list({});
  }
  FindLastUses();
}

// WHILE drops an output that only repeats its input, unless one of the host's nodes reads it. It
// does not see ours, so those read the input.
void HostKernels::BypassDroppedOutputs(Kernel& loop) {
  for (size_t i = 0; i < loop.loop_outputs.size(); ++i) {
    if (loop.node.outputs->items()[i] == loop.loop_outputs[i]) continue;
    const int dropped = std::exchange(loop.loop_outputs[i], loop.node.outputs->items()[i]);
    for (Kernel& kernel : kernels_)
      std::ranges::replace(kernel.node.inputs->items(), dropped, int{loop.node.inputs->items()[i]});
    FindLastUses();
  }
}

void HostKernels::FindLastUses() {
  std::map<int, Kernel*> last_users;
  for (Kernel& kernel : kernels_) {
    kernel.last_uses.clear();
    for (const IntArray* tensors : {kernel.node.inputs, kernel.node.outputs}) {
      for (const int tensor : tensors->items()) last_users[tensor] = &kernel;
    }
  }
  for (const auto& [tensor, kernel] : last_users) kernel->last_uses.push_back(tensor);
}

HostKernels::~HostKernels() {
  for (const Kernel& kernel : kernels_) {
    if (!kernel.initialized) continue;
    kernel.calls.Free(context_, kernel.node);
    OwnArray(context_, kernel.node.temporaries).reset();
  }
}

bool HostKernels::IsWritten(int tensor) const {
  return std::ranges::binary_search(written_, tensor);
}

bool HostKernels::NeedsPreparing(Kernel& kernel) {
  scratch_.clear();
  bool folds = !kernel.unfolded.empty();
  for (const int input : kernel.node.inputs->items()) {
    if (input < 0 || context_.tensors[input].dims == nullptr) continue;
    const Tensor& tensor = context_.tensors[input];
    scratch_.push_back(tensor.dims->size);
    for (const int size : tensor.dims->items()) scratch_.push_back(size);
    // Kernels compute from such values while they prepare.
    folds |= tensor.allocation == Allocation::kPersistentReadOnly;
  }
  const bool resized = scratch_ != kernel.input_shapes;
  if (resized) kernel.input_shapes = scratch_;
  return resized || folds || !kernel.prepared;
}

absl::Status HostKernels::PrepareKernel(Kernel& kernel) {
  if (!NeedsPreparing(kernel)) return absl::OkStatus();
  if (kernel.fallback != nullptr) {
    absl::Status status = kernel.fallback->Prepare();
    kernel.prepared = status.ok();
    return status;
  }
  Node& node = kernel.node;
  if (!kernel.calls.exist()) {
    return Unsupported("the host has no kernel for node ", kernel.step.node.value_or(0), " (",
                       absl::CEscape(kernel.calls.custom_name()), ")");
  }
  if (!kernel.initialized) {
    node.temporaries = MakeArray(context_, {}).release();
    node.user_data = kernel.calls.Init(context_, node);
    kernel.initialized = true;
  }
  kernel.prepared = false;
  for (const int output : kernel.unfolded)
    context_.tensors[output].allocation = Allocation::kPersistentReadOnly;
  kernel.unfolded.clear();
  constexpr int kOutputShapeNotKnown = 9;
  const int status = spares_.During([&] { return kernel.calls.Prepare(context_, node); });
  BypassDroppedOutputs(kernel);
  if (status == kOutputShapeNotKnown) {
    for (const int output : node.outputs->items()) MakeDynamic(context_.tensors[output]);
  } else if (status != kOk) {
    return Invalid("the host's kernel cannot prepare node ", kernel.step.node.value_or(0));
  }
  kernel.prepared = true;
  return absl::OkStatus();
}

// XNNPACK runs some types and shapes that the host's own kernel refuses, and so does the fallback.
absl::Status HostKernels::OrOnFallback(absl::Status (HostKernels::*call)(Kernel&), Kernel& kernel) {
  absl::Status status = (this->*call)(kernel);
  if (status.ok() || kernel.fallback != nullptr || !kernel.step.make_fallback) return status;
  kernel.fallback = kernel.step.make_fallback();
  kernel.prepared = false;
  if ((this->*call)(kernel).ok()) return absl::OkStatus();
  kernel.fallback = nullptr;
  kernel.prepared = false;
  return status;
}

// A kernel that computes its output while it prepares marks it as constant, and the nodes behind
// it then do the same for good. The device, which may take over again, writes only at inference.
void HostKernels::UnfoldOutputs() {
  for (Kernel& kernel : kernels_) {
    for (const int output : kernel.node.outputs->items()) {
      if (output < 0) continue;
      Allocation& allocation = context_.tensors[output].allocation;
      if (allocation != Allocation::kPersistentReadOnly || !IsWritten(output)) continue;
      allocation = Allocation::kDynamic;
      kernel.unfolded.push_back(output);
    }
  }
}

absl::Status HostKernels::Prepare() {
  const absl::Cleanup unfold = [&] { UnfoldOutputs(); };
  for (Kernel& kernel : kernels_) {
    kernel.prepared = false;
    RETURN_IF_ERROR(OrOnFallback(&HostKernels::PrepareKernel, kernel));
    if (std::ranges::any_of(kernel.node.outputs->items(), [&](int output) {
          return output >= 0 && context_.tensors[output].allocation == Allocation::kDynamic;
        })) {
      for (const int output : written_) MakeDynamic(context_.tensors[output]);
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status HostKernels::InvokeKernel(Kernel& kernel) {
  RETURN_IF_ERROR(PrepareKernel(kernel));
  std::vector<int>& borrowers = scratch_;
  borrowers.assign(kernel.node.temporaries->items().begin(),
                   kernel.node.temporaries->items().end());
  for (const int output : kernel.node.outputs->items()) {
    if (output < 0) continue;
    const Tensor& tensor = context_.tensors[output];
    if (!InArena(tensor)) {
      // An output that we made dynamic has no memory until it is sized again.
      if (tensor.data == nullptr) RETURN_IF_ERROR(Resize(context_, output, ShapeOf(tensor)));
    } else if (!IsWritten(output) || tensor.data == nullptr) {
      borrowers.push_back(output);
    }
  }
  memory_.Lend(borrowers);
  // This kernel does not write the rows behind its last detection, where the device gives zeros.
  if (absl::string_view(kernel.calls.custom_name()) == "TFLite_Detection_PostProcess") {
    for (const int output : kernel.node.outputs->items())
      std::fill_n(context_.tensors[output].data, context_.tensors[output].bytes, std::byte{0});
  }
  if (kernel.fallback != nullptr) {
    RETURN_IF_ERROR(kernel.fallback->Invoke());
  } else if (spares_.During([&] { return kernel.calls.Invoke(context_, kernel.node); }) != kOk) {
    return Invalid("the host's kernel failed at node ", kernel.step.node.value_or(0));
  }
  BypassDroppedOutputs(kernel);
  memory_.TakeBack(kernel.node.temporaries->items());
  memory_.TakeBack(kernel.last_uses);
  return absl::OkStatus();
}

absl::Status HostKernels::Invoke() {
  if (std::exchange(outputs_changed_, false)) {
    for (Kernel& kernel : kernels_) kernel.prepared = false;
  }
  const absl::Cleanup end_call = [&] {
    memory_.EndCall();
    UnfoldOutputs();
  };
  for (Kernel& kernel : kernels_) RETURN_IF_ERROR(OrOnFallback(&HostKernels::InvokeKernel, kernel));
  return absl::OkStatus();
}

}  // namespace litegpu::host
