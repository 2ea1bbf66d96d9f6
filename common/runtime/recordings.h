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

  // `commands` name `stand_ins` in place of the buffers.
  Recordings(Commands commands, std::span<const Buffer> stand_ins, Recorder record);

  // Valid until the next call. With no stand-ins there is only one, and it lasts.
  absl::StatusOr<Recording*> For(std::span<const std::shared_ptr<const Buffer>> buffers);
  // Gives each launch's seconds. Launches write to spare buffers, so resident values are unharmed.
  absl::StatusOr<std::vector<double>> Time(Device& device);

 private:
  struct Entry {
    std::vector<std::weak_ptr<const Buffer>> buffers;
    std::unique_ptr<Recording> recording;
  };

  Commands CommandsFor(std::span<const std::shared_ptr<const Buffer>> buffers) const;

  Commands commands_;
  std::span<const Buffer> stand_ins_;
  Recorder record_;
  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_RECORDINGS_H_
