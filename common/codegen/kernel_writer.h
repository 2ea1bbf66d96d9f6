#ifndef LITEGPU_COMMON_CODEGEN_KERNEL_WRITER_H_
#define LITEGPU_COMMON_CODEGEN_KERNEL_WRITER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codegen/access.h"
#include "common/codegen/definitions.h"
#include "common/codegen/dispatch.h"
#include "common/codegen/expression_text.h"
#include "common/codegen/target.h"
#include "common/graph/graph.h"

namespace litegpu {

// Generates what a file of shaders/ leaves open: constants, sizes, bindings and accessors.
// docs/kernels.md describes what a kernel sees.
class KernelWriter {
 public:
  struct Options {
    // All sizes are compiled in.
    bool specialize = false;
    // How many weight tensors may have a binding of their own.
    int weights_apart = 0;
    // If set, the program is to serve every size of the model's input.
    VaryingSizes* varying = nullptr;
  };
  // `kernel` is the file's path in shaders/, less its ending.
  KernelWriter(const Graph& graph, const Target& target, absl::string_view kernel,
               const Options& options);

  void Define(absl::string_view name, const absl::AlphaNum& value) {
    definitions_.Define(name, value);
  }
  // Defines 1 or 0.
  void Flag(absl::string_view name, bool value) { Define(name, value ? 1 : 0); }
  // Defines UNROLL or NO_UNROLL.
  void Loop(absl::string_view name, bool unroll) { Define(name, unroll ? "UNROLL" : "NO_UNROLL"); }
  void Size(absl::string_view name, int64_t value, Specialize specialize = Specialize::kAsChosen) {
    definitions_.Size(name, value, specialize);
  }
  // A Size that also defines `over_NAME(a)`, a quick QUOTIENT by it.
  void Divisor(absl::string_view name, int64_t value, Specialize when = Specialize::kAsChosen) {
    definitions_.Divisor(name, value, when);
  }
  // For a program that serves every size of the input, these tell whether a number follows that
  // size, and whether a condition holds at all sizes. Only then may the text depend on it.
  bool Varies(absl::string_view name, int64_t value) { return definitions_.Varies(name, value); }
  bool Holds(absl::string_view name, bool condition) { return definitions_.Holds(name, condition); }
  // A Flag for a shortcut that the kernel can do without.
  void Shortcut(absl::string_view name, bool allowed) { definitions_.Shortcut(name, allowed); }
  // An array's length, which may turn out larger. It must not follow the input's size.
  void Capacity(absl::string_view name, int64_t least) { definitions_.Capacity(name, least); }
  bool for_any_size() const { return definitions_.for_any_size(); }
  // Defines WIDTH, Scalar, Vector and INTEGERS.
  void DefineTypes(Arithmetic type, int width);
  // Puts another file of shaders/ before the kernel's own.
  void Include(absl::string_view path);
  // The same for a file that serves several operands. `name` takes the place of "operand" in it.
  void IncludeFor(absl::string_view path, absl::string_view name);
  ProgramNeeds& needs() { return dispatch_.needs; }
  MathLibrary& math() { return math_; }

  // The macro that gives an address in a binding, for kernels that prefetch.
  struct Addressed {
    std::string buffer;
    std::string macro;
    int element_bits;
  };
  // Defines `name(row, col)`, and tells where its first operand is if that was repacked.
  std::optional<Addressed> Input(absl::string_view name, const Expression& expression,
                                 const Reading& reading);
  // Defines `name(row, col, result...)` for a formula on `results` results.
  void Formula(absl::string_view name, const Expression& expression, const Reading& reading,
               int results);

  // Accessors that do not widen: four float16 as a half4, or the 16 bytes from an element on as
  // an int4. They need a plain load that is stored as `type` and aligned, or else define nothing
  // and give false. The reading's width is what one of them holds. If the reading asks for
  // bricks, the 16 bytes are a brick, and `row` counts bricks.
  enum class Raw { kHalves, kBytes };
  bool RawInput(absl::string_view name, Raw raw, const Expression& expression, DataType type,
                const Reading& reading);

  // For the accessor `name`, defines `name_start(row, col)` and `name_from(start, row, col, down,
  // across)`, which reads that far from there. Steps stay in one matrix of `rows`. They go across
  // by whole vectors, or in panels by whole panels.
  void Cursor(absl::string_view name, int64_t rows);

  // Guards, which come before Output. That watches the stores of a narrowed tensor by itself.
  // The results that `store` is given are sums of `source`'s products, in float16 arithmetic.
  void WatchHalfSums(const Operand& source);
  // They come from Winograd's transform, which is sound only if they are finite.
  void WatchWinogradSums();
  // The kernel calls WATCH_RANGE on vectors of its own type. Output does so for a tensor that is
  // to be in range.
  void WatchRange();
  // The kernel calls `record_patch`, which keeps this many samples.
  void WatchPatches(int64_t samples);

  // Defines `store(row, col, result)`, which applies the op's epilogue.
  // With `ragged`, rows of any length share the program. A second store has a `prefix` before its
  // name, and must not be to a narrowed tensor.
  void Output(const Op& op, int64_t cols, int width, bool ragged = false,
              const std::string& prefix = "");

  // One dispatch, or several if the grid or its `flops` are more than one may have.
  absl::StatusOr<std::vector<Dispatch>> Finish(const Grid& groups, const Grid& group_size,
                                               double flops) &&;

 private:
  // Where an operand is read from. A constant joins the dispatch's own.
  Access Place(const std::string& name, const Operand& operand, const Reading& reading);
  // `vectors` says that it is read in aligned vectors of four.
  BindingKind BindingKindOf(const Operand& operand, const Access& access, const Reading& reading,
                            bool vectors) const;
  // Gives the binding's name in the program.
  std::string Bind(const Dispatch::Binding& binding, BindingKind kind);
  std::string BindForReading(const Operand& operand, const Access& access, BindingKind kind);
  bool IsOneMove(const Access& access, int width) const;
  void DefineAddress(const std::string& name, const Access& access, int unit);
  std::optional<Addressed> DefineLoad(const std::string& name, const Operand& operand,
                                      const Reading& reading);
  std::string LiteralText(const std::string& name, const Term& term);
  std::string LookUpText(const std::string& name, const Term& term, Operand table, int width);
  std::string LoadIfText(const std::string& name, const Expression& expression, const Term& term,
                         const Reading& reading);

  struct Body {
    std::string statements;
    std::optional<Addressed> first_operand;
  };
  // The statements that compute `expression` as `value`. Its loads are defined first.
  Body Compute(const std::string& name, const Expression& expression, const Reading& reading);
  void DefineFunction(absl::string_view name, absl::string_view type, absl::string_view body,
                      int results);

  // The statements that show a store's `result0` and `value` to the guard.
  std::string Watch(const Op& op, int64_t cols, int width, bool ragged);
  void DefineGuard();

  absl::Status CheckLimits(const Grid& group_size) const;
  void DefineInterface(const Grid& group_size, bool in_parts);

  // An accessor that is one load from one address.
  struct PlainRead {
    std::string load;     // The call, up to its last argument.
    std::string address;  // The name that its address macro and sizes start with.
    Access access;
    int unit;
  };

  const Graph& graph_;
  const Target& target_;
  Definitions definitions_;
  ConstantBindings constants_;
  int width_ = 1;
  int guard_width_ = 1;
  bool uses_long_ = false;
  bool exact_halves_ = false;
  MathLibrary math_;
  std::string accessors_;
  std::map<std::string, PlainRead, std::less<>> plain_reads_;
  std::vector<SourcePiece> parts_;
  Dispatch dispatch_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_KERNEL_WRITER_H_
