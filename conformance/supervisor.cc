#include "conformance/supervisor.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace litegpu::conformance {
namespace {

// A driver may start slowly, and more so for many processes at once.
constexpr std::chrono::seconds kLeastTimeToOpen(90);
// How late a signal, a hang or the deadline may be noticed.
constexpr std::chrono::milliseconds kLongestWait(100);

}  // namespace

absl::StatusOr<Ending> Supervisor::Run() {
  const auto running = [](const Slot& slot) { return slot.index.has_value(); };
  while (ending_.cut_short.empty() &&
         (next_ < job_.cases || std::ranges::any_of(active_, running))) {
    if (const std::optional<os::HeldSignals::Signal> signal = signals_.Take()) {
      ending_.signal = signal->number;
      ending_.cut_short = absl::StrCat("a signal came (", signal->name, ")");
    } else if (Clock::now() >= job_.deadline) {
      ending_.cut_short = "the deadline came";
    } else if (job_.workers == 0) {
      ending_.device_lost = true;
      ending_.cut_short = absl::StrCat("the device no longer opens: ", open_failure_.message());
    } else {
      StartWorkers();
      Wait();
      ending_.workers =
          std::max(ending_.workers, static_cast<int>(std::ranges::count_if(active_, running)));
    }
    if (!timeout_) RETURN_IF_ERROR(open_failure_);
  }
  while (!active_.empty()) {
    if (const std::optional<size_t> index = active_.front().index)
      ending_.unfinished.push_back(*index);
    Retire(active_.begin());
  }
  if (!timeout_)
    return absl::CancelledError(absl::StrCat(ending_.cut_short, " before the device opened"));
  return ending_;
}

void Supervisor::StartWorkers() {
  // The first opens the device alone, so that the others find what it leaves in caches.
  const size_t wanted = timeout_ ? job_.workers : 1;
  const auto opening = std::ranges::count(active_, std::optional<size_t>(), &Slot::index);
  for (size_t served = next_ + opening; active_.size() < wanted && served < job_.cases; ++served)
    active_.emplace_back(job_.setup);
}

void Supervisor::Wait() {
  std::vector<const os::Child*> processes;
  for (const Slot& slot : active_) processes.push_back(&slot.worker.process());
  const std::vector<bool> ready = os::Child::Await(processes, kLongestWait);

  auto is_ready = ready.begin();
  for (auto next = active_.begin(); next != active_.end(); ++is_ready) {
    const auto slot = next++;
    std::optional<Worker::Message> message;
    if (*is_ready) message = slot->worker.Receive();
    if (!message && Clock::now() >= HungAt(*slot)) {
      const auto seconds = std::chrono::floor<std::chrono::seconds>(HungAt(*slot) - slot->since);
      message = absl::DeadlineExceededError(absl::StrCat("it hung for ", seconds.count(), " s"));
    }
    if (message) Handle(slot, *message);
  }
}

Clock::time_point Supervisor::HungAt(const Slot& slot) const {
  const std::chrono::seconds timeout = timeout_.value_or(kLeastTimeToOpen);
  return slot.since + (slot.index ? timeout : std::max(timeout, kLeastTimeToOpen));
}

void Supervisor::Handle(Slots::iterator slot, const Worker::Message& message) {
  if (const auto* device = std::get_if<OpenedDevice>(&message)) {
    if (!timeout_) ending_.device = device->description;
    timeout_ = device->timeout;
    return SendNext(slot);
  }
  const auto* ended = std::get_if<absl::Status>(&message);
  const Outcome outcome = ended != nullptr
                              ? Outcome{Outcome::kFailed, std::string(ended->message())}
                              : std::get<Outcome>(message);
  if (const std::optional<size_t> index = slot->index) {
    job_.report(*index, outcome, std::chrono::duration<double>(Clock::now() - slot->since).count());
    // A lost device would fail every later case too.
    if (ended == nullptr && !absl::StartsWith(outcome.message, "the device gives"))
      return SendNext(slot);
  } else if (ended != nullptr) {
    // A device may serve only so many processes; the others go on.
    open_failure_ =
        absl::IsNotFound(*ended) ? *ended : WithContext("the device did not open", *ended);
    --job_.workers;
  }
  Retire(slot);
}

void Supervisor::SendNext(Slots::iterator slot) {
  if (next_ == job_.cases) return Retire(slot);
  slot->index = next_;
  slot->since = Clock::now();
  slot->worker.Send(next_++);
}

void Supervisor::Retire(Slots::iterator slot) {
  slot->worker.Kill();
  retired_.splice(retired_.end(), active_, slot);
}

}  // namespace litegpu::conformance
