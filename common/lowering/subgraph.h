#ifndef LITEGPU_COMMON_LOWERING_SUBGRAPH_H_
#define LITEGPU_COMMON_LOWERING_SUBGRAPH_H_

// A plain description of a model's subgraph, which needs no host.

#include <any>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/graph/constant.h"
#include "common/graph/data_type.h"
#include "common/quantization/affine.h"

namespace litegpu {

// An op as a model names it.
struct OpCode {
  static constexpr int kCustom = 32;

  constexpr bool custom() const { return number == kCustom; }

  int number;  // The front end's.
  absl::string_view name;
};

struct Quantization : Affine {
  bool in_blocks() const { return !block_shape.empty(); }

  // If not empty, the tensor is cut into blocks of this shape. Their scales and zero points are
  // then constant tensors, of which the second may be absent.
  Dims block_shape = {};
  int block_scales = -1;
  int block_zero_points = -1;
};

struct Sparsity {
  // A level of the storage tree: dense with `size`, or compressed.
  struct Level {
    bool compressed = false;
    int64_t size = 0;
    std::vector<int> segments = {};
    std::vector<int> indices = {};
  };

  // The axis of each level. Axes past the rank run inside a block.
  std::vector<int> order;
  // The tensor's axis for each axis of a block.
  std::vector<int> block_axes;
  std::vector<Level> levels;
};

struct Variable;

struct TensorInfo {
  bool quantized() const { return quantization && !IsFloat(type); }

  std::string name;
  DataType type = DataType::kFloat32;
  // As stored in the model, where it can be a placeholder.
  Shape shape;
  // That shape is a placeholder, as a dimension is dynamic.
  bool dynamic_shape = false;
  ConstantPtr constant = nullptr;
  // The node that computes it from constants alone, or -1. Readers fold that node, wherever it is.
  int constant_producer = -1;
  std::optional<Quantization> quantization = std::nullopt;
  std::optional<Sparsity> sparsity = std::nullopt;
  // If not empty, why litegpu cannot use the tensor: "has type string".
  std::string flaw = {};
  // It is a list of tensors, whose elements have `type`.
  bool list = false;
  // It stands for a variable, and the host has no such tensor.
  bool is_variable = false;
  // That variable, once it is decided to be ours.
  std::shared_ptr<Variable> variable = nullptr;
  // It is the host's handle of such a variable, and is idle.
  bool is_handle = false;
  // `constant` in the types that devices hold in place of its own, so that plans share them.
  mutable std::map<DataType, ConstantPtr> conversions = {};
};

class Lowering;
struct Subgraph;
struct OpSpec;

struct Node {
  static constexpr int kAbsent = -1;

  bool Is(const OpCode& other) const { return code == other.number && op == other.name; }

  // A builtin's name as in the schema, or a custom op's.
  std::string op;
  int code = OpCode::kCustom;
  // The front end's row for the op, and its function. Null only if the node has a flaw.
  const OpSpec* spec = nullptr;
  absl::Status (*lower)(Lowering&, const Node&) = nullptr;
  int version = 1;
  std::vector<int> inputs;
  std::vector<int> outputs;
  // Tensors without values, whose quantisation describes the steps within the op.
  std::vector<int> intermediates = {};
  // The struct that the op's function takes.
  std::any options = {};
  // The subgraphs that its options name, in their order: a composite's decomposition, a StableHLO
  // op's function, a loop's condition and body, or two branches. None if one cannot be read.
  std::vector<std::shared_ptr<const Subgraph>> bodies = {};
  // If not empty, why litegpu cannot use the node.
  std::string flaw = {};
  // The host has no kernel for it, as for a Select TF op.
  bool host_lacks = false;
};

struct Subgraph {
  bool AnyDynamic(std::span<const int> among) const;

  // The tensors that stand for a caller's operands, and those that give its results, in order.
  // A result may also be an argument, a constant or another result.
  struct Ports {
    std::vector<int> arguments;
    std::vector<int> results;
  };

  std::vector<TensorInfo> tensors;
  // By the host's node index. Those that do not run are empty.
  std::vector<Node> nodes;
  // Node indices, in the order of execution.
  std::vector<int> order;
  // The host does not tell their order, so these are sorted.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // For one of a node's bodies, if the model's file can be found.
  std::optional<Ports> ports = std::nullopt;
};

// Nodes of a subgraph that run as one, in their order.
struct Partition {
  bool operator==(const Partition&) const = default;

  std::shared_ptr<const Subgraph> subgraph;
  std::vector<int> nodes;
  // The tensors that they read from others, constants aside, and that others read from them. A
  // variable may be both.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// "tensor 3 'name'", with anything unprintable escaped.
std::string TensorLabel(const Subgraph& subgraph, int tensor);
std::string NodeLabel(const Subgraph& subgraph, int node);

// Whether it is a few integers, as sizes, counters and flags are.
bool MayDecideShapes(const TensorInfo& info, const Shape& shape);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_LOWERING_SUBGRAPH_H_
