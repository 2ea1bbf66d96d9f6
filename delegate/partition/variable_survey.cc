#include "delegate/partition/variable_survey.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/partition/bindings.h"
#include "delegate/host/subgraph_facts.h"
#include "delegate/host/subgraph_reader.h"
#include "delegate/host/tensors.h"
#include "delegate/partition/partitioner.h"

namespace litegpu {

namespace {

// What the subgraphs of a model tell of one variable.
struct Finding {
  void Object(const std::string& why) {
    if (flaw.empty()) flaw = why;
  }
  void Expect(const VariableKind& seen) {
    if (kind.value_or(seen) != seen) Object("its type or shape changes");
    kind = seen;
  }
  // One that nothing reads holds nothing.
  VariableKind Kind() const { return kind.value_or(VariableKind{.shape = {0}}); }

  std::optional<VariableKind> kind;
  std::string flaw;
  bool claimed = false;
  ConstantPtr initial_value;
};
using Findings = std::map<VariableName, Finding>;

int Bind(Subgraph& subgraph, const VariableName& name, const VariableUse& use,
         const VariableKind& kind) {
  const int tensor = BindVariable(subgraph, name, use, kind);
  for (const int handle : use.handles) subgraph.tensors[handle].is_handle = true;
  return tensor;
}

// What `node` makes of the tensor, from the stored shapes of its inputs.
std::optional<Shape> ShapeFrom(const Subgraph& subgraph, int node, int tensor,
                               const Capabilities& capabilities) {
  GraphBuilder builder;
  Lowering lowering(builder, subgraph, capabilities,
                    [&](int input) { return InputValue{subgraph.tensors[input].shape}; });
  return lowering.Lower(node).ok() ? std::optional(lowering.ShapeOf(tensor)) : std::nullopt;
}

// A tensor of unknown rank is stored as a scalar too, so this follows it back to tensors with axes.
bool IsSurelyScalar(const Subgraph& subgraph, int tensor, const Capabilities& capabilities) {
  std::set<int> seen = {tensor};
  for (std::vector<int> pending = {tensor}; !pending.empty();) {
    const int next = pending.back();
    pending.pop_back();
    const std::optional<int> producer = ProducerOf(subgraph, next);
    if (!producer || subgraph.tensors[next].is_variable) continue;
    if (ShapeFrom(subgraph, *producer, next, capabilities) != Shape()) return false;
    for (const int input : subgraph.nodes[*producer].inputs) {
      if (input >= 0 && subgraph.tensors[input].shape.empty() && seen.insert(input).second)
        pending.push_back(input);
    }
  }
  return subgraph.tensors[tensor].shape.empty();
}

// The host reads a variable in the stored shape of the result, unless that has no axes.
bool KeepsItsKind(const Subgraph& bound, const VariableUse& use, const VariableKind& kind,
                  const Capabilities& capabilities) {
  const auto fits = [&](int value) {
    const TensorInfo& info = bound.tensors[value];
    return info.type == kind.type &&
           (info.constant == nullptr || ElementCount(info.shape) == ElementCount(kind.shape)) &&
           (!kind.shape.empty() || IsSurelyScalar(bound, value, capabilities));
  };
  const auto lowers = [&](const auto& call) {
    const int operand = bound.nodes[call.first].inputs.back();
    return !kind.shape.empty() || ShapeFrom(bound, call.first, operand, capabilities).has_value();
  };
  return std::ranges::all_of(use.values, fits) && std::ranges::all_of(use.calls, lowers);
}

class Survey {
 public:
  Survey(const Session& session, host::Context& own, Findings& findings)
      : session_(session), own_(own), findings_(findings) {}

  absl::Status Run() {
    RETURN_IF_ERROR(host::ForEachSubgraph(own_, [&](host::Context& one) { return Read(one); }));
    // A variable that goes back to the host changes what can be told of the others.
    for (auto left = Candidates(), before = left + 1; left > 0 && left < before;) {
      for (const User& user : users_) Check(user, session_.capabilities());
      before = std::exchange(left, Candidates());
    }
    if (Candidates() == 0) return absl::OkStatus();
    return host::ForEachSubgraph(own_, [&](host::Context& one) { return Try(one); });
  }

 private:
  // A subgraph with variables, from our own on.
  struct User {
    const host::Context* context;
    Subgraph subgraph;
    std::map<VariableName, VariableUse> uses;
  };

  Finding* Candidate(const VariableName& name) {
    const auto found = findings_.find(name);
    return found != findings_.end() && found->second.flaw.empty() ? &found->second : nullptr;
  }
  ptrdiff_t Candidates() const {
    return std::ranges::count_if(findings_,
                                 [](const auto& one) { return one.second.flaw.empty(); });
  }

  absl::Status Read(host::Context& context) {
    reached_own_ |= &context == &own_;
    for (const VariableName& name : host::VariablesInUse(context)) {
      if (Finding* finding = Candidate(name))
        finding->Object("the host or another delegate had set it up before litegpu came");
    }
    ASSIGN_OR_RETURN(host::ReadResult read, host::ReadSubgraph(context));
    User user{&context, std::move(read.subgraph), {}};
    const VariableUses uses = FindVariableUses(user.subgraph);
    if (uses.by_name.empty() && uses.flaw.empty()) return absl::OkStatus();
    const bool runs_once = host::RunsOnce(context);
    const bool is_body = !runs_once && host::CallerOf(context);
    for (auto& [name, finding] : findings_) {
      finding.Object(uses.flaw);
      const auto use = uses.by_name.find(name);
      if (use == uses.by_name.end()) continue;
      if (!reached_own_) finding.Object("an earlier subgraph has left it there");
      // A body is part of its caller.
      if (is_body && !use->second.is_op_state) continue;
      Note(user.subgraph, use->second, runs_once, finding);
      user.uses.insert(*use);
    }
    if (reached_own_ && !user.uses.empty()) users_.push_back(std::move(user));
    return absl::OkStatus();
  }

  static void Note(const Subgraph& subgraph, const VariableUse& use, bool runs_once,
                   Finding& finding) {
    finding.Object(use.flaw);
    for (const VariableKind& kind : use.kinds) finding.Expect(kind);
    if (subgraph.AnyDynamic(use.reads) || subgraph.AnyDynamic(use.values))
      finding.Object("its size is open");
    if (runs_once && !use.values.empty())
      finding.initial_value = subgraph.tensors[use.values.back()].constant;
  }

  Subgraph WithCandidatesBound(const User& user) {
    Subgraph bound = user.subgraph;
    for (const auto& [name, use] : user.uses) {
      if (const Finding* finding = Candidate(name)) Bind(bound, name, use, finding->Kind());
    }
    return bound;
  }

  void Check(const User& user, const Capabilities& capabilities) {
    const Subgraph bound = WithCandidatesBound(user);
    Capabilities strict = capabilities;
    strict.limits_all_tensors = true;
    for (const auto& [name, use] : user.uses) {
      Finding* const finding = Candidate(name);
      if (finding == nullptr) continue;
      for (const int node : use.nodes)
        finding->Object(std::string(DryRun(bound, node, strict).status().message()));
      if (finding->kind && finding->flaw.empty() &&
          !KeepsItsKind(bound, use, *finding->kind, capabilities))
        finding->Object("its type or shape may change");
    }
  }

  absl::Status Try(host::Context& context) {
    const auto user = std::ranges::find(users_, &context, &User::context);
    if (user == users_.end()) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        const Claim claim,
        ClaimNodes(session_, context, std::make_shared<Subgraph>(WithCandidatesBound(*user)),
                   /*may_plan=*/false));
    for (const auto& [name, use] : user->uses) {
      Finding& finding = findings_[name];
      for (const int node : use.nodes) {
        if (!user->subgraph.nodes[node].Is(builtin::kVarHandle))
          finding.claimed |= claim.reasons[node].empty();
        // The host's loop would use the host's variable.
        if (use.calls.contains(node) && !claim.reasons[node].empty())
          finding.Object(
              absl::StrCat(NodeLabel(user->subgraph, node), " does: ", claim.reasons[node]));
      }
    }
    return absl::OkStatus();
  }

  const Session& session_;
  host::Context& own_;
  Findings& findings_;
  bool reached_own_ = false;
  std::vector<User> users_;
};

// The host has no kernel for it, so there is nothing to decide.
bool CanOnlyBeOurs(const Subgraph& subgraph, const VariableUse& use) {
  return use.is_op_state && use.flaw.empty() && subgraph.nodes[use.nodes.front()].host_lacks;
}

std::shared_ptr<Variable> NewVariable(const VariableName& name, const VariableUse& use,
                                      const Finding& finding) {
  auto variable =
      std::make_shared<Variable>(name.Label(), finding.Kind().type, finding.Kind().shape);
  variable->has_value = use.is_op_state && use.initial_value == nullptr;
  variable->initial_value = use.initial_value;
  if (finding.initial_value != nullptr &&
      std::ssize(finding.initial_value->bytes()) == variable->contents.bytes())
    variable->initial_value = finding.initial_value;
  return variable;
}

void Hold(VariableStore& store, host::Context& context, Subgraph& subgraph,
          const VariableName& name, const VariableUse& use, const std::shared_ptr<Variable>& held) {
  const int tensor = Bind(subgraph, name, use, {held->type, held->shape});
  subgraph.tensors[tensor].variable = held;
  for (int own = tensor + 1; own < std::ssize(subgraph.tensors); ++own) {
    TensorInfo& info = subgraph.tensors[own];
    const VariableName of_node = {absl::StrCat(info.name, " ", own - tensor, " in subgraph ",
                                               host::IndexOf(context).value_or(0)),
                                  name.name};
    info.variable = store.Find(host::FirstSubgraph(context), of_node);
    if (info.variable != nullptr) continue;
    info.variable = std::make_shared<Variable>(info.name, info.type, info.shape);
    info.variable->has_value = true;
    store.Add(host::FirstSubgraph(context), of_node, info.variable);
  }
}

}  // namespace

absl::Status AdoptVariables(const Session& session, host::Context& context, Subgraph& subgraph) {
  const VariableUses uses = FindVariableUses(subgraph);
  if (uses.by_name.empty()) return absl::OkStatus();
  const host::Context* const interpreter = host::FirstSubgraph(context);
  VariableStore& store = session.variables();
  Findings findings;
  for (const auto& [name, use] : uses.by_name) {
    if (store.Find(interpreter, name) == nullptr && !CanOnlyBeOurs(subgraph, use))
      findings[name] = {};
  }
  if (!findings.empty()) RETURN_IF_ERROR(Survey(session, context, findings).Run());

  for (const auto& [name, use] : uses.by_name) {
    std::shared_ptr<Variable> variable = store.Find(interpreter, name);
    if (variable == nullptr) {
      Finding& finding = findings[name];
      if (CanOnlyBeOurs(subgraph, use)) {
        finding.Expect(use.kinds.front());
      } else if (!finding.claimed) {
        finding.Object(
            "no partition that uses it is large enough to pay for its copies; placement=all "
            "takes it");
      }
      if (!finding.flaw.empty()) {
        for (const int node : use.nodes)
          subgraph.nodes[node].flaw =
              absl::StrCat(name.Label(), " stays on the CPU: ", finding.flaw);
        continue;
      }
      variable = NewVariable(name, use, finding);
      store.Add(interpreter, name, variable);
    }
    Hold(store, context, subgraph, name, use, variable);
  }
  return absl::OkStatus();
}

void AnchorVariables(host::Context& context, const Subgraph& subgraph) {
  using Variables = std::vector<std::shared_ptr<Variable>>;
  constexpr auto kFree = +[](host::Context*, void* data) { delete static_cast<Variables*>(data); };
  Variables variables;
  for (const TensorInfo& info : subgraph.tensors) {
    if (info.variable != nullptr) variables.push_back(info.variable);
  }
  for (const int index : subgraph.order) {
    if (!VariableBytes(subgraph, index)) continue;
    const auto [node, registration] = host::NodeAt(context, index);
    if (registration->free == kFree) return;
    if (registration->free != nullptr || node->user_data != nullptr) continue;
    node->user_data = new Variables(std::move(variables));
    registration->free = kFree;
    return;
  }
}

}  // namespace litegpu
