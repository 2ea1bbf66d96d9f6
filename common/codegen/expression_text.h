#ifndef LITEGPU_COMMON_CODEGEN_EXPRESSION_TEXT_H_
#define LITEGPU_COMMON_CODEGEN_EXPRESSION_TEXT_H_

#include <set>
#include <string>
#include <vector>

#include "common/codegen/source_piece.h"
#include "common/device/device_info.h"
#include "common/graph/expression.h"

namespace litegpu {

// The dialect's name for a vector: "float4".
std::string TypeName(Arithmetic type, int width);

// Collects the files of shaders/math/ that a program needs.
class MathLibrary {
 public:
  explicit MathLibrary(const DeviceInfo& device) : device_(device) {}

  // The name of the dialect's function `function` for this type and width.
  std::string Function(absl::string_view function, Arithmetic type, int width);
  // The same for the float functions that each API defines in its own way.
  std::string Special(absl::string_view function);

  std::vector<SourcePiece> Pieces() const;

 private:
  const DeviceInfo& device_;
  std::set<std::pair<Arithmetic, int>> instances_;
  bool special_ = false;
};

// The text of a term with arguments, in which term i is called `t<i>`.
std::string TermText(const std::vector<Term>& terms, const Term& term, int width,
                     MathLibrary& math);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_EXPRESSION_TEXT_H_
