#ifndef LITEGPU_COMMON_CODEGEN_SOURCE_TEXT_H_
#define LITEGPU_COMMON_CODEGEN_SOURCE_TEXT_H_

#include <map>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "common/codegen/source_piece.h"
#include "common/device/device_info.h"

namespace litegpu {

// The name or number that `text` starts with, if any.
absl::string_view LeadingWord(absl::string_view text);

// Joins the pieces of a program, and does the part of the dialect that macros cannot: #include,
// structs, shared arrays at file scope, and an error for a condition on an undefined name.
// Compilers' messages still name the lines of the files.
class SourceText {
 public:
  SourceText(Api api, absl::string_view definitions);

  // A later scope of a program has the dialect's declarations already, and needs only its macros.
  enum class Dialect { kAll, kMacros };
  void AppendDialect(Dialect which);
  void Append(const SourcePiece& piece);

  // What a program starts with.
  static absl::string_view Preamble(Api api);
  // The definitions, the pieces, and the dialect's macro `ending`.
  std::string Scope(absl::string_view ending) const;

 private:
  using Names = std::set<std::string, std::less<>>;

  void AppendLines(absl::string_view origin, absl::string_view text);
  // These give whether they wrote more than the one line.
  bool AppendLine(absl::string_view line);
  bool AppendCondition(absl::string_view directive, absl::string_view condition);
  void AppendSharedArray(absl::string_view arguments);
  // Adds the names in `expression` that C++ has not defined, with those that they expand to.
  void CollectUncertain(absl::string_view expression, Names& names) const;

  Api api_;
  std::string definitions_;
  Names given_;
  std::multimap<std::string, std::string, std::less<>> macro_bodies_;
  Names files_;
  Names shared_arrays_;
  std::string text_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_SOURCE_TEXT_H_
