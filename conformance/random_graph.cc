#include "conformance/random_graph.h"

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "common/shape/shape.h"

namespace litegpu::conformance {
namespace {

std::string List(const Dims& values) { return absl::StrJoin(values, ","); }

// Every tensor has four axes.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  std::string Run() {
    const Shape shape = {Pick({1, 2}), Pick({1, 4, 7}), Pick({3, 8}), Pick({1, 3, 4, 8, 17})};
    Add(absl::StrCat("NEG f32[", List(shape), "]"), shape);
    for (int64_t steps = Pick({3, 5, 8, 12}); steps > 0; --steps)
      Step(Below(3) == 0 ? Below(shapes_.size()) : shapes_.size() - 1);
    if (Below(3) == 0) {
      Remember(Below(shapes_.size()));
    } else if (Below(3) == 0) {
      Select();
    }
    return absl::StrJoin(nodes_, " ; ");
  }

 private:
  size_t Below(size_t end) { return random_() % end; }
  int64_t Pick(const Dims& values) { return values[Below(values.size())]; }
  const char* Word(const std::vector<const char*>& words) { return words[Below(words.size())]; }

  void Add(const std::string& node, const Shape& shape, const std::string& attributes = "") {
    nodes_.push_back(absl::StrCat(node, " -> ", Below(6) == 0 ? "+" : "", "f32[", List(shape), "] ",
                                  attributes));
    shapes_.push_back(shape);
  }

  // An earlier result that broadcasts to `shape`, or else a new tensor that does.
  std::string Partner(Shape shape) {
    const size_t first = Below(shapes_.size());
    for (size_t i = first; i < shapes_.size() && first % 3 != 2; ++i) {
      if (std::ranges::equal(shapes_[i], shape,
                             [](int64_t a, int64_t b) { return a == b || a == 1; }))
        return absl::StrCat("%", i);
    }
    for (int64_t& size : shape) size = Pick({1, size});
    const char* kind = Word({"", "#"});
    return absl::StrCat(kind, "f32[", List(Subshape(shape, static_cast<int>(Below(4)), 4)), "]");
  }

  void Convolve(const std::string& x, Shape shape) {
    const int64_t size = Pick({1, 1, 3});
    const bool depthwise = Below(3) == 0;
    const int64_t inputs = std::exchange(shape[3], depthwise ? shape[3] : Pick({3, 8, 20}));
    const Shape filter = {depthwise ? 1 : shape[3], size, size, inputs};
    Add(absl::StrCat(depthwise ? "DEPTHWISE_" : "", "CONV_2D ", x, " #f32[", List(filter),
                     "]~-0.4:0.4 #f32[", shape[3], "]"),
        shape,
        absl::StrCat("padding=SAME stride_w=1 stride_h=1 activation=", Word({"NONE", "RELU6"})));
  }

  void Move(const std::string& x, Shape shape) {
    const auto axis = static_cast<int>(Below(4));
    Dims list(4);
    switch (Below(5)) {
      case 0:
        list = Iota(4);
        std::swap(shape[axis], shape[3 - axis / 2]);
        std::swap(list[axis], list[3 - axis / 2]);
        return Add(absl::StrCat("TRANSPOSE ", x, " i32{", List(list), "}"), shape);
      case 1:
        shape[axis] -= list[axis] = shape[axis] / 2;
        return Add(absl::StrCat("SLICE ", x, " i32{", List(list), "} i32{", List(shape), "}"),
                   shape);
      case 2:
        shape = {shape[0], shape[1] + 1, shape[2] + 2, shape[3]};
        return Add(absl::StrCat("PAD ", x, " i32[4,2]{0,0,0,1,1,1,0,0}"), shape);
      case 3:
        std::swap(shape[axis], shape[2]);
        return Add(absl::StrCat("RESHAPE ", x, " i32{", List(shape), "}"), shape);
      default:
        const auto twin = std::ranges::find(shapes_, shape) - shapes_.begin();
        shape[axis] *= 2;
        return Add(absl::StrCat("CONCATENATION ", x, " %", twin), shape,
                   absl::StrCat("axis=", axis));
    }
  }

  // Ends the graph with rows of the last result whose number depends on data. New inputs decide, as
  // a rounding could tip a decision.
  void Select() {
    const size_t x = shapes_.size() - 1;
    const int64_t cols = shapes_[x][3];
    const int64_t rows = ElementCount(shapes_[x]) / cols;
    // Each gives four results, of which the last lists rows.
    const char* choice = Word({
        "ABS i32[$0]~0:$1 -> i32 ; UNIQUE %$2 -> i32 i32 idx_out_type=2 ; ABS %$3 -> i32",
        "LESS f32[$0] f32[]{1} -> bool ; WHERE %$2 -> i64 ; CAST %$3 -> i32 ; "
        "RESHAPE %$4 i32{-1} -> i32",
        "NON_MAX_SUPPRESSION_V4 f32[$0,4] f32[$0] i32[]{9} f32[]{0.3} f32[]{0} -> i32 i32 ; "
        "RESHAPE %$3 i32{1} -> i32 ; SLICE %$2 i32{0} %$4 -> i32",
    });
    nodes_.push_back(absl::Substitute(choice, rows, rows - 1, x + 1, x + 2, x + 3));
    nodes_.push_back(absl::Substitute("RESHAPE %$0 i32{-1,$1} -> f32 ; GATHER %$2 %$3 -> f32", x,
                                      cols, x + 5, x + 4));
    nodes_.push_back(
        absl::Substitute(Word({"TANH %$0 -> f32", "SUM %$0 i32{0} -> f32",
                               "REDUCE_MAX %$0 i32{0} -> f32", "CONCATENATION %$0 %$0 -> f32"}),
                         x + 6));
  }

  void Step(size_t source) {
    const std::string x = absl::StrCat("%", source);
    Shape shape = shapes_[source];
    const size_t kind = Below(12);
    if (kind < 2)
      return Add(absl::StrCat(Word({"TANH ", "LOGISTIC ", "RELU ", "ABS ", "HARD_SWISH "}), x),
                 shape);
    if (kind < 5) {
      const char* op = Word({"ADD ", "SUB ", "MUL ", "MAXIMUM "});
      return Add(absl::StrCat(op, x, " ", Partner(shape)), shape);
    }
    if (kind < 7) return Convolve(x, shape);
    if (kind < 10) return Move(x, shape);
    if (kind == 10) return Add("SOFTMAX " + x, shape, "beta=1.0");
    const size_t axis = Below(4);
    shape[axis] = 1;
    Add(absl::StrCat(Word({"MEAN ", "MEAN ", "REDUCE_MAX "}), x, " i32{", axis, "}"), shape,
        "keep_dims=1");
  }

  // Joins a result with a variable, which then takes the one or the other. It comes last, as no
  // other step may pick the handle.
  void Remember(size_t source) {
    const std::string tensor = absl::StrCat("f32[", List(shapes_[source]), "]");
    const size_t handle = shapes_.size();
    nodes_.push_back(absl::StrCat("VAR_HANDLE &", tensor));
    nodes_.push_back(absl::StrCat("READ_VARIABLE %", handle, " -> ", tensor));
    const char* op = Word({"ADD", "MAXIMUM"});
    nodes_.push_back(absl::StrCat(op, " %", handle + 1, " %", source, " -> +", tensor));
    nodes_.push_back(
        absl::StrCat("ASSIGN_VARIABLE %", Below(2) == 0 ? source : handle + 2, " -> %", handle));
  }

  std::mt19937_64 random_;
  std::vector<std::string> nodes_;
  std::vector<Shape> shapes_;
};

}  // namespace

std::string RandomGraph(uint64_t seed) { return Generator(seed).Run() + " @random"; }

std::string Shrink(const std::string& text, absl::FunctionRef<bool(const std::string&)> fails) {
  std::vector<std::string> nodes = absl::StrSplit(text, " ; ");
  const auto attempt = [&](const std::vector<std::string>& shorter) {
    const bool failed = !shorter.empty() && fails(absl::StrJoin(shorter, " ; "));
    if (failed) nodes = shorter;
    return failed;
  };
  while (attempt({nodes.begin(), nodes.end() - 1})) {
  }
  // A node that only stands for a new input keeps the numbers of the others.
  for (size_t i = 0; i + 1 < nodes.size(); ++i) {
    const bool has_shape = absl::StrContains(nodes[i].substr(nodes[i].rfind('>') + 1), "f32[");
    if (nodes[i].starts_with("VAR_HANDLE") || !has_shape) continue;
    const size_t open = nodes[i].rfind('[') + 1;
    std::vector<std::string> simpler = nodes;
    simpler[i] = absl::Substitute("RESHAPE f32[$0] i32{$0} -> f32[$0]",
                                  nodes[i].substr(open, nodes[i].rfind(']') - open));
    attempt(simpler);
  }
  return absl::StrJoin(nodes, " ; ");
}

}  // namespace litegpu::conformance
