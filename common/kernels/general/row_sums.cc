// The two variants for a RowReduce: for rows that lie in runs, and for rows that lie side by side.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/row_reductions.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// The term of a variance: the square of `value` less `centre`, which is the same along a row.
struct Deviation {
  static std::optional<Deviation> Of(const Expression& term) {
    // A square that overflows makes its sum infinite either way.
    const auto unclamped = [&](int index) {
      while (term.terms()[index].opcode == Opcode::kFinite)
        index = term.terms()[index].arguments[0];
      return term.terms()[index];
    };
    const Term square = unclamped(static_cast<int>(term.terms().size()) - 1);
    if (term.type() != Arithmetic::kFloat || square.opcode != Opcode::kMul ||
        square.arguments[0] != square.arguments[1])
      return std::nullopt;
    const Term difference = unclamped(square.arguments[0]);
    if (difference.opcode != Opcode::kSub) return std::nullopt;
    const Expression left = term.Part(difference.arguments[0]);
    const Expression right = term.Part(difference.arguments[1]);
    if (right.operands().empty()) return Deviation{left, right};
    return left.operands().empty() ? std::optional(Deviation{right, left}) : std::nullopt;
  }

  Expression value;
  Expression centre;
};

// The dispatches of a row that is cut into parts. A reduction is in the first stage after those
// that its term uses.
struct Stages {
  explicit Stages(const Op& op) {
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      const std::optional<Deviation> deviation = op.As<RowReduce>()->combines[i] == Combine::kSum
                                                     ? Deviation::Of(op.inputs[i])
                                                     : std::nullopt;
      if (deviation) centres.emplace(i, deviation->centre);
      terms.push_back(deviation ? deviation->value : op.inputs[i]);
      int stage = 0;
      for (const Term& term : terms.back().terms()) {
        if (term.opcode == Opcode::kResult) stage = std::max(stage, of[term.arguments[0]] + 1);
      }
      // Its join needs the results that its centre uses.
      of.push_back(deviation && i > 0 ? std::max(stage, std::ranges::max(of)) : stage);
    }
  }

  int last() const { return std::ranges::max(of) + 1; }

  std::vector<Expression> terms;
  ByReduction centres;
  std::vector<int> of;
};

// How a variant lays its threads over the rows.
struct RowLayout {
  int64_t part_length(int splits) const {
    return RoundUp(CeilDiv(length, splits), int64_t{slices} * (columns ? 1 : width));
  }
  int64_t Steps(int64_t elements) const {
    return CeilDiv(elements, int64_t{slices} * (columns ? 1 : width));
  }
  Reading reading() const { return {.cols = columns ? lines : length, .width = width}; }

  // With `columns`, each of `matrices` has `lines` rows side by side. Else there are `lines` rows.
  bool columns = false;
  int64_t matrices = 1;
  int64_t lines = 0;
  int64_t length = 0;
  int width = 1;
  int slices = 1;
  // A group's threads across the rows.
  int64_t across = 1;
  bool subgroups = false;
};

class RowReduceEmitter {
 public:
  RowReduceEmitter(const Op& op, const RowLayout& layout, int splits, Launcher& launcher)
      : op_(op),
        reduce_(*op.As<RowReduce>()),
        type_(op.inputs.front().type()),
        layout_(layout),
        part_length_(layout.part_length(splits)),
        splits_(splits),
        launcher_(launcher) {}

  absl::Status Emit() {
    ByReduction terms;
    if (splits_ == 1) {
      for (int i = 0; i < std::ssize(op_.inputs); ++i) terms.emplace(i, op_.inputs[i]);
      KernelWriter kernel = Kernel(terms, {});
      return Write(kernel, std::ssize(terms));
    }
    const Stages stages(op_);
    const int64_t each = layout_.columns ? layout_.lines : 1;
    const Reading scalars = {.cols = each, .width = layout_.columns ? layout_.width : 1};
    const Operand partials =
        launcher_.Scratch(StorageOf(type_), reduce_.rows * Parts() * 2 * std::ssize(op_.inputs));
    for (int stage = 0; stage <= stages.last(); ++stage) {
      Masks masks = {.writes = stage == stages.last()};
      terms.clear();
      for (int i = 0; i < std::ssize(stages.of); ++i) {
        if (stages.of[i] == stage) terms.emplace(i, stages.terms[i]);
        masks.joined |= stages.of[i] < stage ? 1 << i : 0;
        masks.reduced |= stages.of[i] == stage ? 1 << i : 0;
        masks.centred |= stages.centres.contains(i) ? 1 << i : 0;
      }
      KernelWriter kernel = Kernel(terms, masks);
      kernel.Size("SPLITS", Parts());
      kernel.Size("SPLIT_LENGTH", part_length_);
      if (stage > 0) {
        kernel.Input("partials", Expression::Load(partials), scalars);
        DefineByReduction(kernel, "centre", stages.centres, layout_.reading());
      }
      if (masks.writes) return Write(kernel, /*passes=*/0);
      kernel.Output(Writing(partials), scalars.cols, scalars.width);
      RETURN_IF_ERROR(Launch(kernel, 2 * std::ssize(terms)));
    }
    return absl::OkStatus();
  }

 private:
  // A bit for each reduction; the kernel says what they mean.
  struct Masks {
    int joined = 0;
    int reduced = 0;
    int centred = 0;
    bool writes = true;
  };

  int64_t Parts() const { return CeilDiv(layout_.length, part_length_); }

  KernelWriter Kernel(const ByReduction& terms, const Masks& masks) const {
    KernelWriter kernel = launcher_.Kernel("row_sums");
    DefineReductions(kernel, reduce_, type_, terms, layout_.reading());
    kernel.needs().subgroup_arithmetic = layout_.subgroups;
    kernel.Flag("COLUMNS", layout_.columns);
    kernel.Define("SLICES", layout_.slices);
    kernel.Size("LENGTH", layout_.length);
    kernel.Size("LINES", layout_.lines);
    kernel.Flag("SPLIT", splits_ > 1);
    kernel.Define("JOINED", masks.joined);
    kernel.Define("REDUCED", masks.reduced);
    kernel.Define("CENTRED", masks.centred);
    kernel.Flag("WRITES", masks.writes);
    return kernel;
  }

  absl::Status Write(KernelWriter& kernel, int64_t passes) const {
    const Reading reading = layout_.reading();
    kernel.Output(op_, reading.cols, reading.width);
    return Launch(kernel, passes + 1 + StoreRounds(op_, reading.cols, reading.width));
  }

  // A thread goes over its share of a part `passes` times.
  absl::Status Launch(KernelWriter& kernel, int64_t passes) const {
    const int64_t slices = layout_.slices;
    const int64_t across = layout_.across;
    const int lanes = layout_.columns ? layout_.width : 1;
    const int64_t groups = CeilDiv(layout_.lines, across * lanes);
    const int64_t joining = std::ssize(op_.inputs) * (CeilDiv(Parts(), slices) + slices / 4);
    return launcher_.Launch(
        kernel,
        layout_.columns ? Grid{groups, Parts(), layout_.matrices} : Grid{Parts(), groups, 1},
        layout_.columns ? Grid{across, slices, 1} : Grid{slices, across, 1},
        {.flops = 4.0 * static_cast<double>(passes * reduce_.rows * reduce_.cols),
         .shared_bytes = slices > 1 ? slices * across * lanes * 4 : 0,
         .rounds = passes * layout_.Steps(part_length_) + joining});
  }

  const Op& op_;
  const RowReduce& reduce_;
  Arithmetic type_;
  RowLayout layout_;
  int64_t part_length_;
  int splits_;
  Launcher& launcher_;
};

struct RowSumsKernel : RowSlices {
  static constexpr char kName[] = "row_sums";
  static Fields<RowSumsKernel> Space() {
    return {{"width", &RowSlices::width, kWidths},
            {"slices", &RowSlices::slices, kRowSlices},
            {"subgroups", &RowSlices::subgroups},
            {"splits", &RowSumsKernel::splits, kLoopSplits}};
  }
  static bool Applies(const Op& op) { return Is<RowReduce>(op); }
  static RowSumsKernel Defaults(const Op& op, const DeviceInfo& device) {
    const RowReduce& reduce = *op.As<RowReduce>();
    RowSlices whole = For(device, reduce.cols);
    if (reduce.rows == 1) {
      whole.slices = ThreadsOfOneRow(device);
      whole.subgroups = device.features.subgroup_arithmetic;
    }
    const int64_t rounds = whole.Steps(reduce.cols) * (std::ssize(op.inputs) + 1);
    return {whole, LoopSplitsFor(device, reduce.rows * whole.slices, rounds)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const RowLayout layout = {.lines = op.As<RowReduce>()->rows,
                              .length = op.As<RowReduce>()->cols,
                              .width = width,
                              .slices = slices,
                              .across = subgroups ? 1 : GroupRows(launcher.device(), slices),
                              .subgroups = subgroups};
    return RowReduceEmitter(op, layout, splits, launcher).Emit();
  }

  // How many groups share a row.
  int splits = 1;
};

// The op with its elements in the order of memory, if its rows lie side by side there, as the
// channels of an image do.
struct SideBySide {
  static std::optional<SideBySide> Of(Op op) {
    constexpr int64_t kFewestLines = 2;
    const auto* reduce = op.As<RowReduce>();
    if (reduce == nullptr || op.inputs.front().operands().empty()) return std::nullopt;
    const int64_t length = reduce->cols;
    const auto parts = op.inputs.front().operands().front().view.Split(length);
    if (!parts || parts->first.innermost().stride != 1) return std::nullopt;
    const int64_t lines = parts->first.innermost().size;
    const View order(0, {{reduce->rows / lines, lines * length}, {length, 1}, {lines, length}});
    bool selected = lines >= kFewestLines;
    op.ForEachOperand([&](Operand& operand) {
      const std::optional<View> view = operand.view.Select(order);
      selected &= view.has_value();
      if (view) operand.view = *view;
    });
    return selected ? std::optional(SideBySide{op, lines}) : std::nullopt;
  }

  Op op;
  int64_t lines;
};

struct ColumnSumsKernel {
  static constexpr char kName[] = "column_sums";
  static Fields<ColumnSumsKernel> Space() {
    return {{"width", &ColumnSumsKernel::width, kWidths},
            {"lanes", &ColumnSumsKernel::lanes, {1, 2, 4, 8, 32}},
            {"slices", &ColumnSumsKernel::slices, kRowSlices, &ColumnSumsKernel::lanes},
            {"splits", &ColumnSumsKernel::splits, kLoopSplits}};
  }
  static bool Applies(const Op& op) { return SideBySide::Of(op).has_value(); }
  static ColumnSumsKernel Defaults(const Op& op, const DeviceInfo& device) {
    // Eight vectors are a cache line.
    constexpr int64_t kMostLanes = 8;
    const RowReduce& reduce = *op.As<RowReduce>();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Applies checks.
    const int64_t lines = SideBySide::Of(op)->lines;
    ColumnSumsKernel choice = {.width = VectorWidth(device, lines)};
    const int64_t vectors = CeilDiv(lines, choice.width);
    if (RowThreads(device) > 1) {
      choice.lanes = static_cast<int>(std::min(CeilPowerOfTwo(vectors), kMostLanes));
      choice.slices =
          std::min(SlicesFor(device, reduce.cols * 2), ThreadsOfOneRow(device) / choice.lanes);
    }
    const int64_t rounds = CeilDiv(reduce.cols, choice.slices) * (std::ssize(op.inputs) + 1);
    choice.splits = LoopSplitsFor(device, reduce.rows / lines * vectors * choice.slices, rounds);
    return choice;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const std::optional<SideBySide> ordered = SideBySide::Of(op);
    if (!ordered) return Unsupported("the rows do not lie side by side");
    const RowLayout layout = {.columns = true,
                              .matrices = op.As<RowReduce>()->rows / ordered->lines,
                              .lines = ordered->lines,
                              .length = op.As<RowReduce>()->cols,
                              .width = width,
                              .slices = slices,
                              .across = lanes};
    return RowReduceEmitter(ordered->op, layout, splits, launcher).Emit();
  }

  int width = 1;
  int lanes = 1;
  int slices = 1;
  int splits = 1;
};

}  // namespace

Variant RowSumsVariant() { return VariantOf<RowSumsKernel>(); }
Variant ColumnSumsVariant() { return VariantOf<ColumnSumsKernel>(); }

}  // namespace litegpu
