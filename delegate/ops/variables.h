#ifndef LITEGPU_DELEGATE_OPS_VARIABLES_H_
#define LITEGPU_DELEGATE_OPS_VARIABLES_H_

// The ops on variables. They are lowered as BindVariable leaves them.

#include <cstdint>

#include "delegate/model/nodes.h"
#include "delegate/model/option_fields.h"

namespace litegpu {

inline constexpr OpCode kUpdateKvCache = Custom("odml.update_kv_cache");

// The last two come with binding. The cache is [keys or values, row, head, depth].
enum KvCacheInput { kCachePositions, kNewKeys, kNewValues, kCache, kFirstPosition };

struct VarHandleOptions {
  HostText container;
  HostText shared_name;
  LITEGPU_FIELDS(container, shared_name)
};

struct KvCacheOptions {
  int64_t rows() const {
    constexpr int64_t kHostsDefault = 2048;
    return kv_cache_max > 0 ? kv_cache_max : kHostsDefault;
  }

  int32_t kv_cache_max = 0;
  int32_t layer_index = 0;
  LITEGPU_FIELDS(kv_cache_max, layer_index)
};

inline bool IsVariableOp(const Node& node) {
  return node.Is(builtin::kVarHandle) || node.Is(builtin::kReadVariable) ||
         node.Is(builtin::kAssignVariable);
}

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_VARIABLES_H_
