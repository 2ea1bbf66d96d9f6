#include "delegate/session/session.h"

#include <utility>

#include "common/engine/reference_engine.h"
#include "core/devices.h"

namespace litegpu {

Session::Session(Options options, Logger logger, absl::StatusOr<std::unique_ptr<Engine>> engine,
                 EngineSource successors)
    : options_(std::move(options)),
      logger_(std::move(logger)),
      // The session owns the handles, so they must not own it.
      handles_(std::make_unique<BufferHandles>(
          Home{engine.ok() ? (*engine)->driver() : nullptr, {std::shared_ptr<void>(), &traffic_}})),
      engines_(std::make_unique<EngineChain>(
          std::move(engine), EngineChain::Settings{.successors = std::move(successors),
                                                   .falls_back = options_.fall_back,
                                                   .logger = logger_})) {}

Session::~Session() {
  if (ForkedAfterUse()) {
    std::ignore = handles_.release();
    std::ignore = engines_.release();
  }
  handles_.reset();  // Before their device.
}

Capabilities Session::CapabilitiesOf(const Engine& engine) const {
  const DeviceInfo& device = engine.device();
  return {device.limits.int64, options_.auto_cast,
          device.limits.binding_bytes - device.BoundBytes(1)};
}

std::shared_ptr<Session> Session::OnTheReference() const {
  return std::make_shared<Session>(options_, logger_, std::make_unique<ReferenceEngine>());
}

void Session::WarnOfFallback(size_t nodes, const absl::Status& cause) const {
  if (HasCause(cause, Cause::kDeviceFailed)) return;
  logger_.Log(LogLevel::kWarning, "a partition of ", nodes,
              " nodes runs on the CPU: ", cause.message());
}

}  // namespace litegpu
