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

Recordings::Recordings(Commands commands, std::span<const Buffer> placeholders,
                       const Buffer* arena_placeholder, Recorder record)
    : commands_(std::move(commands)),
      placeholders_(placeholders),
      arena_placeholder_(arena_placeholder),
      record_(std::move(record)) {
  commands_.shares_buffers = !placeholders.empty();
}

absl::StatusOr<std::unique_ptr<Recording>> Recordings::Record(BufferList buffers,
                                                              const Buffer* arena) const {
  std::map<const Buffer*, const Buffer*> real = {{arena_placeholder_, arena}};
  for (size_t i = 0; i < placeholders_.size(); ++i) real[&placeholders_[i]] = buffers[i].get();
  Commands commands = commands_;
  ForEachRange(commands, [&](Range& range) {
    if (const auto found = real.find(range.buffer); found != real.end())
      range.buffer = found->second;
  });
  ASSIGN_OR_RETURN(std::unique_ptr<Recording> recording, record_(commands));
  for (size_t i = 0; i < commands_.inputs.size() && !entries_.empty(); ++i) {
    std::memmove(recording->Input(i), entries_.front().recording->Input(i),
                 commands_.inputs[i].bytes);
  }
  return recording;
}

absl::StatusOr<Recording*> Recordings::For(BufferList buffers,
                                           const std::shared_ptr<const Buffer>& arena) {
  const bool moved = arena_.lock() != arena;
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.buffers, buffers, [](const auto& held, const auto& given) {
      return held.lock() == given;
    });
  });
  if (!moved && known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    return known->recording.get();
  }
  entries_.remove_if([](const Entry& entry) {
    return std::ranges::any_of(entry.buffers, [](const auto& buffer) { return buffer.expired(); });
  });
  if (entries_.size() >= kRecordingsKept) entries_.pop_back();
  ASSIGN_OR_RETURN(std::unique_ptr<Recording> recording, Record(buffers, arena.get()));
  if (moved) entries_.clear();
  arena_ = arena;
  entries_.push_front({{buffers.begin(), buffers.end()}, std::move(recording)});
  return entries_.front().recording.get();
}

absl::StatusOr<Recording*> Recordings::Latest(const std::shared_ptr<const Buffer>& arena) {
  const Entry& latest = entries_.front();
  if (arena_.lock() == arena) return latest.recording.get();
  std::vector<std::shared_ptr<const Buffer>> buffers;
  buffers.reserve(latest.buffers.size());
  for (const auto& buffer : latest.buffers) buffers.push_back(buffer.lock());
  return For(buffers, arena);
}

absl::StatusOr<std::vector<double>> Recordings::Time(Device& device,
                                                     const std::shared_ptr<const Buffer>& arena) {
  if (placeholders_.empty()) {
    ASSIGN_OR_RETURN(Recording* const only, Latest(arena));
    return only->Time();
  }
  std::vector<std::shared_ptr<const Buffer>> buffers(placeholders_.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    Range whole{&placeholders_[i], 0, 1};
    ForEachRange(commands_, [&](const Range& range) {
      if (range.buffer == whole.buffer) whole.bytes = std::max(whole.bytes, range.bytes);
    });
    if (!entries_.empty() && !commands_.Overwrites(whole))
      buffers[i] = entries_.front().buffers[i].lock();
    if (buffers[i] != nullptr) continue;
    ASSIGN_OR_RETURN(buffers[i], device.Allocate(whole.bytes, {}));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording, Record(buffers, arena.get()));
  // The first touch of new memory would count as a kernel's time.
  RETURN_IF_ERROR(recording->Run());
  return recording->Time();
}

}  // namespace litegpu
