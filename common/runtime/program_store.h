#ifndef LITEGPU_COMMON_RUNTIME_PROGRAM_STORE_H_
#define LITEGPU_COMMON_RUNTIME_PROGRAM_STORE_H_

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/codegen/dispatch.h"
#include "common/engine/engine.h"
#include "common/runtime/crash_log.h"
#include "common/runtime/program_cache.h"

namespace litegpu {

struct StoredProgram {
  StoredProgram(std::unique_ptr<Program> program, bool cold)
      : program(std::move(program)), cold(cold) {}

  std::unique_ptr<Program> program;
  // It was compiled from source, and has yet to be launched.
  std::atomic<bool> cold;
};

struct Refusal {
  absl::Status words;  // The driver's.
  Digest disk_key;
};
// By Dispatch::ProgramKey.
using Refusals = std::map<Digest, Refusal>;

// A device's compiled programs, shared by all of its plans, and those that its driver
// refuses. Thread-safe.
class ProgramStore {
 public:
  // One that `prepares` saves every program, however long that takes.
  ProgramStore(Device& device, ProgramCache cache, CrashLog crashes, Logger logger,
               bool prepares = false)
      : device_(device),
        cache_(std::move(cache)),
        crashes_(std::move(crashes)),
        logger_(std::move(logger)),
        prepares_(prepares) {}

  ProgramStore(const ProgramStore&) = delete;
  ProgramStore& operator=(const ProgramStore&) = delete;
  ~ProgramStore();

  // One for each dispatch; new ones are compiled in parallel. If the driver refuses some,
  // it adds them all to `refusals` and fails with Cause::kProgramRefused.
  absl::StatusOr<std::vector<std::shared_ptr<StoredProgram>>> Get(
      std::span<const Dispatch> dispatches, Refusals& refusals);

  // Keeps these from the driver from now on, in later processes too. To be called once a plan
  // has done without them: a compiler that refuses everything may only be short of disk space.
  void Remember(const Refusals& refusals);

  // If `failure` blames one of the programs, Get refuses that one from now on. Later processes try
  // it again, since it may have been only one launch's sizes that the driver would not take.
  void Ban(const absl::Status& failure);
  size_t ban_count() const { return ban_count_; }

  // Writes new programs to disk. Some drivers finish compiling only when a
  // program runs. Where binaries are slow to get, it waits for the store's end.
  void SaveAfterRun();

  // See Engine.
  void KeepNote(const Digest& key, absl::string_view text) const;
  std::optional<std::string> FindNote(const Digest& key) const;
  ProgramCounts counts();

 private:
  struct Compiled {
    Digest disk_key;
    absl::StatusOr<std::shared_ptr<StoredProgram>> stored;
  };

  Compiled LoadOrCompile(const Dispatch& dispatch) const;
  absl::Status Add(const std::map<Digest, const Dispatch*>& missing, Refusals& refusals);
  void Save(std::chrono::steady_clock::time_point deadline);

  Device& device_;
  ProgramCache cache_;
  CrashLog crashes_;
  Logger logger_;
  bool prepares_;
  std::mutex mutex_;
  std::map<Digest, std::shared_ptr<StoredProgram>> programs_;
  bool has_new_programs_ = false;
  ProgramCounts counts_;
  Refusals remembered_;
  std::atomic<size_t> ban_count_ = 0;
  std::vector<std::pair<Digest, std::shared_ptr<StoredProgram>>> unsaved_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_PROGRAM_STORE_H_
