#ifndef LITEGPU_DELEGATE_PARTITION_BOUND_TENSORS_H_
#define LITEGPU_DELEGATE_PARTITION_BOUND_TENSORS_H_

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "delegate/session/session.h"

namespace litegpu {

// A partition's inputs and outputs to which the application has bound buffers, by a handle or
// through a CompiledModel.
class BoundTensors {
 public:
  BoundTensors(const Session& session, host::Context& context, const host::Delegate* delegate)
      : session_(session), context_(context), delegate_(delegate) {}

  // Looks up what is bound now.
  absl::Status Find(std::span<const int> inputs, std::span<const int> outputs);
  // The buffers that a CompiledModel creates from now on hold these outputs as they are.
  absl::Status OfferAgain(std::span<const int> outputs) const;
  void Forget() { entries_.clear(); }

  // Null and nothing for a tensor that is not resident.
  ResidentTensor* Resident(int tensor) const;
  std::optional<int> FirstSharerOf(int tensor) const;

  // For work that uses resident tensors where they are. The others have host memory during `run`.
  absl::Status OnDevice(absl::FunctionRef<absl::Status()> run) { return Around(run, true); }
  // For work that needs all tensors in host memory.
  absl::Status OnHost(absl::FunctionRef<absl::Status()> run) { return Around(run, false); }

 private:
  enum class Loan {
    kNone,
    kBuffer,   // The tensor points at its buffer's host memory.
    kLocked,   // The same, and the buffer is locked for that.
    kDynamic,  // The host allocates for the output, which is then copied to its buffer.
  };
  struct Entry {
    int tensor;
    bool output;
    bool by_handle;
    bool custom;
    TensorBinding binding;
    int first_sharer = tensor;
    Loan loan = Loan::kNone;
  };

  absl::Status Add(int tensor, bool output);
  const Entry* ResidentEntry(int tensor) const;
  absl::Status CheckSize(const Entry& entry) const;
  bool OverlapsAnInput(std::span<const std::byte> memory) const;
  absl::Status Around(absl::FunctionRef<absl::Status()> run, bool on_device);
  absl::Status Lend(Entry& entry, bool on_device);
  absl::Status Deliver(const Entry& entry, bool on_device);
  void TakeBack(Entry& entry);

  const Session& session_;
  host::Context& context_;
  const host::Delegate* delegate_;
  std::vector<Entry> entries_;  // Inputs first.
  // Those that have had a CompiledModel's buffer. The host's kernels may erase its mark of that.
  std::set<int> model_tensors_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_BOUND_TENSORS_H_
