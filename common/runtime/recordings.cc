#include "common/runtime/recordings.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace litegpu {

namespace {

// Enough for a ring of eight frames beside a state that takes turns between two buffers.
constexpr size_t kRecordingsKept = 16;

template <typename Visitor>
void ForEachRange(Commands& commands, const Visitor& visit) {
  std::ranges::for_each(commands.outputs, visit);
  for (Launch& launch : commands.launches) {
    for (Launch::Binding& binding : launch.bindings) visit(binding.range);
  }
}

}  // namespace

Recordings::Recordings(Commands commands, std::span<const Buffer> stand_ins, Recorder record)
    : commands_(std::move(commands)), stand_ins_(stand_ins), record_(std::move(record)) {
  commands_.shares_buffers = !stand_ins.empty();
}

Commands Recordings::CommandsFor(std::span<const std::shared_ptr<const Buffer>> buffers) const {
  std::map<const Buffer*, const Buffer*> real;
  for (size_t i = 0; i < stand_ins_.size(); ++i) real[&stand_ins_[i]] = buffers[i].get();
  Commands commands = commands_;
  ForEachRange(commands, [&](Range& range) {
    if (const auto found = real.find(range.buffer); found != real.end())
      range.buffer = found->second;
  });
  return commands;
}

absl::StatusOr<Recording*> Recordings::For(std::span<const std::shared_ptr<const Buffer>> buffers) {
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.buffers, buffers, [](const auto& held, const auto& given) {
      return held.lock() == given;
    });
  });
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    return known->recording.get();
  }
  entries_.remove_if([](const Entry& entry) {
    return std::ranges::any_of(entry.buffers, [](const auto& buffer) { return buffer.expired(); });
  });
  if (entries_.size() >= kRecordingsKept) entries_.pop_back();
  ASSIGN_OR_RETURN(std::unique_ptr<Recording> recording, record_(CommandsFor(buffers)));
  entries_.push_front({{buffers.begin(), buffers.end()}, std::move(recording)});
  return entries_.front().recording.get();
}

absl::StatusOr<std::vector<double>> Recordings::Time(Device& device) {
  if (stand_ins_.empty()) return entries_.front().recording->Time();
  std::vector<std::shared_ptr<const Buffer>> buffers(stand_ins_.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    Range whole{&stand_ins_[i], 0, 1};
    ForEachRange(commands_, [&](const Range& range) {
      if (range.buffer == whole.buffer) whole.bytes = std::max(whole.bytes, range.bytes);
    });
    if (!entries_.empty() && !commands_.Overwrites(whole))
      buffers[i] = entries_.front().buffers[i].lock();
    if (buffers[i] != nullptr) continue;
    ASSIGN_OR_RETURN(buffers[i], device.Allocate(whole.bytes, {}));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording, record_(CommandsFor(buffers)));
  for (size_t i = 0; i < commands_.inputs.size() && !entries_.empty(); ++i) {
    std::memmove(recording->Input(i), entries_.front().recording->Input(i),
                 commands_.inputs[i].bytes);
  }
  return recording->Time();
}

}  // namespace litegpu
