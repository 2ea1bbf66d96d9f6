#ifndef LITEGPU_DELEGATE_SESSION_SESSION_H_
#define LITEGPU_DELEGATE_SESSION_SESSION_H_

#include <memory>

#include "common/base/log.h"
#include "core/engine_chain.h"
#include "core/options.h"
#include "delegate/lowering/lowering.h"
#include "delegate/session/buffer_handles.h"

namespace litegpu {

// What a delegate and its partitions share, and the last of them releases: the
// host may destroy the delegate before it frees its kernels.
class Session {
 public:
  // `engine` is an error if there is no device. `successors` take over if its device fails.
  Session(Options options, Logger logger, absl::StatusOr<std::unique_ptr<Engine>> engine,
          EngineSource successors = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Options& options() const { return options_; }
  const Logger& logger() const { return logger_; }
  EngineChain& engines() const { return *engines_; }
  // They are on the first device, since one that the application handed in has no successor.
  BufferHandles& handles() const { return *handles_; }
  Capabilities CapabilitiesOf(const Engine& engine) const;

  // Says why `nodes` nodes run on the CPU, unless their device's failure has said so.
  void WarnOfFallback(size_t nodes, const absl::Status& cause) const;

 private:
  Options options_;
  Logger logger_;
  std::unique_ptr<BufferHandles> handles_;
  std::unique_ptr<EngineChain> engines_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_SESSION_H_
