#ifndef LITEGPU_COMMON_LOWERING_STAGE_H_
#define LITEGPU_COMMON_LOWERING_STAGE_H_

#include <span>
#include <vector>

#include "common/lowering/lowering.h"

namespace litegpu {

// Nodes that run as one graph. A partition is one stage, unless a shape depends
// on a value that the device computes: a stage ends before the node that needs it.
struct Stage {
  struct Port {
    int tensor;
    Shape shape;
    DataType type;  // On the device.
    // For an output: `shape` is only the largest that it can have. See Lowering.
    bool bounded = false;
  };

  Graph graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // If outputs are bounded, the graph has one more: this many int32, their shapes in a row.
  int64_t bounded_sizes = 0;
  // The position of the first node that is left for a later stage.
  size_t end = 0;
  // The graph holds only for these shapes, and for the present values of these.
  std::map<int, Shape> shapes_used;
  std::vector<int> values_used;
  // A run may fail with Cause::kOtherShape, so the outputs' shapes are not certain before it.
  bool assumes_shapes = false;
};

// Lowers from position `begin` on. State that the nodes update is an output.
// Fails with IsUnknownValue if a value from outside is needed and not known.
absl::StatusOr<Stage> LowerStage(const Partition& partition, size_t begin,
                                 const Capabilities& capabilities, const InputSource& input_source);

// Makes a bounded output dense, in place, and gives its shape. Takes its sizes from the front of
// `sizes`.
Shape Trim(const Stage::Port& port, std::span<const int32_t>& sizes, std::byte* data);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_LOWERING_STAGE_H_
