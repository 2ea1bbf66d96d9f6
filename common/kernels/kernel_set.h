// Kernels that serve a model at any size of its input. docs/kernels.md describes the method.

#ifndef LITEGPU_COMMON_KERNELS_KERNEL_SET_H_
#define LITEGPU_COMMON_KERNELS_KERNEL_SET_H_

#include <list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codegen/varying_sizes.h"
#include "common/kernels/scheduler.h"

namespace litegpu {

// A few choices for each op of a model, with what is known of the sizes that each will meet.
class KernelSet {
 public:
  // Chooses for `samples`, which are the model at several sizes, and gives a dispatch for each
  // program that they need. The first sample's choices decide how weights are laid out. With
  // `one_each`, an op gets a second choice only where its first does not fit.
  std::vector<Dispatch> Learn(std::span<Graph> samples, const Target& target,
                              const Chooser& chooser, bool one_each);

  // Gives each op of `graph` the nearest of its choices that needs no new program, if it has one.
  std::unique_ptr<Scheduler> SchedulerFor(Graph& graph, const Target& target, Chooser chooser);

 private:
  class AnySizeScheduler;
  struct Candidate;

  // An op's first node and its primitive, and how many such ops come before it.
  using OpKey = std::tuple<int, size_t, int>;
  using KernelsByOp = std::map<OpKey, std::list<Candidate>>;

  struct Candidate {
    Choice choice;
    // Of the op that it was chosen for.
    double flops = 0;
    VaryingSizes sizes = {};
    // For the ops that its variant schedules in its turn.
    KernelsByOp steps = {};
  };

  KernelsByOp ops_;
  std::set<Digest> programs_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_KERNEL_SET_H_
