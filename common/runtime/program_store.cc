#include "common/runtime/program_store.h"

#include <optional>
#include <string>

#include "common/base/catching.h"

namespace litegpu {
namespace {

// Programs that no plan uses are kept for the next resize, up to this many.
constexpr size_t kMostPrograms = 512;

}  // namespace

absl::StatusOr<std::shared_ptr<const Program>> ProgramStore::Get(const Dispatch& dispatch) {
  const Digest key = dispatch.ProgramKey();
  const std::lock_guard lock(mutex_);
  if (const auto found = programs_.find(key); found != programs_.end()) return found->second;

  const ProgramSource source = dispatch.Source(device_.info().api);
  const Digest disk_key = DigestOf(absl::StrCat(Describe(device_.info()), source.text));
  const std::optional<std::string> binary = cache_.Load(disk_key);
  absl::StatusOr<std::unique_ptr<Program>> compiled = absl::NotFoundError("not cached");
  if (binary) compiled = device_.Compile(source, *binary);
  const bool cached = compiled.ok();
  if (!cached) compiled = device_.Compile(source, {});
  RETURN_IF_ERROR(WithContext(absl::StrCat("compiling ", dispatch.kernel), compiled.status()));

  std::shared_ptr<const Program> program = *std::move(compiled);
  if (!cached && cache_.enabled()) unsaved_.emplace_back(disk_key, program);
  if (programs_.size() >= kMostPrograms)
    std::erase_if(programs_, [](const auto& entry) { return entry.second.use_count() == 1; });
  programs_[key] = program;
  return program;
}

ProgramStore::~ProgramStore() {
  Catching([&] {
    Save();
    return absl::OkStatus();
  }).IgnoreError();
}

void ProgramStore::SaveAfterRun() {
  const std::lock_guard lock(mutex_);
  if (!device_.info().quirks.slow_binaries || unsaved_.size() >= kMostPrograms) Save();
}

void ProgramStore::Save() {
  if (unsaved_.empty()) return;
  for (const auto& [key, program] : std::exchange(unsaved_, {})) {
    if (const absl::StatusOr<std::string> binary = program->Binary(); binary.ok())
      cache_.Store(key, *binary);
  }
  cache_.Trim();
}

}  // namespace litegpu
