#ifndef LITEGPU_COMMON_RUNTIME_RECORDINGS_H_
#define LITEGPU_COMMON_RUNTIME_RECORDINGS_H_

#include <functional>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "common/device/device.h"

namespace litegpu {

// A plan's commands, recorded for each recent set of buffers that its resident values have had.
// It keeps none of those buffers alive.
class Recordings {
 public:
  using Recorder = std::function<absl::StatusOr<std::unique_ptr<Recording>>(const Commands&)>;

  using BufferList = std::span<const std::shared_ptr<const Buffer>>;

  // `commands` name `placeholders` in place of the buffers, and `arena_placeholder` in place of the
  // arena.
  Recordings(Commands commands, std::span<const Buffer> placeholders,
             const Buffer* arena_placeholder, Recorder record);

  // These two give a recording that is valid until the next call.
  absl::StatusOr<Recording*> For(BufferList buffers, const std::shared_ptr<const Buffer>& arena);
  // For the buffers of the last call of For, which must still be there.
  absl::StatusOr<Recording*> Latest(const std::shared_ptr<const Buffer>& arena);
  // Gives each launch's seconds. Launches write to spare buffers, so resident values are unharmed.
  absl::StatusOr<std::vector<double>> Time(Device& device,
                                           const std::shared_ptr<const Buffer>& arena);

 private:
  struct Entry {
    std::vector<std::weak_ptr<const Buffer>> buffers;
    std::unique_ptr<Recording> recording;
  };

  // With the inputs of the latest recording, which timing reuses.
  absl::StatusOr<std::unique_ptr<Recording>> Record(BufferList buffers, const Buffer* arena) const;

  Commands commands_;
  std::span<const Buffer> placeholders_;
  const Buffer* arena_placeholder_;
  std::weak_ptr<const Buffer> arena_;  // Of all entries.
  Recorder record_;
  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_RECORDINGS_H_
