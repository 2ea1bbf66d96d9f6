#include "conformance/supervisor.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace litegpu::conformance {
namespace {

// A driver may start slowly, and more so for many processes at once.
constexpr std::chrono::seconds kLeastTimeToOpen(90);

}  // namespace

Supervisor::Supervisor(Job job) : job_(std::move(job)) {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    // As under nohup.
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&stops, signal);
  }
  // Workers inherit the mask, so a signal to the whole group does not look like their crash.
  pthread_sigmask(SIG_BLOCK, &stops, &old_mask_);
  signals_ = signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC);
}

Supervisor::~Supervisor() {
  while (TakeSignal() != 0) continue;
  close(signals_);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

absl::StatusOr<Ending> Supervisor::Run() {
  const auto running = [](const Slot& slot) { return slot.index.has_value(); };
  while (ending_.cut_short.empty() &&
         (next_ < job_.cases || std::ranges::any_of(active_, running))) {
    ending_.signal = TakeSignal();
    if (ending_.signal != 0) {
      ending_.cut_short = absl::StrCat("a signal came (", strsignal(ending_.signal), ")");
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
  std::vector<pollfd> sources;
  Clock::time_point until = std::min(job_.deadline, Clock::now() + kLeastTimeToOpen);
  for (const Slot& slot : active_) {
    sources.push_back({slot.worker.output(), POLLIN, 0});
    until = std::min(until, HungAt(slot));
  }
  sources.push_back({signals_, POLLIN, 0});
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
  poll(sources.data(), sources.size(), std::max(static_cast<int>(left.count()), 0));

  auto source = sources.begin();
  for (auto next = active_.begin(); next != active_.end(); ++source) {
    const auto slot = next++;
    std::optional<Worker::Message> message;
    if (source->revents != 0) message = slot->worker.Receive();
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

int Supervisor::TakeSignal() const {
  signalfd_siginfo info = {};
  return read(signals_, &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

}  // namespace litegpu::conformance
