#include "common/runtime/driver_check.h"

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/runtime/crash_log.h"
#include "common/runtime/known_answers.h"
#include "common/runtime/program_cache.h"

namespace litegpu {

namespace {

constexpr absl::string_view kRight = "right";

// Whether a failure tells of the driver, and not of a lack of memory or of disk space, which
// passes. A compiler that refuses even the plain kernel is taken to have such a lack.
bool IsDriversFault(const absl::Status& failure, bool plain) {
  if (absl::IsDataLoss(failure) || absl::IsAborted(failure)) return true;
  return !plain && !absl::IsResourceExhausted(failure) &&
         (HasCause(failure, Cause::kProgramRefused) || HasCause(failure, Cause::kDeviceFailed));
}

class DriverChecker {
 public:
  struct Verdict {
    std::string words;  // kRight, or what was wrong.
    bool is_new;
  };

  DriverChecker(Device& device, const std::filesystem::path& folder, const KnownAnswer& plain)
      : device_(device), stored_(folder), crashes_(folder), plain_source_(SourceOf(plain)) {}

  // An error if there is no verdict to be had now.
  absl::StatusOr<Verdict> Judge(const KnownAnswer& question) {
    // Also makes threads that open devices at once take turns.
    static std::mutex& mutex = *new std::mutex();
    static auto& known = *new std::map<Digest, std::string>();
    const std::lock_guard lock(mutex);
    const ProgramSource source = SourceOf(question);
    const Digest key = DigestOf(absl::StrCat(
        DriverKey(device_.info()), question.feature ? Name(*question.feature) : "", source.text));
    if (const auto found = known.find(key); found != known.end())
      return Verdict{found->second, false};
    if (const std::optional<std::string> words = stored_.Load(key))
      return Verdict{known[key] = *words, false};

    if (question.feature) RETURN_IF_ERROR(CompilePlain());
    absl::Status answer = crashes_.Attempt(key, [&]() -> absl::Status {
      RETURN_IF_ERROR(CompilePlain());
      if (source.text == plain_source_.text) return Ask(device_, question, *plain_, *plain_);
      ASSIGN_OR_RETURN(const std::unique_ptr<Program> program, device_.Compile(source, {}));
      return Ask(device_, question, *plain_, *program);
    });
    if (!answer.ok() && !IsDriversFault(answer, !question.feature)) return answer;
    const std::string& words = known[key] = std::string(answer.ok() ? kRight : answer.message());
    stored_.Store(key, words);
    if (HasCause(answer, Cause::kDeviceFailed)) return answer;
    return Verdict{words, true};
  }

 private:
  ProgramSource SourceOf(const KnownAnswer& question) const {
    return question.dispatch.Source(device_.info().api);
  }

  absl::Status CompilePlain() {
    if (plain_ != nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(plain_, device_.Compile(plain_source_, {}));
    return absl::OkStatus();
  }

  Device& device_;
  ProgramCache stored_;
  CrashLog crashes_;
  ProgramSource plain_source_;
  std::unique_ptr<Program> plain_;
};

}  // namespace

absl::StatusOr<Features> CheckDriver(Device& device, Features features,
                                     const std::filesystem::path& folder, const Logger& logger) {
  const std::string name = Describe(device.info());
  const std::vector<KnownAnswer> questions = KnownAnswersFor(features);
  DriverChecker checker(device, folder, questions.front());
  absl::Status plain;
  std::map<absl::string_view, std::string> faults;
  bool warns = false;
  for (const KnownAnswer& question : questions) {
    if (question.feature && faults.contains(Name(*question.feature))) continue;
    const absl::StatusOr<DriverChecker::Verdict> verdict =
        plain.ok() ? checker.Judge(question) : plain;
    if (HasCause(verdict.status(), Cause::kDeviceFailed))
      return WithContext(name + " failed its check", verdict.status());
    if (verdict.ok() && verdict->words == kRight) continue;
    if (!question.feature) {
      if (verdict.ok())
        return DeviceFailure(absl::StrCat(name, " gets a plain kernel wrong: ", verdict->words));
      plain = verdict.status();
      continue;
    }
    Disable(*question.feature, features);
    faults[Name(*question.feature)] =
        verdict.ok() ? verdict->words : absl::StrCat("not checked: ", verdict.status().message());
    warns |= verdict.ok() && verdict->is_new;
  }
  if (!faults.empty()) {
    const auto format = [](std::string* text, const auto& fault) {
      absl::StrAppend(text, fault.first, " (", fault.second, ")");
    };
    logger.Log(warns ? LogLevel::kWarning : LogLevel::kInfo, name,
               " failed a check, and runs without ", absl::StrJoin(faults, ", ", format));
  }
  return features;
}

}  // namespace litegpu
