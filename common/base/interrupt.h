#ifndef LITEGPU_COMMON_BASE_INTERRUPT_H_
#define LITEGPU_COMMON_BASE_INTERRUPT_H_

#include <cstdint>

#include "absl/status/status.h"

namespace litegpu {

// Lets long work notice Ctrl-C in a process that handles SIGINT itself and acts on it
// only when the work returns, as Python does.
//
// While a watch exists, the signal is counted on its way to the process's own handler.
// A process that ignores the signal, or is ended by it, is left as it is.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  // Fails with Cause::kInterrupted if the signal has come since the outermost watch of
  // this one's thread began. Any thread may call it.
  absl::Status Check() const;

 private:
  const InterruptWatch* outer_;
  uint32_t signals_before_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_INTERRUPT_H_
