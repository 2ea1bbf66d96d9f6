#ifndef LITEGPU_COMMON_CODEGEN_DISPATCH_H_
#define LITEGPU_COMMON_CODEGEN_DISPATCH_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/codegen/guard.h"
#include "common/codegen/packed_constants.h"
#include "common/codegen/source_piece.h"
#include "common/device/device.h"
#include "common/graph/graph.h"

namespace litegpu {

class SourceText;

// A number that a program is passed at each launch, or has compiled in.
struct NamedSize {
  // The line that compiles it in.
  std::string Definition() const;

  std::string name;
  int32_t value = 0;
  bool passed = true;
  // What a program does that serves several values of it: it is passed each, or it has the least
  // or the most compiled in, as suits the flag of a shortcut and the length of an array.
  enum class Shared { kPassed, kLeast, kMost } shared = Shared::kPassed;
};

// Where the choice of a kernel is from.
enum class ChosenBy {
  kDefault,
  kTuning,     // A result for this problem on this device and driver.
  kBorrowing,  // A result for a similar problem or device.
};

// One run of a kernel, before memory is laid out.
struct Dispatch {
  // These stand for one of `constants` and for the record of `guard` among the bindings.
  static constexpr ValueId kConstants = -1;
  static constexpr ValueId kGuard = -2;

  struct Binding {
    bool is_tensor() const { return value != kConstants && value != kGuard; }

    ValueId value;
    bool written;
    // For kConstants, its place among `constants`. For kGuard, the place of its part, if any.
    size_t index = 0;
  };

  // One of the dispatches that were fused horizontally. Its constants and the values of its sizes
  // are the whole one's now.
  struct Part {
    std::shared_ptr<const Dispatch> dispatch;
    int64_t first_group = 0;
    size_t first_size = 0;
    // For each of its bindings, the whole one's.
    std::vector<size_t> slots;
  };

  // Gives the binding's slot, which is new unless the same is bound in the same way.
  size_t Bind(const Binding& binding, BindingKind kind);
  // The bindings, as the dialect's BUFFERS lists them.
  std::string BuffersText() const;
  // The sizes that are passed, as the dialect's SIZES lists them.
  std::string PassedSizesText() const;
  // With those of its sizes.
  std::string AllDefinitions() const;
  // Appends what follows the dialect.
  void AppendKernel(SourceText& text) const;

  // One of `parts` by itself, with its sizes as this program has them.
  Dispatch PartAlone(size_t index) const;

  // The whole program, for the API that the text was generated for.
  ProgramSource Source(Api api) const;
  // Equal for dispatches that can share a program.
  Digest ProgramKey() const;
  // Equal for those that could, if all their sizes were passed.
  Digest FamilyKey() const;
  std::vector<int32_t> PassedSizes() const;
  // Whether it may give up its own tiling and sizes to save a program. That costs a tenth of a hot
  // loop's instructions on every call, which only a short dispatch hides behind its launch.
  bool MayPassSizes() const {
    constexpr double kMostFlops = 1e8;
    return chosen_by == ChosenBy::kDefault && flops < kMostFlops;
  }

  // The kernel's file in shaders/, less its ending, and the same less its folder.
  std::string path;
  std::string kernel;
  // What comes before the dialect, and what comes between it and the kernel's file.
  std::string definitions;
  std::vector<SourcePiece> pieces;

  std::vector<Binding> bindings;
  std::vector<BindingKind> binding_kinds;
  std::vector<PackedConstants> constants;
  Guard guard;
  std::vector<NamedSize> sizes;
  ProgramNeeds needs;
  Grid groups = {};
  Grid group_size = {};
  int64_t shared_bytes = 0;
  std::vector<Part> parts;
  // It may run at once with the one before it, so neither takes memory that the other frees.
  bool concurrent = false;

  // For reports and for cutting long work into submissions.
  std::string choice;
  ChosenBy chosen_by = ChosenBy::kDefault;
  std::vector<int> origins;
  // Under precision=fp16, why its result or its weights stay float32.
  std::vector<std::string> why_float32;
  double flops = 0;
  double bytes = 0;
  // At most how often one thread goes round its loops.
  int64_t rounds = 0;
  // In instructions of a core, if its variant has a model; else 0.
  double modelled_time = 0;
  // For counting instructions: the op's multiply-adds for each thread and each round of its hot
  // loop, so idle threads count against it. With one rolled loop inside that one, its rounds.
  double loop_multiply_adds = 0;
  int inner_trips = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_DISPATCH_H_
