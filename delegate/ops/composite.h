#ifndef LITEGPU_DELEGATE_OPS_COMPOSITE_H_
#define LITEGPU_DELEGATE_OPS_COMPOSITE_H_

#include "absl/status/status.h"
#include "delegate/lowering/node_context.h"
#include "delegate/model/option_fields.h"

namespace litegpu {

struct CompositeOptions {
  HostText name;
  BodyIndex body;
  LITEGPU_FIELDS(name, body)
};

absl::Status LowerComposite(NodeContext& node, const CompositeOptions& options);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_COMPOSITE_H_
