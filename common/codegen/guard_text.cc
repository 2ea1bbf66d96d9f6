// The part of KernelWriter that adds a guard to a kernel. shaders/parts/guard.kernel is its code.

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/codegen/guard.h"
#include "common/codegen/kernel_writer.h"

namespace litegpu {

void KernelWriter::WatchHalfSums(const Operand& source) {
  dispatch_.guard.sums = Guard::Sums::kHalf;
  dispatch_.guard.source = source.value;
}

void KernelWriter::WatchWinogradSums() { dispatch_.guard.sums = Guard::Sums::kWinograd; }

void KernelWriter::WatchRange() {
  dispatch_.guard.sums = Guard::Sums::kInRange;
  guard_width_ = width_;
}

void KernelWriter::WatchPatches(int64_t samples) {
  dispatch_.guard.sampled_patches = samples;
  guard_width_ = width_;
}

std::string KernelWriter::Watch(const Op& op, int64_t cols, int width, bool ragged) {
  const bool narrowed = graph_.values[op.destination.value].narrowed;
  const bool in_range = graph_.values[op.destination.value].in_range;
  const bool sums =
      dispatch_.guard.sums == Guard::Sums::kHalf || dispatch_.guard.sums == Guard::Sums::kWinograd;
  if (!narrowed && !sums && !in_range) return "";
  if (in_range) WatchRange();
  dispatch_.guard.narrowed |= narrowed;
  guard_width_ = width;
  const std::string lanes = ragged ? absl::StrCat(definitions_.Size("watched_cols", cols), " - col")
                                   : absl::StrCat(width);
  std::string statements;
  if (sums) absl::StrAppend(&statements, "  WATCH_SUMS(first_lanes(result0, ", lanes, "));\n");
  if (narrowed) absl::StrAppend(&statements, "  WATCH_STORE(first_lanes(value, ", lanes, "));\n");
  if (in_range) absl::StrAppend(&statements, "  WATCH_RANGE(first_lanes(value, ", lanes, "));\n");
  return statements;
}

void KernelWriter::DefineGuard() {
  const Guard& guard = dispatch_.guard;
  Flag("WATCHES_PEAKS", guard.watches_peaks());
  if (guard.words() == 0) return;
  Define("GUARD", Bind({.value = Dispatch::kGuard, .written = true}, BindingKind::kBuffer));
  Define("GUARD_WIDTH", guard_width_);
  Define("GuardVector", TypeName(Arithmetic::kFloat, guard_width_));
  Define("GuardBits", TypeName(Arithmetic::kInt, guard_width_));
  Define("STORE_FLAGS", Guard::kStoreFlags);
  Define("SUM_FLAGS", Guard::kSumFlags);
  Define("EXPONENTS", Guard::kExponents);
  Flag("WATCHES_STORES", guard.narrowed);
  Flag("WATCHES_SUMS", guard.sums != Guard::Sums::kUnwatched);
  Flag("ATOMIC_FLAGS", target_.device.quirks.reports_races);
  dispatch_.pieces.push_back(SourcePiece::File(
      target_.device.api == Api::kVulkan ? "dialect/guard.glsl" : "dialect/guard.cl"));
  dispatch_.pieces.push_back(SourcePiece::File("parts/guard.kernel"));
}

}  // namespace litegpu
