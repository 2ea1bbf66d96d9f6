#include "conformance/case.h"

#include <algorithm>
#include <memory>
#include <random>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/digest.h"
#include "common/base/status.h"
#include "conformance/tensor_text.h"
#include "delegate/ops/table.h"

namespace litegpu::conformance {
namespace {

absl::StatusOr<Attribute> ParseAttribute(absl::string_view text) {
  int64_t integer = 0;
  double real = 0;
  if (absl::SimpleAtoi(text, &integer)) return integer;
  if (absl::SimpleAtod(text, &real)) return real;
  if (!absl::ConsumePrefix(&text, "{") || !absl::ConsumeSuffix(&text, "}"))
    return std::string(text);
  ASSIGN_OR_RETURN(std::vector<double> list, ParseNumbers(text));
  if (absl::StrContains(text, ".")) return list;
  return Dims(list.begin(), list.end());
}

// Looks the op up, and sets its options.
absl::Status Describe(Node& node, absl::string_view op, const Attributes& attributes) {
  const OpSpec* spec = FindOp(op);
  Identify(node, spec != nullptr ? spec->op : Custom(op));
  if (spec == nullptr) return absl::OkStatus();
  return WithContext(op, SetFields(spec->lower.NewOptions(node), attributes, OtherNames::kRefuse));
}

// One op on two arguments: a composite's on its inputs, any other's on scalars.
absl::Status AddBody(Node& node, const Attribute& op, const TensorInfo& like) {
  if (!std::holds_alternative<std::string>(op)) return Invalid("a body is the name of an op");
  auto body = std::make_shared<Subgraph>();
  for (const char* name : {"arg0", "arg1", "result"})
    body->tensors.push_back(
        {name, like.type, node.Is(builtin::kStablehloComposite) ? like.shape : Shape()});
  body->nodes = {{.inputs = {0, 1}, .outputs = {2}}};
  body->order = {0};
  body->inputs = {0, 1};
  body->outputs = {2};
  body->ports = {body->inputs, body->outputs};
  node.bodies = {body};
  return Describe(body->nodes[0], std::get<std::string>(op), {});
}

class Parser {
 public:
  // `subgraphs` has the text of each, the case's own first.
  Parser(std::span<const absl::string_view> subgraphs, std::mt19937_64& random)
      : subgraphs_(subgraphs), random_(random) {}

  absl::StatusOr<Case> Parse(size_t index) && {
    index_ = index;
    for (absl::string_view node : absl::StrSplit(subgraphs_[index], ';')) {
      node = absl::StripAsciiWhitespace(node);
      RETURN_IF_ERROR(absl::ConsumePrefix(&node, "RETURN ") ? AddPorts(node) : AddNode(node));
    }
    if (index > 0 && !case_.subgraph.ports) return Invalid("subgraph ", index, " has no RETURN");
    std::ranges::copy_if(results_, std::back_inserter(case_.subgraph.outputs), [&](int tensor) {
      return !case_.states.contains(tensor) && (kept_.contains(tensor) || !read_.contains(tensor));
    });
    MarkConstantProducers(case_.subgraph);
    return std::move(case_);
  }

 private:
  absl::Status AddPorts(absl::string_view results) {
    Subgraph::Ports ports = {case_.subgraph.inputs, {}};
    for (const absl::string_view word : absl::StrSplit(results, ' ', absl::SkipEmpty())) {
      ASSIGN_OR_RETURN(ports.results.emplace_back(), AddOperand(word));
      kept_.insert(ports.results.back());
    }
    case_.subgraph.ports = std::move(ports);
    return absl::OkStatus();
  }

  // Their inputs are like the node's operands, less an IF's predicate.
  absl::Status AddCallees(Node& node) {
    const OptionFields fields = node.spec->lower.NewOptions(node);
    for (const OptionField& field : fields) {
      const auto given = case_.attributes.back().find(field.name);
      const int64_t index =
          given != case_.attributes.back().end() ? std::get<int64_t>(given->second) : 0;
      if (index <= static_cast<int64_t>(index_) || index >= std::ssize(subgraphs_))
        return Invalid(field.name, " must name a later subgraph");
      Parser inner(subgraphs_, random_);
      Subgraph& body = inner.case_.subgraph;
      for (const int operand : std::span(node.inputs).subspan(node.Is(builtin::kIf) ? 1 : 0)) {
        if (operand == Node::kAbsent) return Invalid("an operand is absent");
        body.inputs.push_back(static_cast<int>(body.tensors.size()));
        body.tensors.emplace_back(case_.subgraph.tensors[operand]).constant = nullptr;
      }
      ASSIGN_OR_RETURN(Case callee, std::move(inner).Parse(index));
      node.bodies.push_back(std::make_shared<Subgraph>(callee.subgraph));
      case_.directives.merge(callee.directives);
      case_.callees.push_back({case_.subgraph.nodes.size(), std::string(field.name),
                               std::make_shared<Case>(std::move(callee))});
    }
    return absl::OkStatus();
  }

  absl::Status AddNode(absl::string_view text) {
    Subgraph& subgraph = case_.subgraph;
    Node node;
    Attributes attributes;
    bool past_arrow = false;
    for (absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
      const bool directive = absl::ConsumePrefix(&word, "@");
      const std::pair<std::string, std::string> setting =
          absl::StrSplit(word, absl::MaxSplits('=', 1));
      if (directive) {
        case_.directives.insert(setting);
      } else if (node.op.empty()) {
        node.op = std::string(word);
      } else if (word == "->") {
        past_arrow = true;
      } else if (!setting.second.empty()) {
        ASSIGN_OR_RETURN(attributes[setting.first], ParseAttribute(setting.second));
      } else if (absl::ConsumePrefix(&word, "*")) {
        ASSIGN_OR_RETURN(const TensorText step, TensorText::Parse(word));
        node.intermediates.push_back(step.AddTo(subgraph));
      } else {
        ASSIGN_OR_RETURN((past_arrow ? node.outputs : node.inputs).emplace_back(),
                         past_arrow ? AddResult(word) : AddOperand(word));
      }
    }
    if (node.op == builtin::kVarHandle.name && node.inputs.size() == 1) AddVariable(node);
    if (node.inputs.empty() || node.outputs.empty())
      return Invalid("'", text, "' lacks operands or results");
    Attributes options = attributes;
    const auto body = options.extract("body");
    if (body) options["body"] = int64_t{0};
    RETURN_IF_ERROR(Describe(node, std::string(node.op), options));
    if (body) RETURN_IF_ERROR(AddBody(node, body.mapped(), subgraph.tensors[node.inputs[0]]));
    case_.attributes.push_back(attributes);
    if (IsControlFlow(node)) RETURN_IF_ERROR(AddCallees(node));
    subgraph.order.push_back(static_cast<int>(subgraph.nodes.size()));
    subgraph.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  // As BindVariable leaves it.
  void AddVariable(Node& handle) {
    handle.outputs = handle.inputs;
    case_.subgraph.tensors[handle.inputs[0]].is_variable = true;
    results_.push_back(handle.inputs[0]);
  }

  absl::StatusOr<int> AddResult(absl::string_view word) {
    if (word.front() == '%') return AddOperand(word);
    const bool kept = absl::ConsumePrefix(&word, "+");
    ASSIGN_OR_RETURN(const TensorText tensor, TensorText::Parse(word));
    results_.push_back(tensor.AddTo(case_.subgraph));
    if (kept) kept_.insert(results_.back());
    return results_.back();
  }

  absl::StatusOr<int> AddOperand(absl::string_view word) {
    if (word == "_") return Node::kAbsent;
    if (word.front() == '%' || word.front() == '<') {
      const std::vector<int>& earlier = word.front() == '%' ? results_ : case_.subgraph.inputs;
      size_t index = 0;
      if (!absl::SimpleAtoi(word.substr(1), &index) || index >= earlier.size())
        return Invalid("there is no ", word);
      read_.insert(earlier[index]);
      return earlier[index];
    }
    const bool state = absl::ConsumePrefix(&word, "&");
    const bool given = absl::ConsumePrefix(&word, "?");
    const bool constant = absl::ConsumePrefix(&word, "#");
    ASSIGN_OR_RETURN(const TensorText text, TensorText::Parse(word));
    const int tensor = text.AddTo(case_.subgraph);
    std::vector<std::byte> bytes = text.Elements(random_);
    TensorInfo& info = case_.subgraph.tensors[tensor];
    if (text.sparse) MakeSparse(info, bytes, random_);
    if (constant || (text.values && !given)) {
      info.constant = std::make_shared<Constant>(std::move(bytes));
      return tensor;
    }
    case_.data[tensor] = std::move(bytes);
    if (state)
      case_.states.insert(tensor);
    else
      case_.subgraph.inputs.push_back(tensor);
    return tensor;
  }

  std::span<const absl::string_view> subgraphs_;
  size_t index_ = 0;
  std::mt19937_64& random_;
  Case case_;
  std::vector<int> results_;
  std::set<int> read_;
  std::set<int> kept_;
};

}  // namespace

absl::StatusOr<Case> Case::Parse(absl::string_view text, uint64_t seed) {
  std::mt19937_64 random(DigestOf(text).first ^ seed);
  const std::vector<absl::string_view> subgraphs = absl::StrSplit(text, kBetweenSubgraphs);
  return Parser(subgraphs, random).Parse(0);
}

absl::StatusOr<Stage> Case::Lower(bool int64) const {
  std::vector<int> outputs = subgraph.outputs;
  outputs.insert(outputs.end(), states.begin(), states.end());
  return LowerStage({std::make_shared<Subgraph>(subgraph), subgraph.order, {}, outputs}, 0,
                    {.int64 = int64, .assumes_shapes = !Has("assumes_nothing")}, [&](int tensor) {
                      return InputValue{subgraph.tensors[tensor].shape, data.at(tensor).data()};
                    });
}

}  // namespace litegpu::conformance
