#ifndef LITEGPU_DELEGATE_DELEGATE_H_
#define LITEGPU_DELEGATE_DELEGATE_H_

#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "delegate/host/abi.h"
#include "delegate/partition/delegate_kernel.h"
#include "delegate/session/session.h"

namespace litegpu {

// Where the nodes of one subgraph went.
struct Placement {
  struct NodeEntry {
    int index;
    std::string op;
    int partition = -1;
    std::string reason = {};
  };

  std::vector<NodeEntry> nodes;
  std::vector<std::weak_ptr<DelegateKernel>> partitions;
};

// The object behind the host's delegate pointer. Thread-safe.
class Delegate : public std::enable_shared_from_this<Delegate> {
 public:
  // Create and Hold each give a pointer that keeps it alive until a Release. So does each kernel.
  static host::Delegate* Create(std::shared_ptr<Session> session);
  static Delegate& From(host::Delegate* handle) { return *static_cast<Delegate*>(handle->data); }
  host::Delegate* Hold();
  void Release();

  explicit Delegate(std::shared_ptr<Session> session);

  host::Delegate* handle() { return &handle_; }
  const Session& session() const { return *session_; }
  // Of recent subgraphs and those still in use, in the order they were shown.
  std::vector<Placement> placements();

 private:
  struct NodeState;
  struct Replacement;

  absl::Status PrepareSubgraph(host::Context& context);
  absl::Status Replace(host::Context& context, Replacement& replacement);
  bool TakeSkipped(host::Context& context);
  void Remember(Placement placement);

  host::Delegate handle_{};
  std::shared_ptr<Session> session_;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Delegate>> holds_;  // Of itself.
  std::deque<Placement> placements_;
  // Bodies that belong to another node, and that the host will show us later. Each comes behind
  // the first subgraph of its interpreter.
  std::set<std::pair<const host::Context*, const host::Context*>> skipped_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_DELEGATE_H_
