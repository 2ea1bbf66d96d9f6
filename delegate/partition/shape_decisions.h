#ifndef LITEGPU_DELEGATE_PARTITION_SHAPE_DECISIONS_H_
#define LITEGPU_DELEGATE_PARTITION_SHAPE_DECISIONS_H_

#include <set>
#include <vector>

#include "common/engine/cost_model.h"
#include "common/lowering/stage.h"
#include "common/partition/bindings.h"
#include "delegate/session/session.h"

namespace litegpu {

// Tells whether a partition of dynamic shape is profitable at the sizes that it is given.
//
// Sizes may change at every call, so a decision also stands for others: what does not pay at some
// sizes does not at smaller ones, and what pays does so at larger ones.
class ShapeDecisions {
 public:
  // `partition` and `session` must outlive it.
  ShapeDecisions(const Partition& partition, const Session& session)
      : partition_(partition), session_(session) {}

  // Lasts until the next call. Before inference, it is null if sizes depend on values.
  const Decision* For(Bindings& io);

 private:
  struct Precedent {
    bool Covers(const Dims& other) const;

    Dims sizes;
    Decision decision;
  };

  void ReadSizes(Bindings& io);
  Decision Weigh(const Stage& first, Engine& engine) const;

  const Partition& partition_;
  const Session& session_;
  // The tensors from outside whose shapes, and whose values, have been seen to matter.
  std::set<int> shaping_;
  std::set<int> deciding_;
  // Those shapes and values in the call at hand, in one list.
  Dims sizes_;
  std::vector<Precedent> precedents_;
  // For a partition that cannot be lowered, whose plan will say why.
  const Decision undecided_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_SHAPE_DECISIONS_H_
