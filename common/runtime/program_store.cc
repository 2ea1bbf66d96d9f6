#include "common/runtime/program_store.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "common/base/catching.h"
#include "common/base/driver_use.h"
#include "common/base/interrupt.h"
#include "common/base/parallel.h"

namespace litegpu {
namespace {

using Clock = std::chrono::steady_clock;

// Programs that no plan uses are kept for the next resize, up to this many.
constexpr size_t kMostPrograms = 512;
// What is left unsaved by then is saved by a later process.
constexpr std::chrono::milliseconds kSavingTimeAtEnd(500);

// Where the driver's words are kept if it refuses the program of `disk_key`.
Digest RefusalKey(const Digest& disk_key) { return DigestOf("refused " + ToHex(disk_key)); }

Digest NoteKey(const DeviceInfo& device, const Digest& key) {
  return DigestOf(absl::StrCat("note ", DriverKey(device), ToHex(key)));
}

}  // namespace

ProgramStore::Compiled ProgramStore::LoadOrCompile(const Dispatch& dispatch) const {
  const ProgramSource source = dispatch.Source(device_.info().api);
  const Digest key = DigestOf(absl::StrCat(DriverKey(device_.info()), source.text));
  if (const std::optional<std::string> binary = cache_.Load(key)) {
    auto loaded = device_.Compile(source, *binary);
    if (loaded.ok())
      return {key, std::make_shared<StoredProgram>(*std::move(loaded), /*cold=*/false)};
    logger_.Log(LogLevel::kInfo, "the cached ", dispatch.kernel,
                " is compiled again: ", loaded.status().message());
  }
  if (const std::optional<std::string> words = cache_.Load(RefusalKey(key)))
    return {key, WithCause(Cause::kProgramRefused, absl::InternalError(*words))};

  std::unique_ptr<Program> program;
  const absl::Status compiled = WithContext(
      absl::StrCat("compiling ", dispatch.kernel), crashes_.Attempt(key, [&]() -> absl::Status {
        ASSIGN_OR_RETURN(program, device_.Compile(source, {}));
        return absl::OkStatus();
      }));
  if (!compiled.ok()) return {key, compiled};
  return {key, std::make_shared<StoredProgram>(std::move(program), /*cold=*/true)};
}

absl::Status ProgramStore::Add(const std::map<Digest, const Dispatch*>& missing,
                               Refusals& refusals) {
  const std::vector<std::pair<Digest, const Dispatch*>> tasks(missing.begin(), missing.end());
  const InterruptWatch interrupt;
  const absl::Cleanup clear_progress = [&] { logger_.Progress(""); };
  std::mutex results_mutex;
  std::mutex compiler_mutex;
  size_t done = 0;
  const absl::Status compiled = ParallelFor(tasks.size(), [&](size_t index) -> absl::Status {
    std::unique_lock turn(compiler_mutex, std::defer_lock);
    if (device_.info().quirks.compiles_one_at_a_time) turn.lock();
    RETURN_IF_ERROR(interrupt.Check());
    const auto& [key, dispatch] = tasks[index];
    const auto [disk_key, stored] = LoadOrCompile(*dispatch);
    const std::lock_guard lock(results_mutex);
    logger_.Progress(absl::StrCat("compiling programs: ", ++done, " of ", tasks.size()));
    // The others go on, so that one more schedule avoids all of the refusals.
    if (HasCause(stored.status(), Cause::kProgramRefused)) {
      refusals[key] = {stored.status(), disk_key};
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(stored.status());
    programs_[key] = *stored;
    has_new_programs_ = true;
    ++((*stored)->cold ? counts_.compiled : counts_.loaded);
    if ((*stored)->cold && cache_.writable()) unsaved_.emplace_back(disk_key, *stored);
    return absl::OkStatus();
  });
  return compiled.ok() ? interrupt.Check() : compiled;
}

absl::StatusOr<std::vector<std::shared_ptr<StoredProgram>>> ProgramStore::Get(
    std::span<const Dispatch> dispatches, Refusals& refusals) {
  const std::lock_guard lock(mutex_);
  std::vector<Digest> keys;
  std::map<Digest, const Dispatch*> missing;
  for (const Dispatch& dispatch : dispatches) {
    const Digest& key = keys.emplace_back(dispatch.ProgramKey());
    if (const auto known = remembered_.find(key); known != remembered_.end()) {
      refusals.insert(*known);
    } else if (!programs_.contains(key)) {
      missing.emplace(key, &dispatch);
    }
  }
  if (!missing.empty()) RETURN_IF_ERROR(Add(missing, refusals));

  std::vector<std::shared_ptr<StoredProgram>> programs;
  for (const Digest& key : keys) {
    const auto found = programs_.find(key);
    if (found == programs_.end()) return refusals.at(key).words;
    programs.push_back(found->second);
  }
  if (programs_.size() > kMostPrograms)
    std::erase_if(programs_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return programs;
}

void ProgramStore::Remember(const Refusals& refusals) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, refusal] : refusals) {
    // A lack of memory may pass.
    if (absl::IsResourceExhausted(refusal.words) || !remembered_.emplace(key, refusal).second)
      continue;
    // The crash log keeps its own.
    if (absl::IsAborted(refusal.words)) {
      logger_.Log(LogLevel::kWarning, "a simpler kernel is used after ", refusal.words.message());
    } else {
      cache_.Store(RefusalKey(refusal.disk_key), refusal.words.message());
    }
  }
}

void ProgramStore::Ban(const absl::Status& failure) {
  if (!HasCause(failure, Cause::kProgramRefused)) return;
  const std::lock_guard lock(mutex_);
  const auto blamed = std::ranges::find_if(
      programs_, [&](const auto& entry) { return Blames(failure, entry.second->program.get()); });
  if (blamed == programs_.end()) return;
  remembered_[blamed->first] = {.words = AsRefusal(absl::InternalError(failure.message()))};
  programs_.erase(blamed);
  ++ban_count_;
}

ProgramStore::~ProgramStore() {
  Catching([&] {
    Save(prepares_ ? Clock::time_point::max() : Clock::now() + kSavingTimeAtEnd);
    return absl::OkStatus();
  }).IgnoreError();
}

void ProgramStore::SaveAfterRun() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_new_programs_, false)) GuardStaticObjects();
  if (prepares_ || !device_.info().quirks.slow_binaries) Save(Clock::time_point::max());
  // Far more than the store's end has time for, and each keeps its program alive.
  if (unsaved_.size() > kMostPrograms / 2) unsaved_.resize(kMostPrograms / 2);
}

void ProgramStore::KeepNote(const Digest& key, absl::string_view text) const {
  if (prepares_) cache_.Store(NoteKey(device_.info(), key), text);
}

std::optional<std::string> ProgramStore::FindNote(const Digest& key) const {
  return cache_.Load(NoteKey(device_.info(), key));
}

ProgramCounts ProgramStore::counts() {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void ProgramStore::Save(Clock::time_point deadline) {
  if (unsaved_.empty()) return;
  for (const auto& [key, stored] : std::exchange(unsaved_, {})) {
    if (const absl::StatusOr<std::string> binary = stored->program->Binary(); binary.ok())
      cache_.Store(key, *binary);
    if (Clock::now() > deadline) break;
  }
  cache_.Trim();
}

}  // namespace litegpu
