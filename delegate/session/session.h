#ifndef LITEGPU_DELEGATE_SESSION_SESSION_H_
#define LITEGPU_DELEGATE_SESSION_SESSION_H_

#include <atomic>
#include <memory>

#include "common/base/log.h"
#include "common/engine/engine_chain.h"
#include "common/lowering/lowering.h"
#include "common/options/options.h"
#include "delegate/session/buffer_handles.h"
#include "delegate/session/model_buffers.h"
#include "delegate/session/variable_store.h"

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
  const Logger& logger() const { return engines_->settings().logger; }
  const std::shared_ptr<EngineChain>& engines() const { return engines_; }
  // They are on the first device, since one that the application handed in has no successor.
  BufferHandles& handles() const { return handles_; }
  ModelBuffers& model_buffers() const { return model_buffers_; }
  VariableStore& variables() const { return variables_; }
  // How often the application has asked that the calls in flight end.
  std::atomic<uint32_t>& cancellations() const { return cancellations_; }
  // Those of the best device that works, or else the reference's.
  Capabilities capabilities() const;
  Capabilities reference_capabilities() const;
  // A new chain with the same options, whose only engine is the reference.
  std::shared_ptr<EngineChain> OnTheReference() const;

  // Says why `nodes` nodes run on the CPU, unless their device's failure has said so.
  void WarnOfFallback(size_t nodes, const absl::Status& cause) const;

 private:
  Options options_;
  mutable std::atomic<uint32_t> cancellations_ = 0;
  mutable ModelBuffers model_buffers_;
  mutable VariableStore variables_;
  std::shared_ptr<EngineChain> engines_;
  mutable BufferHandles handles_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_SESSION_H_
