#include "delegate/partition/bound_tensors.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace litegpu {

absl::Status BoundTensors::Find(std::span<const int> inputs, std::span<const int> outputs) {
  Forget();
  for (const int tensor : inputs) RETURN_IF_ERROR(Add(tensor, /*output=*/false));
  for (const int tensor : outputs) RETURN_IF_ERROR(Add(tensor, /*output=*/true));
  return absl::OkStatus();
}

absl::Status BoundTensors::Add(int index, bool output) {
  const host::Tensor& tensor = context_.tensors[index];
  const bool by_handle =
      tensor.delegate == delegate_ && tensor.buffer_handle != host::kNoBufferHandle;
  std::optional<TensorBinding> binding;
  if (by_handle) {
    ASSIGN_OR_RETURN(binding.emplace().resident, session_.handles().Find(tensor));
    binding->resident->Revive();
  } else if (tensor.allocation == host::Allocation::kNonCpu || model_tensors_.contains(index)) {
    binding = session_.model_buffers().Find(context_, index);
    if (binding) model_tensors_.insert(index);
  }
  // The host tells no more of a custom allocation's size than that it holds the tensor as it is.
  const bool custom = !binding && tensor.allocation == host::Allocation::kCustom;
  if (custom) binding = TensorBinding{.memory = {tensor.data, tensor.bytes}};
  if (!binding) return absl::OkStatus();
  Entry& entry =
      entries_.emplace_back(Entry{index, output, by_handle, custom, *std::move(binding)});
  entry.first_sharer = std::ranges::find_if(entries_, [&](const Entry& other) {
                         return other.binding.resident == entry.binding.resident;
                       })->tensor;
  return absl::OkStatus();
}

const BoundTensors::Entry* BoundTensors::ResidentEntry(int tensor) const {
  const auto entry = std::ranges::find(entries_, tensor, &Entry::tensor);
  return entry != entries_.end() && entry->binding.resident != nullptr ? &*entry : nullptr;
}

ResidentTensor* BoundTensors::Resident(int tensor) const {
  const Entry* const entry = ResidentEntry(tensor);
  return entry != nullptr ? entry->binding.resident.get() : nullptr;
}

std::optional<int> BoundTensors::FirstSharerOf(int tensor) const {
  const Entry* const entry = ResidentEntry(tensor);
  return entry != nullptr ? std::optional(entry->first_sharer) : std::nullopt;
}

absl::Status BoundTensors::CheckSize(const Entry& entry) const {
  const TensorBinding& binding = entry.binding;
  const size_t has =
      binding.resident != nullptr ? binding.resident->bytes() : binding.memory.size();
  const size_t needs = context_.tensors[entry.tensor].bytes;
  if (has >= needs) return absl::OkStatus();
  return WithCause(Cause::kBadValue, Invalid("the buffer of tensor ", entry.tensor, " has ", has,
                                             " bytes, and the tensor needs ", needs));
}

bool BoundTensors::OverlapsAnInput(std::span<const std::byte> memory) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    const std::span<const std::byte> other = entry.binding.memory;
    return !entry.output && std::less()(other.data(), memory.data() + memory.size()) &&
           std::less()(memory.data(), other.data() + other.size());
  });
}

absl::Status BoundTensors::Around(absl::FunctionRef<absl::Status()> run, bool on_device) {
  const absl::Cleanup take_back = [&] {
    for (Entry& entry : entries_) TakeBack(entry);
  };
  for (Entry& entry : entries_) RETURN_IF_ERROR(Lend(entry, on_device));
  RETURN_IF_ERROR(run());
  for (const Entry& entry : entries_) {
    if (entry.output) RETURN_IF_ERROR(Deliver(entry, on_device));
  }
  return absl::OkStatus();
}

absl::Status BoundTensors::Lend(Entry& entry, bool on_device) {
  host::Tensor& tensor = context_.tensors[entry.tensor];
  ResidentTensor* const resident = entry.binding.resident.get();
  // On the host, an output may get its size only as it is computed.
  if (on_device || !entry.output) RETURN_IF_ERROR(CheckSize(entry));
  if (on_device && resident != nullptr) return absl::OkStatus();
  if (entry.by_handle) return entry.output ? absl::OkStatus() : session_.handles().Download(tensor);
  if (entry.output && (!on_device || OverlapsAnInput(entry.binding.memory))) {
    if (tensor.allocation == host::Allocation::kNonCpu || entry.custom) {
      tensor.allocation = host::Allocation::kDynamic;
      tensor.data = nullptr;
    }
    entry.loan = Loan::kDynamic;
  } else if (resident != nullptr) {
    ASSIGN_OR_RETURN(tensor.data, resident->Lock(/*overwrites=*/false));
    entry.loan = Loan::kLocked;
  } else if (!entry.custom) {
    tensor.allocation = host::Allocation::kNonCpu;
    tensor.data = entry.binding.memory.data();
    entry.loan = Loan::kBuffer;
  }
  return absl::OkStatus();
}

absl::Status BoundTensors::Deliver(const Entry& entry, bool on_device) {
  host::Tensor& tensor = context_.tensors[entry.tensor];
  if (entry.by_handle) {
    tensor.data_is_stale = on_device;
    return on_device ? absl::OkStatus() : session_.handles().Upload(tensor);
  }
  if (entry.loan != Loan::kDynamic) return absl::OkStatus();
  RETURN_IF_ERROR(CheckSize(entry));
  const std::span<const std::byte> result(tensor.data, tensor.bytes);
  if (entry.binding.resident != nullptr) return entry.binding.resident->CopyFrom(result);
  std::ranges::copy(result, entry.binding.memory.begin());
  return absl::OkStatus();
}

void BoundTensors::TakeBack(Entry& entry) {
  const Loan loan = std::exchange(entry.loan, Loan::kNone);
  if (loan == Loan::kNone) return;
  host::Tensor& tensor = context_.tensors[entry.tensor];
  if (loan == Loan::kLocked) entry.binding.resident->Unlock();
  if (loan == Loan::kDynamic) std::free(tensor.data);
  tensor.data = entry.custom ? entry.binding.memory.data() : nullptr;
  tensor.allocation = entry.custom ? host::Allocation::kCustom : host::Allocation::kNonCpu;
}

absl::Status BoundTensors::OfferAgain(std::span<const int> outputs) const {
  for (const int tensor : outputs) {
    if (context_.tensors[tensor].bytes > 0)
      RETURN_IF_ERROR(
          session_.model_buffers().Offer(context_, tensor, ModelBuffers::Creates::kCpuMemory));
  }
  return absl::OkStatus();
}

}  // namespace litegpu
