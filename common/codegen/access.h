// The steps from an operand to the place of its elements: the type that they are stored in,
// their layout, and what reading them costs.

#ifndef LITEGPU_COMMON_CODEGEN_ACCESS_H_
#define LITEGPU_COMMON_CODEGEN_ACCESS_H_

#include <cstdint>
#include <utility>

#include "common/codegen/constant_bindings.h"
#include "common/codegen/target.h"
#include "common/graph/graph.h"

namespace litegpu {

// How a kernel sees a tensor, and how it wants it stored if it is constant.
struct Reading {
  enum class Layout {
    kAsGiven,
    kRows,    // Row after row, each padded to `panel` columns, or else to whole vectors.
    kPanels,  // In strips of `panel` columns, one strip after the other.
  };

  int64_t cols = 1;
  // The lanes of a vector, which starts at a multiple of them.
  int width = 1;
  Layout layout = Layout::kAsGiven;
  int64_t panel = 0;
  // Int4 and int8 lie in bricks, as StoredMatrix describes.
  bool bricks = false;
  // Through the texture cache, where the type and the alignment allow.
  bool texture = false;
  // A float32 constant is never rounded to float16.
  bool exact = false;
  // The part of the elements that the kernel reads, for its traffic.
  double share = 1;
};

// The rows of a brick of 16 bytes.
inline int BrickRows(DataType type) { return 128 / kBrickCols / BitsOf(type); }

// Where an operand's elements are in its binding.
struct Access {
  // Whether each whole vector of `width` is one run of memory, and whether the run also starts
  // at a multiple of `width`.
  bool Contiguous(int width) const;
  bool Aligned(int width) const;
  // Whether all lanes of a vector are the same element.
  bool Uniform(int width) const;

  DataType type;
  // If `separable`, the address is row(r) + col(c); otherwise it is row(r * cols + c).
  bool separable = true;
  View row = {};
  View col = {};
  int64_t cols = 0;
  // For kPanels, `col` and `cols` describe one panel, and the next starts `panel_pitch` on.
  Reading::Layout layout = Reading::Layout::kAsGiven;
  int64_t panel_pitch = 0;
  int brick_rows = 1;
  // Reads may start at any column, and not only at a brick's first.
  bool any_col = false;
  // For a constant, which of the dispatch's bindings of constants holds it.
  size_t constants = 0;
};

// An operand that is read or written where it lies.
Access InPlace(const Operand& operand, int64_t cols);

// The type that holds a constant operand on the device.
DataType StoredType(const Constant& constant, const Operand& operand, const Reading& reading,
                    const Target& target);

// Whether a constant operand is laid out as `reading` asks. One that repeats along its rows is not.
bool IsRepacked(const Operand& operand, const Reading& reading);

// Whether it is laid out so, and in bricks.
bool HasBricks(const Operand& operand, const Reading& reading);

// Adds a constant operand to `constants`, as `type`. Unless it is repacked, all of `span` is
// stored, which must hold the operand's extent.
Access Pack(const ConstantPtr& constant, const Operand& operand, std::pair<int64_t, int64_t> span,
            const Reading& reading, DataType type, ConstantBindings& constants);

// Bricks as a matrix of words, in which a brick is a vector of four.
Access BricksAsWords(Access bricks);

// The bytes that reading each of the operand's elements once moves.
double Traffic(const Operand& operand, DataType type);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_ACCESS_H_
