#ifndef LITEGPU_COMMON_CODEGEN_KERNEL_WRITER_H_
#define LITEGPU_COMMON_CODEGEN_KERNEL_WRITER_H_

#include <cstdint>
#include <string>
#include <vector>

#include <optional>
#include "common/codegen/dispatch.h"
#include "common/codegen/expression_text.h"
#include "common/codegen/target.h"
#include "common/graph/graph.h"

namespace litegpu {

// Generates what a file of shaders/ leaves open: constants, sizes, bindings and
// accessors. A kernel sees each tensor as rows of `cols` elements, and reads
// vectors of `width` that start at a multiple of `width`.
class KernelWriter {
 public:
  // With `bake`, sizes are compiled in. Otherwise they are passed while the
  // device has room, so that layers share programs.
  KernelWriter(const Graph& graph, const Target& target, absl::string_view kernel, bool bake);

  void Define(absl::string_view name, const absl::AlphaNum& value);
  void Size(absl::string_view name, int64_t value);
  // Baked if it has the `usual` value, for which the kernel simplifies.
  void Size(absl::string_view name, int64_t value, int64_t usual);
  // Defines WIDTH, Scalar and Vector.
  void DefineTypes(Arithmetic type, int width);
  // Adds a file of shaders/parts/.
  void Include(absl::string_view part);
  ProgramNeeds& needs() { return dispatch_.needs; }
  MathLibrary& math() { return math_; }

  // Defines `name(row, col)`.
  void Input(absl::string_view name, const Expression& expression, int64_t cols, int width);
  // The same, with constants repacked in panels of `panel` columns. It also defines
  // `prefetch_name(row, col)`.
  void Weights(absl::string_view name, const Expression& expression, int64_t cols, int width,
               int64_t panel);
  // Defines `name(row, col, result...)` for a formula on `results` results.
  void Formula(absl::string_view name, const Expression& expression, int64_t cols, int width,
               int results);
  // Defines `store(row, col, result)`, which applies the op's epilogue.
  // With `ragged`, rows of any length share the program.
  void Output(const Op& op, int64_t cols, int width, bool ragged = false);

  // One dispatch, or several if the grid is larger than the device allows.
  absl::StatusOr<std::vector<Dispatch>> Finish(const Grid& groups, const Grid& group_size) &&;

 private:
  // Where an operand's elements are, once constants are packed.
  struct Access;

  std::string Passed(const std::string& name, int64_t value);
  std::string Bind(ValueId value, bool written);
  Access Locate(const Operand& operand, int64_t cols, int64_t panel, bool written);
  std::string DigitsText(const std::string& name, const View& view, absl::string_view index,
                         bool baked);
  void DefineAddress(const std::string& name, const Access& access);
  bool Contiguous(const Access& access, int width) const;
  void DefineLoad(const std::string& name, const Access& access, int width);
  std::string LiteralText(const std::string& name, const Term& term);
  // The statements that compute `expression`, whose loads are defined first.
  std::string Statements(const std::string& name, const Expression& expression, int64_t cols,
                         int width, int64_t panel);

  const Graph& graph_;
  const Target& target_;
  bool bake_;
  bool uses_long_ = false;
  Dispatch dispatch_;
  std::vector<std::string> size_names_;
  std::string parts_;
  MathLibrary math_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_KERNEL_WRITER_H_
