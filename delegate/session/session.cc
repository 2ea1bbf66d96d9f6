#include "delegate/session/session.h"

#include <utility>

#include "core/devices.h"

namespace litegpu {

Session::Session(Options options, Logger logger, absl::StatusOr<std::unique_ptr<Engine>> engine)
    : options_(std::move(options)),
      logger_(std::move(logger)),
      no_device_(engine.status()),
      engine_(engine.ok() ? *std::move(engine) : nullptr),
      handles_(std::make_unique<BufferHandles>(engine_ != nullptr ? engine_->driver() : nullptr)) {}

Session::~Session() {
  if (!ForkedAfterUse()) return;
  std::ignore = handles_.release();
  std::ignore = engine_.release();
}

absl::Status Session::Usable() const {
  RETURN_IF_ERROR(no_device_);
  return ForkedAfterUse() ? absl::FailedPreconditionError(
                                "this process was forked after its parent used the device")
                          : absl::OkStatus();
}

Capabilities Session::capabilities() const {
  return {engine_->device().limits.int64, options_.auto_cast,
          engine_->device().limits.binding_bytes - engine_->device().BoundBytes(1)};
}

}  // namespace litegpu
