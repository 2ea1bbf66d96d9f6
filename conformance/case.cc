#include "conformance/case.h"

#include <algorithm>
#include <memory>
#include <random>
#include <utility>

#include "absl/status/status.h"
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
  body->plan = {0};
  body->inputs = {0, 1};
  body->outputs = {2};
  node.body = body;
  return Describe(body->nodes[0], std::get<std::string>(op), {});
}

class Parser {
 public:
  Parser(absl::string_view text, uint64_t seed) : random_(DigestOf(text).first ^ seed) {}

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
    subgraph.plan.push_back(static_cast<int>(subgraph.nodes.size()));
    subgraph.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  Case Finish() && {
    std::ranges::copy_if(results_, std::back_inserter(case_.subgraph.outputs), [&](int tensor) {
      return !case_.states.contains(tensor) && (kept_.contains(tensor) || !read_.contains(tensor));
    });
    return std::move(case_);
  }

 private:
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

  std::mt19937_64 random_;
  Case case_;
  std::vector<int> results_;
  std::set<int> read_;
  std::set<int> kept_;
};

}  // namespace

absl::StatusOr<Case> Case::Parse(absl::string_view text, uint64_t seed) {
  Parser parser(text, seed);
  for (const absl::string_view node : absl::StrSplit(text, ';'))
    RETURN_IF_ERROR(parser.AddNode(node));
  return std::move(parser).Finish();
}

absl::StatusOr<Stage> Case::Lower(bool int64) const {
  const std::vector<int> producers = ConstantProducers(subgraph);
  std::vector<int> outputs = subgraph.outputs;
  outputs.insert(outputs.end(), states.begin(), states.end());
  return LowerStage({subgraph, producers, subgraph.plan, outputs}, 0, {.int64 = int64},
                    [&](int tensor) {
                      return HostTensor{subgraph.tensors[tensor].shape, data.at(tensor).data()};
                    });
}

}  // namespace litegpu::conformance
