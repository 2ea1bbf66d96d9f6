#include "conformance/building.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/base/status.h"
#include "common/kernels/catalog.h"
#include "conformance/corners.h"

namespace litegpu::conformance {

namespace {

const Variant* VariantOfCase(const Case& test) {
  return test.Has("variant") ? FindVariant(test.directives.at("variant")) : nullptr;
}

// "a=1,b=2"
absl::StatusOr<NamedValues> ParseValues(absl::string_view text) {
  NamedValues values;
  for (const absl::string_view item : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const std::pair<std::string, absl::string_view> parts = absl::StrSplit(item, '=');
    if (!absl::SimpleAtoi(parts.second, &values[parts.first]))
      return Invalid("'", item, "' is no NAME=NUMBER");
  }
  return values;
}

absl::StatusOr<Choice> ChoiceOfCase(const Case& test, const Variant& variant, const Op& op,
                                    const Graph& graph, const Target& target) {
  if (test.Has("corner")) {
    int corner = 0;
    if (!absl::SimpleAtoi(test.directives.at("corner"), &corner) || corner < 0 ||
        corner >= kCorners)
      return Invalid("the corner is unknown");
    return CornerOf(variant, corner, op, graph, target);
  }
  ASSIGN_OR_RETURN(const NamedValues changes,
                   ParseValues(test.Has("choice") ? test.directives.at("choice") : ""));
  ASSIGN_OR_RETURN(Choice choice, DefaultChoice(variant, op, target.device).With(changes));
  Graph scratch = graph;
  RETURN_IF_ERROR(Scheduler(scratch, target).Schedule(op, choice));
  return choice;
}

}  // namespace

Graph Optimized(const Case& test, const Graph& graph, DeviceEngine& engine) {
  constexpr int kMostBindings = 16;
  engine.target().half_storage = test.Has("fp16");
  PassOptions passes = PassOptionsFor(engine.target());
  // A forced variant needs its op, whether or not the device would have fused it.
  if (const Variant* variant = VariantOfCase(test)) {
    passes.max_bindings = kMostBindings;
    passes.keys_in_place |= absl::StartsWith(variant->name, "attention_m");
    passes.fold_mirrored_padding = true;
    passes.fuse_small_layers = true;
    passes.has_kernel = variant->applies;
  }
  Graph optimized = graph;
  Optimize(optimized, passes);
  return optimized;
}

absl::StatusOr<std::unique_ptr<Executable>> BuildAsAsked(const Case& test, const Graph& graph,
                                                         DeviceEngine& engine,
                                                         std::string& forced) {
  int64_t& binding_bytes = engine.target().device.limits.binding_bytes;
  const absl::Cleanup restore = [&, own = binding_bytes] { binding_bytes = own; };
  if (test.Has("binding") && !absl::SimpleAtoi(test.directives.at("binding"), &binding_bytes))
    return Invalid("the size of a binding is no number");
  if (!test.Has("variant")) return engine.Build(graph, nullptr);
  const Variant* variant = VariantOfCase(test);
  if (variant == nullptr) return Invalid("the variant is unknown");
  absl::StatusOr<Choice> choice = Invalid(variant->name, " applies to no op of the case");
  bool reached = false;
  absl::StatusOr<std::unique_ptr<Executable>> executable =
      engine.Build(graph, [&](const Op& op, const Graph& current) -> std::optional<Choice> {
        if (choice.ok() || !variant->applies(op)) return std::nullopt;
        reached = true;
        choice = ChoiceOfCase(test, *variant, op, current, engine.target());
        return choice.ok() ? std::optional(*choice) : std::nullopt;
      });
  // An earlier op may have been too much for the device.
  if (!reached) RETURN_IF_ERROR(executable.status());
  RETURN_IF_ERROR(choice.status());
  forced = absl::StrCat(" (", choice->ToString(), ")");
  return executable;
}

}  // namespace litegpu::conformance
