#include "delegate/session/session.h"

#include <utility>

#include "common/base/driver_use.h"
#include "common/engine/reference_engine.h"

namespace litegpu {

namespace {

Home FirstHome(EngineChain& engines) {
  const absl::StatusOr<Engine*> engine = engines.Current();
  return engine.ok() ? engines.HomeOn(**engine) : Home();
}

}  // namespace

Session::Session(Options options, Logger logger, absl::StatusOr<std::unique_ptr<Engine>> engine,
                 EngineSource successors)
    : options_(std::move(options)),
      engines_(std::make_shared<EngineChain>(
          std::move(engine),
          EngineChain::Settings{
              std::move(successors), options_.fall_back, options_.auto_cast, std::move(logger),
              options_.fixed_sizes || options_.tuning.mode == TuningOptions::Mode::kSearch})),
      handles_(FirstHome(*engines_)) {}

Session::~Session() {
  if (DriversAreGone()) std::ignore = std::make_unique<decltype(engines_)>(engines_).release();
}

std::shared_ptr<EngineChain> Session::OnTheReference() const {
  return std::make_shared<EngineChain>(
      std::make_unique<ReferenceEngine>(),
      EngineChain::Settings{
          .auto_cast = options_.auto_cast, .logger = logger(), .fixed_sizes = true});
}

Capabilities Session::capabilities() const {
  const absl::StatusOr<Engine*> engine = engines_->Current();
  return engine.ok() ? CapabilitiesOf((*engine)->device(), options_.auto_cast)
                     : reference_capabilities();
}

Capabilities Session::reference_capabilities() const {
  return CapabilitiesOf(ReferenceEngine().device(), options_.auto_cast);
}

void Session::WarnOfFallback(size_t nodes, const absl::Status& cause) const {
  if (HasCause(cause, Cause::kDeviceFailed)) return;
  logger().Log(LogLevel::kWarning, "a partition of ", nodes,
               " nodes runs on the CPU: ", cause.message());
}

}  // namespace litegpu
