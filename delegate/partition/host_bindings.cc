#include "delegate/partition/host_bindings.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <utility>

#include "delegate/partition/partitions.h"

namespace litegpu {

namespace {

using host::Allocation;

bool IsInBuffer(const host::Tensor& tensor) {
  return tensor.allocation == Allocation::kCustom || tensor.allocation == Allocation::kNonCpu;
}

// Puts a tensor's memory back as it was, and frees any that the host has given it meanwhile.
class MemoryRestorer {
 public:
  MemoryRestorer(host::Context& context, int tensor)
      : context_(context),
        tensor_(tensor),
        allocation_(context.tensors[tensor].allocation),
        data_(context.tensors[tensor].data) {}
  MemoryRestorer(const MemoryRestorer&) = delete;
  MemoryRestorer& operator=(const MemoryRestorer&) = delete;
  ~MemoryRestorer() {
    host::Tensor& tensor = context_.tensors[tensor_];
    if (tensor.allocation != allocation_ && tensor.data != data_) std::free(tensor.data);
    tensor.allocation = allocation_;
    tensor.data = data_;
  }

 private:
  host::Context& context_;
  int tensor_;
  Allocation allocation_;
  std::byte* data_;
};

}  // namespace

HostBindings::HostBindings(host::Context& context, const Partition& partition, Buffers buffers)
    : context_(context), partition_(partition), buffers_(buffers), io_(partition) {
  for (Binding* const port : io_.ports()) {
    if (port->variable == nullptr) (port->is_input ? inputs_ : outputs_).push_back(port);
  }
}

std::vector<HostBindings::SharedInput>& HostBindings::SharedInputs() {
  if (shared_inputs_) return *shared_inputs_;
  std::vector<SharedInput>& shared = shared_inputs_.emplace();
  const Subgraph& subgraph = *partition_.subgraph;
  const std::vector<bool> read_later = ReadLater(partition_);
  for (const int tensor : subgraph.inputs) {
    const TensorInfo& info = subgraph.tensors[tensor];
    if (read_later[tensor])
      shared.push_back({{.tensor = tensor, .type = info.type, .shape = info.shape}});
  }
  return shared;
}

bool HostBindings::HasHandle(const host::Tensor& tensor) const {
  return tensor.buffer_handle != host::kNoBufferHandle && buffers_.session != nullptr &&
         tensor.delegate == buffers_.delegate;
}

absl::Status HostBindings::Collect(Binding& binding, Phase phase) const {
  const host::Tensor& tensor = context_.tensors[binding.tensor];
  const std::span<const int> sizes =
      tensor.dims != nullptr ? tensor.dims->items() : std::span<int>();
  if (!std::ranges::equal(binding.shape, sizes)) binding.shape.assign(sizes.begin(), sizes.end());
  binding.data = tensor.data;
  binding.resident = nullptr;
  // The host tells no more of a custom allocation than that it holds the tensor as it is.
  binding.capacity = IsInBuffer(tensor) ? static_cast<int64_t>(tensor.bytes) : Binding::kAnySize;
  if (HasHandle(tensor)) {
    const absl::StatusOr<ResidentTensor*> found = buffers_.session->handles().Find(tensor);
    // A buffer that does not fit may yet be changed before inference.
    if (phase == Phase::kRunning) RETURN_IF_ERROR(found.status());
    binding.resident = found.value_or(nullptr);
    if (found.ok()) binding.resident->Revive();
  } else if (tensor.allocation == Allocation::kNonCpu && tensor.data == nullptr &&
             buffers_.session != nullptr) {
    RETURN_IF_ERROR(buffers_.session->model_buffers().Find(context_, binding,
                                                           /*waits=*/phase == Phase::kRunning));
  }
  if (binding.resident != nullptr) binding.capacity = binding.resident->bytes();
  // Before inference, only what the host has folded has its value.
  if (phase == Phase::kPreparing && tensor.allocation != Allocation::kPersistentReadOnly)
    binding.data = nullptr;
  return absl::OkStatus();
}

// Its readers are pointed at a copy. A CompiledModel points them back at each call.
absl::Status HostBindings::SaveIfOverwritten(SharedInput& input) {
  Binding& binding = input.binding;
  RETURN_IF_ERROR(Collect(binding, Phase::kRunning));
  const auto overwrites = [&](const Binding* output) { return Overlap(*output, binding); };
  if (!binding.is_buffer() || std::ranges::none_of(outputs_, overwrites)) return absl::OkStatus();
  host::Tensor& tensor = context_.tensors[binding.tensor];
  if (HasHandle(tensor) || !buffers_.session->model_buffers().Serves(context_)) {
    return Invalid("tensor ", binding.tensor,
                   " shares its buffer with an output, and may be read after the partition that "
                   "writes it; give the output a buffer of its own");
  }
  if (binding.resident != nullptr) {
    ASSIGN_OR_RETURN(binding.data, binding.resident->Read());
  }
  const int64_t bytes = std::min(binding.bytes(), binding.capacity);
  if (input.copy == nullptr || input.copy->bytes() != binding.bytes())
    input.copy = std::make_unique<ResidentTensor>(binding.bytes());
  RETURN_IF_ERROR(input.copy->CopyFrom({binding.data, static_cast<size_t>(bytes)}));
  ASSIGN_OR_RETURN(tensor.data, input.copy->Read());
  return absl::OkStatus();
}

absl::Status HostBindings::Collect(Phase phase) {
  for (Binding* const output : outputs_) RETURN_IF_ERROR(Collect(*output, phase));
  if (phase == Phase::kRunning && std::ranges::any_of(outputs_, &Binding::is_buffer)) {
    for (SharedInput& input : SharedInputs()) RETURN_IF_ERROR(SaveIfOverwritten(input));
  }
  for (Binding* const input : inputs_) RETURN_IF_ERROR(Collect(*input, phase));
  return io_.Begin(phase);
}

absl::Status HostBindings::SizeOutputs(const std::vector<Stage::Port>* outputs) {
  if (outputs == nullptr) {
    io_.KeepOnCpu();
    for (const Binding* const output : outputs_)
      host::MakeDynamic(context_.tensors[output->tensor]);
    return absl::OkStatus();
  }
  for (const Stage::Port& port : *outputs) {
    if (io_[port.tensor].variable == nullptr)
      RETURN_IF_ERROR(host::Resize(context_, port.tensor, port.shape));
  }
  return absl::OkStatus();
}

absl::Status HostBindings::Commit(absl::Status ran) {
  RETURN_IF_ERROR(
      io_.Commit(std::move(ran), [&](int tensor, const Shape& shape) -> absl::StatusOr<std::byte*> {
        RETURN_IF_ERROR(host::Resize(context_, tensor, shape));
        return context_.tensors[tensor].data;
      }));
  for (const Binding* const output : outputs_) {
    host::Tensor& tensor = context_.tensors[output->tensor];
    if (HasHandle(tensor)) tensor.data_is_stale = true;
  }
  return absl::OkStatus();
}

absl::Status HostBindings::PrepareOnCpu(host::HostKernels& kernels) {
  std::deque<MemoryRestorer> restorers;
  for (const Binding* const output : outputs_) {
    if (!IsInBuffer(context_.tensors[output->tensor])) continue;
    restorers.emplace_back(context_, output->tensor);
    // A kernel that computes its output now would reallocate the buffer.
    context_.tensors[output->tensor].data = nullptr;
  }
  return kernels.Prepare();
}

absl::Status HostBindings::RunOnCpu(host::HostKernels& kernels) {
  std::deque<MemoryRestorer> restorers;
  for (const Binding* const input : inputs_) {
    if (!input->is_buffer()) continue;
    restorers.emplace_back(context_, input->tensor);
    ASSIGN_OR_RETURN(context_.tensors[input->tensor].data, io_.Read(input->tensor));
  }
  for (const Binding* const output : outputs_) {
    host::Tensor& tensor = context_.tensors[output->tensor];
    if (!IsInBuffer(tensor)) continue;
    restorers.emplace_back(context_, output->tensor);
    tensor.allocation = Allocation::kDynamic;
    tensor.data = nullptr;
  }
  absl::Status ran = kernels.Invoke();
  for (const Binding* const output : outputs_) {
    if (!output->is_buffer()) continue;
    const host::Tensor& tensor = context_.tensors[output->tensor];
    if (ran.ok()) {
      std::byte* const staged = io_.Stage(output->tensor, host::ShapeOf(tensor));
      std::copy_n(tensor.data, output->bytes(), staged);
    }
    // A buffer's tensor grows only in the commit, which knows that the result fits.
    if (host::ShapeOf(tensor) == output->shape) continue;
    ran.Update(host::Resize(context_, output->tensor, output->shape));
    kernels.ForgetOutputs();
  }
  return ran;
}

}  // namespace litegpu
