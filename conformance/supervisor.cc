#include "conformance/supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "common/base/catching.h"
#include "common/base/status.h"

namespace litegpu::conformance {
namespace {

// Our lines share a pipe with what drivers print, so that their order is kept.
constexpr absl::string_view kMark = "\x01litegpu ";
constexpr char kDevice = 'D';
constexpr char kNoDevice = 'N';

void Say(char kind, absl::string_view text) {
  absl::PrintF("\n%s%c%s\n", kMark, kind, absl::CEscape(text));
  std::fflush(stdout);
}

[[noreturn]] void Work(size_t first, size_t count, const Setup& setup) {
  {
    std::string device;
    const absl::StatusOr<CaseRunner> run = setup(device);
    Say(run.ok() ? kDevice : kNoDevice, run.ok() ? device : run.status().message());
    for (size_t index = first; run.ok() && index < count; ++index) {
      const Outcome outcome = (*run)(index);
      Say(static_cast<char>('0' + outcome.verdict), outcome.message);
    }
  }
  // Not exit: the parent's files and handlers are not the child's to finish.
  std::_Exit(0);
}

bool IsComplaint(absl::string_view line) {
  constexpr std::array kSigns = {"Validation Error", "data race",  "Invalid read", "Invalid write",
                                 "divergence",       "Oclgrind -", "runtime error"};
  return std::ranges::any_of(kSigns,
                             [&](const char* sign) { return absl::StrContains(line, sign); });
}

class Worker {
 public:
  struct Message {
    char kind;
    std::string text;
  };

  Worker(size_t first, size_t count, const Setup& setup) {
    std::array<int, 2> ends = {-1, -1};
    std::fflush(nullptr);
    if (pipe(ends.data()) == 0) process_ = fork();
    if (process_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      dup2(ends[1], STDERR_FILENO);
      Work(first, count, setup);
    }
    close(ends[1]);
    pipe_ = ends[0];
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    Stop();
    close(pipe_);
  }

  // The error tells how the worker ended.
  absl::StatusOr<Message> Next(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (true) {
      if (std::optional<Message> message = TakeLines()) return *message;
      const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(
          deadline - std::chrono::steady_clock::now());
      pollfd waiting = {pipe_, POLLIN, 0};
      if (left.count() < 0 || poll(&waiting, 1, static_cast<int>(left.count())) == 0)
        return absl::DeadlineExceededError(
            absl::StrCat("it hung for ", patience.count() / 1000, " s"));
      std::array<char, 4096> chunk{};
      const ssize_t size = read(pipe_, chunk.data(), chunk.size());
      if (size <= 0)
        return absl::AbortedError(absl::StrCat("it crashed (", Stop(), ") ", last_line_));
      pending_.append(chunk.data(), size);
    }
  }

  std::string TakeComplaint() { return std::exchange(complaint_, {}); }

 private:
  std::optional<Message> TakeLines() {
    for (size_t end = pending_.find('\n'); end != std::string::npos; end = pending_.find('\n')) {
      const std::string line = pending_.substr(0, end);
      pending_.erase(0, end + 1);
      if (absl::StartsWith(line, kMark)) {
        Message message = {line[kMark.size()], {}};
        absl::CUnescape(line.substr(kMark.size() + 1), &message.text);
        return message;
      }
      if (complaint_.empty() && IsComplaint(line)) complaint_ = line;
      if (!line.empty() && !absl::StartsWith(last_line_, "SUMMARY")) last_line_ = line;
    }
    return std::nullopt;
  }

  std::string Stop() {
    if (process_ <= 0) return "it could not be started";
    int status = 0;
    kill(process_, SIGKILL);
    waitpid(std::exchange(process_, -1), &status, 0);
    return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                               : absl::StrCat("exit status ", WEXITSTATUS(status));
  }

  pid_t process_ = -1;
  int pipe_ = -1;
  std::string pending_;
  std::string complaint_;
  std::string last_line_;
};

}  // namespace

absl::StatusOr<std::string> Supervise(size_t count, const Setup& setup,
                                      std::chrono::milliseconds patience,
                                      absl::FunctionRef<void(size_t, const Outcome&)> report) {
  std::string device;
  for (size_t index = 0; index < count;) {
    Worker worker(index, count, setup);
    const absl::StatusOr<Worker::Message> opened = worker.Next(patience);
    RETURN_IF_ERROR(WithContext("the device did not open", opened.status()));
    if (opened->kind != kDevice) return absl::NotFoundError(opened->text);
    device = opened->text;
    for (bool alive = true; alive && index < count; ++index) {
      const absl::StatusOr<Worker::Message> message = worker.Next(patience);
      Outcome outcome = {Outcome::kFailed, std::string(message.status().message())};
      if (message.ok())
        outcome = {static_cast<Outcome::Verdict>(message->kind - '0'), message->text};
      if (const std::string complaint = worker.TakeComplaint(); !complaint.empty())
        outcome = {Outcome::kFailed, absl::StrCat(complaint, " ", outcome.message)};
      // A lost device would fail every later case too.
      alive = message.ok() && !absl::StartsWith(outcome.message, "the device gives");
      report(index, outcome);
    }
  }
  return device;
}

}  // namespace litegpu::conformance
