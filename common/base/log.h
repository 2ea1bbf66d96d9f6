#ifndef LITEGPU_COMMON_BASE_LOG_H_
#define LITEGPU_COMMON_BASE_LOG_H_

#include <cstdio>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace litegpu {

enum class LogLevel { kError, kWarning, kInfo, kDebug };

// Passes lines up to a level to a sink, or with none to standard error.
class Logger {
 public:
  using Sink = std::function<void(LogLevel level, const std::string& line)>;

  explicit Logger(LogLevel limit = LogLevel::kWarning, Sink sink = nullptr,
                  bool shows_progress = false)
      : limit_(limit), sink_(std::move(sink)), shows_progress_(shows_progress) {}

  // Rewrites the terminal's current line on standard error. Empty text clears it.
  void Progress(const std::string& text) const {
    if (shows_progress_) std::fprintf(stderr, "\r\x1b[K%s", text.c_str());
  }

  template <typename... Parts>
  void Log(LogLevel level, const Parts&... parts) const {
    if (level > limit_) return;
    const std::string line = absl::StrCat(parts...);
    Progress("");
    if (sink_) {
      sink_(level, line);
    } else {
      std::fprintf(stderr, "litegpu: %s\n", line.c_str());
    }
  }

 private:
  LogLevel limit_;
  Sink sink_;
  bool shows_progress_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_LOG_H_
