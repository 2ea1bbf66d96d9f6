#include "delegate/host/spare_tensors.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace litegpu::host {

namespace {

// What the host promises each kernel.
constexpr int kHeadroom = 16;

// A kernel may run another subgraph, which has its own.
thread_local SpareTensors* innermost_spares = nullptr;

}  // namespace

int SpareTensors::During(absl::FunctionRef<int()> call) {
  if (end_ - next_ < kHeadroom) {
    int first = 0;
    if (context_.add_tensors(&context_, kHeadroom, &first) != kOk) return kError;
    if (first != end_) next_ = first;
    end_ = first + kHeadroom;
  }
  add_tensors_ = std::exchange(context_.add_tensors, Take);
  const absl::Cleanup restore = [this, outer = std::exchange(innermost_spares, this)] {
    context_.add_tensors = add_tensors_;
    innermost_spares = outer;
  };
  return call();
}

Status SpareTensors::Take(Context* context, int count, int* first) {
  SpareTensors& spares = *innermost_spares;
  if (count < 0 || count > spares.end_ - spares.next_)
    return spares.add_tensors_(context, count, first);
  if (first != nullptr) *first = spares.next_;
  spares.next_ += count;
  return kOk;
}

}  // namespace litegpu::host
