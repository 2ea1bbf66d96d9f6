#include "common/os/windows_api.h"
// These need windows.h before them.
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/os/os.h"
#include "common/os/process.h"

namespace litegpu::os {

namespace {

constexpr const char* kChildVariable = "LITEGPU_CHILD";

std::atomic<bool> interrupted = false;

BOOL WINAPI NoteInterrupt(DWORD) {
  interrupted = true;
  return TRUE;
}

HANDLE AsHandle(intptr_t number) { return reinterpret_cast<HANDLE>(number); }

std::string InRegistry(const wchar_t* key, const wchar_t* name) {
  std::array<wchar_t, 256> value = {};
  DWORD size = sizeof value;
  RegGetValueW(HKEY_LOCAL_MACHINE, key, name, RRF_RT_REG_SZ, nullptr, value.data(), &size);
  return std::string(absl::StripAsciiWhitespace(Narrow(value.data())));
}

// Its processes end with this one.
HANDLE JobOfChildren() {
  static const HANDLE kJob = [] {
    const HANDLE job = CreateJobObjectW(nullptr, nullptr);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
  }();
  return kJob;
}

[[noreturn]] void WorkAsChild(absl::FunctionRef<void()> work) {
  // A crash must end it, and not wait behind a dialog.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  _set_abort_behavior(0, _WRITE_ABORT_MSG | _CALL_REPORTFAULT);
  for (std::FILE* file : {stdin, stdout, stderr}) _setmode(_fileno(file), _O_BINARY);
  work();
  std::_Exit(0);
}

}  // namespace

std::vector<std::string> Arguments(int count, char**) {
  wchar_t** const words = CommandLineToArgvW(GetCommandLineW(), &count);
  const LocalMemory owner(words);
  std::vector<std::string> arguments;
  for (const wchar_t* word : std::span(words, count)) arguments.push_back(Narrow(word));
  return arguments;
}

// A backslash is special only before a quote.
std::string Quoted(absl::string_view word) {
  std::string quoted = "\"";
  size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') quoted.append(backslashes, '\\').append("\"");
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    quoted += letter;
  }
  return quoted.append(backslashes, '\\').append("\"");
}

bool IsTerminal(std::FILE* file) { return _isatty(_fileno(file)) != 0; }

SystemNames NamesOfSystem() {
  const wchar_t* const system = L"SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion";
  const bool wine = GetProcAddress(GetModuleHandleW(L"ntdll"), "wine_get_version") != nullptr;
  return {.os = wine ? "Wine" : "Windows",
          .kernel = absl::StrCat("Windows NT build ", InRegistry(system, L"CurrentBuildNumber")),
          .architecture = Variable("PROCESSOR_ARCHITECTURE").value_or(""),
          .cpu = InRegistry(L"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                            L"ProcessorNameString")};
}

int UsableCores() { return std::max<int>(std::thread::hardware_concurrency(), 1); }

Child::Child(absl::FunctionRef<void()> work) {
  if (Variable(kChildVariable)) WorkAsChild(work);
  // Gives the child's end, which it inherits.
  const auto make_pipe = [](intptr_t& ours, bool child_reads) {
    std::array<HANDLE, 2> ends = {};
    if (!CreatePipe(&ends[0], &ends[1], nullptr, 0)) return Handle();
    if (child_reads) std::swap(ends[0], ends[1]);
    ours = reinterpret_cast<intptr_t>(ends[0]);
    SetHandleInformation(ends[1], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    return Handle(ends[1]);
  };
  const Handle in = make_pipe(input_, /*child_reads=*/true);
  const Handle out = make_pipe(output_, /*child_reads=*/false);
  STARTUPINFOW start = {.cb = sizeof start,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdInput = in.get(),
                        .hStdOutput = out.get(),
                        .hStdError = out.get()};
  std::wstring program(1 << 15, L'\0');
  GetModuleFileNameW(nullptr, program.data(), program.size());
  std::wstring command = GetCommandLineW();
  PROCESS_INFORMATION child = {};
  SetEnvironmentVariableA(kChildVariable, "1");
  // Ctrl-C does not reach another group.
  const bool started = in && out &&
                       CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE,
                                      CREATE_NEW_PROCESS_GROUP, nullptr, nullptr, &start, &child);
  SetEnvironmentVariableA(kChildVariable, nullptr);
  if (!started) return;
  CloseHandle(child.hThread);
  AssignProcessToJobObject(JobOfChildren(), child.hProcess);
  process_ = reinterpret_cast<intptr_t>(child.hProcess);
}

// A pipe cannot be waited for.
std::vector<bool> Child::Await(std::span<const Child* const> children,
                               std::chrono::milliseconds time) {
  const auto until = std::chrono::steady_clock::now() + time;
  for (;; Sleep(10)) {
    std::vector<bool> ready;
    for (const Child* child : children) {
      DWORD bytes = 0;
      ready.push_back(
          !PeekNamedPipe(AsHandle(child->output_), nullptr, 0, nullptr, &bytes, nullptr) ||
          bytes > 0);
    }
    if (std::ranges::count(ready, true) > 0 || std::chrono::steady_clock::now() >= until)
      return ready;
  }
}

void Child::Send(absl::string_view bytes) const {
  DWORD written = 0;
  WriteFile(AsHandle(input_), bytes.data(), bytes.size(), &written, nullptr);
}

std::string Child::Receive() const {
  std::string chunk(4096, '\0');
  DWORD size = 0;
  ReadFile(AsHandle(output_), chunk.data(), chunk.size(), &size, nullptr);
  chunk.resize(size);
  return chunk;
}

void Child::Kill() {
  if (process_ != kNone) TerminateProcess(AsHandle(process_), 1);
  HandleCloser()(AsHandle(std::exchange(input_, kNone)));
  HandleCloser()(AsHandle(std::exchange(output_, kNone)));
}

std::string Child::Reap() {
  Kill();
  if (process_ == kNone) return "it could not be started";
  const Handle process(AsHandle(std::exchange(process_, kNone)));
  WaitForSingleObject(process.get(), INFINITE);
  DWORD status = 0;
  GetExitCodeProcess(process.get(), &status);
  return absl::StrFormat("exit status %#x", status);
}

HeldSignals::HeldSignals() { SetConsoleCtrlHandler(NoteInterrupt, TRUE); }

HeldSignals::~HeldSignals() { SetConsoleCtrlHandler(NoteInterrupt, FALSE); }

std::optional<HeldSignals::Signal> HeldSignals::Take() const {
  if (!interrupted.exchange(false)) return std::nullopt;
  return Signal{SIGINT, "Interrupt"};
}

}  // namespace litegpu::os
