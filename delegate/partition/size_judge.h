#ifndef LITEGPU_DELEGATE_PARTITION_SIZE_JUDGE_H_
#define LITEGPU_DELEGATE_PARTITION_SIZE_JUDGE_H_

#include <set>
#include <vector>

#include "common/engine/profit.h"
#include "delegate/partition/piece.h"
#include "delegate/partition/surroundings.h"
#include "delegate/session/session.h"

namespace litegpu {

// Tells whether a partition with open sizes pays at the sizes that it is given.
//
// Sizes may change at every call, so a verdict also stands for others: what does not pay at some
// sizes does not at smaller ones, and what pays does so at larger ones.
class SizeJudge {
 public:
  // `piece` and `session` must outlive the judge.
  SizeJudge(const Piece& piece, const Session& session) : piece_(piece), session_(session) {}

  // Lasts until the next call. Before inference, it is null if sizes depend on values.
  const Verdict* Judge(HostSurroundings& surroundings);

 private:
  struct Precedent {
    bool Covers(const Dims& other) const;

    Dims sizes;
    Verdict verdict;
  };

  void ReadSizes(Surroundings& surroundings);
  Verdict Weigh(const Stage& first, Engine& engine) const;

  const Piece& piece_;
  const Session& session_;
  // The tensors from outside whose shapes, and whose values, have been seen to matter.
  std::set<int> shaping_;
  std::set<int> deciding_;
  // Those shapes and values in the call at hand, in one list.
  Dims sizes_;
  std::vector<Precedent> precedents_;
  // For a partition that cannot be lowered, whose plan will say why.
  const Verdict unjudged_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_SIZE_JUDGE_H_
