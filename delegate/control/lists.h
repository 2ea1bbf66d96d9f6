#ifndef LITEGPU_DELEGATE_CONTROL_LISTS_H_
#define LITEGPU_DELEGATE_CONTROL_LISTS_H_

// TensorFlow's lists of tensors. Within a partition a list is one dense tensor, whose first axis
// counts the elements; those that were never set are zeros. A list is blank while the shape of its
// elements is not known, and then has the shape [length, 0].

#include "delegate/lowering/node_context.h"

namespace litegpu {

inline constexpr OpCode kListGetItem = Custom("FlexTensorListGetItem");
inline constexpr OpCode kListSetItem = Custom("FlexTensorListSetItem");

bool IsBlankList(const Tensor& list);

// `list`, or if that is blank, zeros with elements like those of the list `like`.
Tensor WithElementsLike(const Tensor& list, const Tensor& like);

absl::Status SetList(const NodeContext& node, const Tensor& list, int output = 0);

// Gives each list of the subgraph the type of its elements, as far as its nodes tell.
void TypeLists(Subgraph& subgraph);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_CONTROL_LISTS_H_
