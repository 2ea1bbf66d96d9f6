#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/os/process.h"

namespace litegpu::os {

namespace {

// From the first line of the form KEY="VALUE" or KEY : VALUE.
std::string ValueInFile(const char* path, absl::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!absl::StartsWith(line, key)) continue;
    std::erase(line, '"');
    return std::string(absl::StripAsciiWhitespace(line.substr(line.find_first_of("=:") + 1)));
  }
  return "";
}

sigset_t SetOf(std::span<const int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

std::vector<std::string> Arguments(int count, char** words) { return {words, words + count}; }

std::string Quoted(absl::string_view word) {
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

bool IsTerminal(std::FILE* file) { return isatty(fileno(file)) != 0; }

SystemNames NamesOfSystem() {
  utsname names = {};
  uname(&names);
  return {.os = ValueInFile("/etc/os-release", "PRETTY_NAME"),
          .kernel = absl::StrCat(names.sysname, " ", names.release),
          .architecture = names.machine,
          .cpu = ValueInFile("/proc/cpuinfo", "model name")};
}

int UsableCores() {
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max<int>(std::thread::hardware_concurrency(), 1);
}

Child::Child(absl::FunctionRef<void()> work) {
  std::array<int, 2> in = {kNone, kNone};
  std::array<int, 2> out = {kNone, kNone};
  std::fflush(nullptr);
  // A socket, as only `send` can write to a dead child with no SIGPIPE.
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, in.data()) == 0 && pipe(out.data()) == 0)
    process_ = fork();
  if (process_ == 0) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    close(in[1]);
    dup2(in[0], STDIN_FILENO);
    dup2(out[1], STDOUT_FILENO);
    dup2(out[1], STDERR_FILENO);
    std::clearerr(stdin);
    work();
    // Not exit: the parent's files and handlers are not the child's to finish.
    std::_Exit(0);
  }
  close(in[0]);
  close(out[1]);
  input_ = in[1];
  output_ = out[0];
}

std::vector<bool> Child::Await(std::span<const Child* const> children,
                               std::chrono::milliseconds time) {
  std::vector<pollfd> sources;
  for (const Child* child : children) sources.push_back({static_cast<int>(child->output_), POLLIN});
  poll(sources.data(), sources.size(), static_cast<int>(time.count()));
  std::vector<bool> ready;
  ready.reserve(sources.size());
  for (const pollfd& source : sources) ready.push_back(source.revents != 0);
  return ready;
}

void Child::Send(absl::string_view bytes) const {
  send(input_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string Child::Receive() const {
  std::string chunk(4096, '\0');
  chunk.resize(std::max<ssize_t>(read(output_, chunk.data(), chunk.size()), 0));
  return chunk;
}

void Child::Kill() {
  if (process_ > 0) kill(process_, SIGKILL);
  close(std::exchange(input_, kNone));
  close(std::exchange(output_, kNone));
}

std::string Child::Reap() {
  Kill();
  if (process_ <= 0) return "it could not be started";
  int status = 0;
  waitpid(std::exchange(process_, kNone), &status, 0);
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : absl::StrCat("exit status ", WEXITSTATUS(status));
}

// Children inherit the mask, so a signal to the whole group does not look like their crash.
HeldSignals::HeldSignals() {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    // As under nohup.
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      held_.push_back(signal);
  }
  const sigset_t set = SetOf(held_);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

HeldSignals::~HeldSignals() {
  while (Take()) continue;
  const sigset_t set = SetOf(held_);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

std::optional<HeldSignals::Signal> HeldSignals::Take() const {
  sigset_t pending;
  sigpending(&pending);
  for (int signal : held_) {
    const sigset_t one = SetOf({&signal, 1});
    if (sigismember(&pending, signal) == 1 && sigwait(&one, &signal) == 0)
      return Signal{signal, strsignal(signal)};
  }
  return std::nullopt;
}

}  // namespace litegpu::os
