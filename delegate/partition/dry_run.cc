#include "delegate/partition/dry_run.h"

#include <map>
#include <optional>
#include <vector>

namespace litegpu {

namespace {

// With `integer`, that is the value of all inputs that may decide shapes.
absl::StatusOr<Work> LowerAlone(const Subgraph& subgraph, int node,
                                const Capabilities& capabilities,
                                std::optional<int> integer = std::nullopt) {
  std::map<int, std::vector<std::byte>> made_up;
  const auto from_host = [&](int tensor) {
    const TensorInfo& info = subgraph.tensors[tensor];
    if (!integer || !MayDecideShapes(info, info.shape)) return InputValue{info.shape};
    std::vector<std::byte>& bytes = made_up[tensor];
    bytes.resize(ByteCount(info.type, ElementCount(info.shape)));
    for (int64_t i = 0; i < ElementCount(info.shape); ++i)
      StoreElement(info.type, bytes.data(), i, NumberOfInteger(*integer));
    return InputValue{info.shape, bytes.data()};
  };
  GraphBuilder builder;
  Lowering lowering(builder, subgraph, capabilities, from_host);
  absl::Status status = lowering.Lower(node);
  if (absl::IsUnimplemented(status)) return status;
  if (!status.ok() || !subgraph.nodes[node].Is(builtin::kWhile)) return WorkOf(builder.graph());
  for (const int output : subgraph.nodes[node].outputs) {
    if (output != Node::kAbsent) builder.Output(lowering.Get(output));
  }
  return WorkOfLoop(builder.graph());
}

// A placeholder may end the lowering of a body early, so each of its nodes is also tried alone.
absl::Status CheckBodies(const Node& caller, const Capabilities& capabilities) {
  for (const auto& body : caller.bodies) {
    for (const int index : body->order) {
      const Node& node = body->nodes[index];
      RETURN_IF_ERROR(WithContext(absl::StrCat("in its subgraph, ", NodeLabel(*body, index)),
                                  IsControlFlow(node)
                                      ? CheckBodies(node, capabilities)
                                      : LowerAlone(*body, index, capabilities).status()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Work> DryRun(const Subgraph& subgraph, int node, const Capabilities& capabilities) {
  const auto lower = [&](std::optional<int> integer) {
    return LowerAlone(subgraph, node, capabilities, integer);
  };
  const Node& described = subgraph.nodes[node];
  if (!IsControlFlow(described)) return lower(std::nullopt);
  RETURN_IF_ERROR(CheckBodies(described, capabilities));
  // Only values show whether shapes within would follow from the inputs. An IF has two ways to go.
  if (described.Is(builtin::kIf)) RETURN_IF_ERROR(lower(0).status());
  return lower(2);
}

}  // namespace litegpu
