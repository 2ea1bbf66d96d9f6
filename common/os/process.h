#ifndef LITEGPU_COMMON_OS_PROCESS_H_
#define LITEGPU_COMMON_OS_PROCESS_H_

// What only a program may do, and never the library: posix_process.cc and windows_process.cc.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace litegpu::os {

// Those of `main`, in UTF-8.
std::vector<std::string> Arguments(int count, char** words);

// As one word for the system's shell.
std::string Quoted(absl::string_view word);

bool IsTerminal(std::FILE* file);

// What is not known is empty.
struct SystemNames {
  std::string os;
  std::string kernel;
  std::string architecture;
  std::string cpu;
};
SystemNames NamesOfSystem();

// Those that this process may run on.
int UsableCores();

// A process that calls `work` and ends, as it does with its parent. Its standard input comes from
// Send, and its output and errors go to Receive.
//
// Windows has no fork. There the program starts again with the same arguments, and the first Child
// that it makes is the one to call `work`. So up to then it must do the same, and leave no trace.
class Child {
 public:
  explicit Child(absl::FunctionRef<void()> work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Reap(); }

  // Waits until some have output or have ended, but at most `time`. Says which.
  static std::vector<bool> Await(std::span<const Child* const> children,
                                 std::chrono::milliseconds time);

  void Send(absl::string_view bytes) const;
  // Empty once it has ended.
  std::string Receive() const;
  // Does not wait, as a process inside a hung driver may be slow to die.
  void Kill();
  // Kills it, waits, and tells how it ended.
  std::string Reap();

 private:
  static constexpr intptr_t kNone = -1;

  intptr_t process_ = kNone;
  intptr_t input_ = kNone;
  intptr_t output_ = kNone;
};

// While it lives, Ctrl-C, SIGTERM and their kin end neither this process nor its children.
class HeldSignals {
 public:
  struct Signal {
    int number;
    std::string name;
  };

  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // One that has come, if any.
  std::optional<Signal> Take() const;

 private:
  std::vector<int> held_;
};

}  // namespace litegpu::os

#endif  // LITEGPU_COMMON_OS_PROCESS_H_
