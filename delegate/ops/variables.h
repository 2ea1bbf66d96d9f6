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

// The int32 state of a random op: how often it has run, and the key that it takes if it has no
// seed.
struct RandomStream {
  static constexpr int kCalls = 0;
  static constexpr int kKey = 1;
  static constexpr int kWords = 3;
};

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
