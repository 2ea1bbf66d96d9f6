#ifndef LITEGPU_DELEGATE_SESSION_SESSION_H_
#define LITEGPU_DELEGATE_SESSION_SESSION_H_

#include <functional>
#include <memory>

#include "common/base/log.h"
#include "common/engine/engine.h"
#include "core/options.h"
#include "delegate/lowering/lowering.h"
#include "delegate/session/buffer_handles.h"

namespace litegpu {

// What a delegate and its partitions share, and the last of them releases: the
// host may destroy the delegate before it frees its kernels.
class Session {
 public:
  // `engine` is an error if there is no device.
  Session(Options options, Logger logger, absl::StatusOr<std::unique_ptr<Engine>> engine);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Options& options() const { return options_; }
  const Logger& logger() const { return logger_; }
  // Null if there is no device.
  Engine* engine() const { return engine_.get(); }
  BufferHandles& handles() const { return *handles_; }
  // Fails if there is no device, or this process may not use it.
  absl::Status Usable() const;
  Capabilities capabilities() const;

 private:
  Options options_;
  Logger logger_;
  absl::Status no_device_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<BufferHandles> handles_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_SESSION_H_
