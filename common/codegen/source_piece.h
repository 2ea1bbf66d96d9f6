#ifndef LITEGPU_COMMON_CODEGEN_SOURCE_PIECE_H_
#define LITEGPU_COMMON_CODEGEN_SOURCE_PIECE_H_

#include <string>
#include <utility>

namespace litegpu {

// Generated text, or a file of shaders/ by its path there.
struct SourcePiece {
  enum class Kind { kText, kFile };

  static SourcePiece Text(std::string text) { return {Kind::kText, std::move(text)}; }
  static SourcePiece File(std::string path) { return {Kind::kFile, std::move(path)}; }

  Kind kind;
  std::string content;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_SOURCE_PIECE_H_
