#include "conformance/worker.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "common/base/catching.h"
#include "delegate/backends/device_report.h"

namespace litegpu::conformance {
namespace {

// Our lines share a pipe with what drivers print, so that their order is kept.
constexpr absl::string_view kMark = "\x01litegpu ";

void Say(const Json& message) {
  absl::PrintF("\n%s%s\n", kMark, JsonText(message));
  std::fflush(stdout);
}

Worker::Message Heard(absl::string_view text) {
  const Json message = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (message.contains("verdict")) return Outcome{message["verdict"], message["message"]};
  if (message.contains("device"))
    return OpenedDevice{message["device"], std::chrono::seconds(message["timeout"].get<int64_t>())};
  if (message.contains("error")) return absl::NotFoundError(message["error"].get<std::string>());
  return absl::DataLossError(absl::StrCat("the driver printed into its result: ", text));
}

[[noreturn]] void Work(int input, const Setup& setup) {
  OpenedDevice device = {};
  const absl::StatusOr<CaseRunner> run = Catching([&] { return setup(device); });
  if (run.ok()) {
    Say({{"device", device.description}, {"timeout", device.timeout.count()}});
    for (size_t index = 0; TEMP_FAILURE_RETRY(read(input, &index, sizeof index)) > 0;) {
      const Outcome outcome = (*run)(index);
      Say({{"verdict", outcome.verdict}, {"message", outcome.message}});
    }
  } else {
    Say({{"error", std::string(run.status().message())}});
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

}  // namespace

Worker::Worker(const Setup& setup) {
  std::array<int, 2> in = {-1, -1};
  std::array<int, 2> out = {-1, -1};
  std::fflush(nullptr);
  // A socket, as only `send` can write to a dead worker with no SIGPIPE.
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, in.data()) == 0 && pipe(out.data()) == 0)
    process_ = fork();
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(in[1]);
    dup2(out[1], STDOUT_FILENO);
    dup2(out[1], STDERR_FILENO);
    Work(in[0], setup);
  }
  close(in[0]);
  close(out[1]);
  input_ = in[1];
  output_ = out[0];
}

Worker::~Worker() { Reap(); }

void Worker::Send(size_t index) const { send(input_, &index, sizeof index, MSG_NOSIGNAL); }

std::optional<Worker::Message> Worker::Receive() {
  std::array<char, 4096> chunk{};
  const ssize_t size = read(output_, chunk.data(), chunk.size());
  if (size <= 0) {
    return absl::AbortedError(
        absl::StrCat("it crashed (", Reap(), ") ", complaint_.empty() ? last_line_ : complaint_));
  }
  pending_.append(chunk.data(), size);
  std::optional<Message> message = TakeLines();
  if (auto* outcome = message ? std::get_if<Outcome>(&*message) : nullptr;
      outcome != nullptr && !complaint_.empty())
    *outcome = {Outcome::kFailed,
                absl::StrCat(std::exchange(complaint_, {}), " ", outcome->message)};
  return message;
}

void Worker::Kill() {
  if (process_ > 0) kill(process_, SIGKILL);
  close(std::exchange(input_, -1));
  close(std::exchange(output_, -1));
}

std::optional<Worker::Message> Worker::TakeLines() {
  for (size_t end = pending_.find('\n'); end != std::string::npos; end = pending_.find('\n')) {
    const std::string line = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    if (absl::StartsWith(line, kMark)) return Heard(line.substr(kMark.size()));
    if (complaint_.empty() && IsComplaint(line)) complaint_ = line;
    if (!line.empty() && !absl::StartsWith(last_line_, "SUMMARY")) last_line_ = line;
  }
  return std::nullopt;
}

std::string Worker::Reap() {
  Kill();
  if (process_ <= 0) return "it could not be started";
  int status = 0;
  waitpid(std::exchange(process_, -1), &status, 0);
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : absl::StrCat("exit status ", WEXITSTATUS(status));
}

}  // namespace litegpu::conformance
