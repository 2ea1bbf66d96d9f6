#include "conformance/random_loop.h"

#include <cstddef>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "conformance/case.h"

namespace litegpu::conformance {
namespace {

// The arguments of every subgraph are an index, three squares of 4 by 4, and squares to pick from
// by that index. A loop also carries squares to write into, and its limit.
class LoopGenerator {
 public:
  explicit LoopGenerator(uint64_t seed) : random_(seed) {}

  std::string Run() {
    const size_t length = Below(4) == 0 ? 400 : 6;
    const char* kind = Below(2) == 0 ? "?" : "";
    const std::string limit = absl::Substitute("$0i32[]{$1}", kind, length - Below(7));
    const std::string loop = While(
        absl::Substitute("?i32[4,4] i32[4,4] i32[4,4] i32[$0,4,4] i32[$0,4,4] $1", length, limit),
        /*depth=*/0);
    return absl::StrCat(loop, kBetweenSubgraphs, absl::StrJoin(subgraphs_, kBetweenSubgraphs));
  }

 private:
  struct Body {
    // Gives the name of the first of its results.
    std::string Add(const std::string& node, int new_results = 1) {
      nodes.push_back(node);
      results += new_results;
      return absl::StrCat("%", results - new_results);
    }
    std::string Text(const std::string& returned) const {
      return absl::StrCat(absl::StrJoin(nodes, " ; "), " ; RETURN ", returned);
    }

    std::vector<std::string> nodes;
    std::vector<std::string> squares = {"<1", "<2", "<3"};
    int results = 0;
  };

  size_t Below(size_t end) { return random_() % end; }
  std::string Square(const Body& body) { return body.squares[Below(body.squares.size())]; }

  std::string Squares(const Body& body, int count) {
    std::vector<std::string> squares(count);
    for (std::string& square : squares) square = Square(body);
    return absl::StrJoin(squares, " ");
  }

  // Gives the number of the first, which must be taken before those of the subgraphs within.
  size_t TwoSubgraphs() {
    subgraphs_.resize(subgraphs_.size() + 2);
    return subgraphs_.size() - 1;
  }

  std::string While(const std::string& operands, int depth) {
    const size_t first = TwoSubgraphs();
    subgraphs_[first - 1] =
        absl::StrCat(Below(3) == 0 ? "NOT_EQUAL" : "LESS", " <0 <6 -> bool ; RETURN %0");
    Body body = Work(depth);
    const std::string counter = body.Add("ADD <0 i32[]{1} -> i32");
    const std::string row =
        body.Add(absl::Substitute("RESHAPE $0 i32{1,4,4} -> i32", Square(body)));
    const std::string start = body.Add("PACK <0 i32[]{0} i32[]{0} -> i32 values_count=3");
    const std::string written =
        body.Add(absl::Substitute("DYNAMIC_UPDATE_SLICE <5 $0 $1 -> i32", row, start));
    // The host's kernel goes wrong where an argument is given back as it is at another position.
    for (int i = 0; i < 3; ++i)
      body.squares[i] = body.Add(absl::Substitute("REVERSE_V2 <$0 i32{0} -> i32", i + 1));
    subgraphs_[first] =
        body.Text(absl::Substitute("$0 $1 <4 $2 <6", counter, Squares(body, 3), written));
    return absl::Substitute(
        "WHILE i32[]{0} $0 -> i32 i32 i32 i32 i32 i32 i32 cond_subgraph_index=$1 "
        "body_subgraph_index=$2",
        operands, first, first + 1);
  }

  void AddBranches(Body& body, int depth) {
    const size_t first = TwoSubgraphs();
    for (const size_t side : {first - 1, first}) {
      const Body branch = Work(depth);
      subgraphs_[side] = branch.Text(branch.squares.back());
    }
    const std::string sum = body.Add(absl::Substitute("SUM $0 i32{0,1} -> i32", Square(body)));
    const std::string parity = body.Add(absl::Substitute("FLOOR_MOD $0 i32[]{2} -> i32", sum));
    const std::string odd = body.Add(absl::Substitute("EQUAL $0 i32[]{1} -> bool", parity));
    body.squares.push_back(body.Add(
        absl::Substitute("IF $0 <0 $1 <4 -> i32 then_subgraph_index=$2 else_subgraph_index=$3", odd,
                         Squares(body, 3), first, first + 1)));
  }

  void AddLoop(Body& body, int depth) {
    const std::string limit = Below(2) == 0 ? "i32[]{2}" : body.Add("FLOOR_MOD <0 i32[]{3} -> i32");
    const std::string operands = absl::Substitute("$0 <4 #i32[2,4,4] $1", Squares(body, 3), limit);
    const int counter = body.results;
    body.Add(While(operands, depth), 7);
    for (int i = 1; i <= 3; ++i) body.squares.push_back(absl::StrCat("%", counter + i));
  }

  void AddStep(Body& body) {
    const std::vector<const char*> moves = {"TRANSPOSE $0 i32{1,0}", "REVERSE_V2 $0 i32{1}",
                                            "GATHER <4 <0", "MAXIMUM $0 $1"};
    const std::vector<const char*> sums = {"ADD $0 $1", "SUB $0 <0", "MUL $0 $1",
                                           "CUMSUM $0 i32[]{0}"};
    const bool grows = Below(2) == 0;
    const std::string a = Square(body);
    const std::string b = Square(body);
    const std::string result = body.Add(
        absl::StrReplaceAll((grows ? sums : moves)[Below(4)], {{"$0", a}, {"$1", b}}) + " -> i32");
    body.squares.push_back(
        grows ? body.Add(absl::Substitute("FLOOR_MOD $0 i32[]{1009} -> i32", result)) : result);
  }

  Body Work(int depth) {
    constexpr int kDeepest = 2;
    Body body;
    for (size_t steps = 2 + Below(4); steps > 0; --steps) {
      const size_t kind = Below(depth == 0 ? 6 : 16);
      if (kind > 1 || depth == kDeepest) {
        AddStep(body);
      } else if (kind == 0) {
        AddBranches(body, depth + 1);
      } else {
        AddLoop(body, depth + 1);
      }
    }
    return body;
  }

  std::mt19937_64 random_;
  std::vector<std::string> subgraphs_;
};

}  // namespace

std::string RandomLoop(uint64_t seed) { return LoopGenerator(seed).Run(); }

}  // namespace litegpu::conformance
