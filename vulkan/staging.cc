#include "vulkan/staging.h"

namespace litegpu::vulkan {

absl::StatusOr<Staging> Staging::Create(const ContextPtr& context, const Commands& commands) {
  Staging staging;
  const auto place = [&](const Range& range, bool direct) -> std::byte* {
    std::byte* const mapped = BufferOf(range).mapped();
    if (mapped != nullptr && direct) return mapped + range.offset;
    staging.copied_.push_back(range);
    return nullptr;
  };
  for (const Range& range : commands.inputs)
    staging.inputs_.push_back(place(range, !commands.Overwrites(range)));
  staging.copied_inputs_ = staging.copied_.size();
  for (const Range& range : commands.outputs)
    staging.outputs_.push_back(place(range, BufferOf(range).cached()));

  staging.offsets_ = StagingOffsets(staging.copied_);
  ASSIGN_OR_RETURN(staging.buffer_, DeviceBuffer::Allocate(context, staging.offsets_.back(),
                                                           DeviceBuffer::Place::kStaging));
  size_t slot = 0;
  for (std::vector<std::byte*>* pointers : {&staging.inputs_, &staging.outputs_}) {
    for (std::byte*& pointer : *pointers) {
      if (pointer == nullptr) pointer = staging.buffer_->mapped() + staging.offsets_[slot++];
    }
  }
  return staging;
}

void Staging::RecordCopiesIn(const CommandList& list) const {
  for (size_t i = 0; i < copied_inputs_; ++i) {
    const Range& range = copied_[i];
    list.Copy(buffer_->handle(), offsets_[i], BufferOf(range).handle(), range.offset, range.bytes);
  }
  list.Barrier(CommandList::Stage::kCompute);
}

void Staging::RecordCopiesOut(const CommandList& list) const {
  if (copied_inputs_ == copied_.size()) return;
  list.Barrier(CommandList::Stage::kTransfer);
  for (size_t i = copied_inputs_; i < copied_.size(); ++i) {
    const Range& range = copied_[i];
    list.Copy(BufferOf(range).handle(), range.offset, buffer_->handle(), offsets_[i], range.bytes);
  }
}

}  // namespace litegpu::vulkan
