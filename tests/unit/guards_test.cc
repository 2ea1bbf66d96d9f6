#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/kernels/catalog.h"
#include "common/kernels/scheduler.h"
#include "common/passes/passes.h"
#include "common/runtime/guard_records.h"
#include "conformance/case.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

// Without the passes that would leave such small tensors unstored.
Graph Narrowed(const std::string& text, int max_bindings = 8, const PrecisionPolicy& policy = {}) {
  Graph graph = conformance::Case::Parse(text, 0).value().Lower().value().graph;
  graph.policy = policy;
  FuseElementwise(graph, max_bindings);
  FuseAttention(graph, max_bindings, /*keys_in_place=*/false);
  RemoveDeadOps(graph);
  NarrowToHalf(graph, max_bindings);
  return graph;
}

bool FirstIsHalf(const Graph& graph) {
  EXPECT_GT(graph.ops.size(), 1) << "only the output is stored";
  return graph.values[graph.ops.front().destination.value].narrowed;
}

constexpr char kProduct[] = "FULLY_CONNECTED %0 #f32[8,8] _";

bool IsHalf(const std::string& first, const std::string& readers = kProduct) {
  return FirstIsHalf(Narrowed(absl::StrCat(first, " -> f32 ; ", readers, " -> f32")));
}

TEST(HalfStorage, LeavesTheRangeToTheGuard) {
  for (const char* first : {"RELU f32[4,8]", "SQUARE f32[4,8]", "EXP f32[4,8]", "RSQRT f32[4,8]",
                            "CAST i32[4,8]", "ADD f32[4,8] #f32[8]~-1e9:0"})
    EXPECT_TRUE(IsHalf(first)) << first;
}

TEST(HalfStorage, KeepsSums) {
  EXPECT_FALSE(IsHalf("SUM f32[4,8,3] i32{2}"));
  EXPECT_FALSE(IsHalf("CUMSUM f32[4,8] i32[]{1}"));
  EXPECT_FALSE(IsHalf("SCATTER_ND i32[3,1]~0:3 f32[3,8] i32{4,8}"));
}

TEST(HalfStorage, KeepsLogitsAndMasks) {
  EXPECT_FALSE(IsHalf("RELU f32[4,8]", "SOFTMAX %0"));
  EXPECT_FALSE(IsHalf("L2_NORMALIZATION f32[5,7]",
                      "BATCH_MATMUL f32[2,5,4] f32[2,4,7] -> f32 ; ADD %1 %0 -> f32 ; SOFTMAX %2 "
                      "-> f32 ; BATCH_MATMUL %3 f32[2,7,4]"));
}

TEST(HalfStorage, KeepsWhatLeadsToAStepBackToTheLastProduct) {
  const std::string first = "L2_NORMALIZATION f32[4,8]";
  EXPECT_FALSE(IsHalf(first, "ARG_MAX %0 i32{1} -> i32 ; CAST %1"));
  EXPECT_FALSE(IsHalf(first, "CUMSUM %0 i32[]{1} -> f32 ; FLOOR %1"));
  EXPECT_TRUE(IsHalf(first, absl::StrCat(kProduct, " -> f32 ; FLOOR %1")));
}

TEST(HalfStorage, KeepsPowersThatLeadToADivision) {
  const std::string by_sum = "SUM %0 i32{1} -> f32 keep_dims=1 ; DIV %0 %1";
  EXPECT_FALSE(IsHalf("EXP f32[4,8]", by_sum));
  EXPECT_FALSE(IsHalf("SQUARE f32[4,8]", by_sum));
  EXPECT_TRUE(IsHalf("RELU f32[4,8]", by_sum));
}

TEST(HalfStorage, KeepsBytesThatAreReadAsAnotherType) {
  EXPECT_FALSE(
      IsHalf("L2_NORMALIZATION f32[4,8]", "BITCAST %0 -> i32 ; SUM %1 i32{1} -> i32 ; CAST %2"));
}

TEST(HalfStorage, KeepsImagesFewChannelsAndGates) {
  const auto convolves_to_half = [](int side, int in, int out) {
    return IsHalf(absl::StrCat("CONV_2D f32[1,", side, ",", side, ",", in, "] #f32[", out, ",1,1,",
                               in, "] _"),
                  "TRANSPOSE %0 i32{0,3,1,2} -> f32 ; CUMSUM %1 i32[]{1}");
  };
  EXPECT_TRUE(convolves_to_half(4, 8, 32));
  EXPECT_FALSE(convolves_to_half(4, 3, 32));
  EXPECT_FALSE(convolves_to_half(4, 8, 8));
  EXPECT_FALSE(convolves_to_half(1, 8, 32));
  EXPECT_FALSE(IsHalf("RELU f32[1,4,4,3]", "CONV_2D %0 #f32[32,1,1,3] _"));
}

TEST(HalfStorage, KeepsPoolsOfFewChannelsOrToOnePixel) {
  const auto pools_to_half = [](int channels, int filter) {
    const Graph graph = Narrowed(absl::StrCat(
        "CONV_2D f32[1,4,4,8] #f32[", channels, ",1,1,8] _ -> f32 ; AVERAGE_POOL_2D %0 -> f32 ",
        "padding=VALID stride_w=1 stride_h=1 filter_w=", filter, " filter_h=", filter,
        " ; CUMSUM %1 i32[]{3} -> f32"));
    return graph.values[graph.ops.at(1).destination.value].narrowed;
  };
  EXPECT_TRUE(pools_to_half(32, 2));
  EXPECT_FALSE(pools_to_half(8, 2));
  EXPECT_FALSE(pools_to_half(32, 4));
}

TEST(HalfStorage, KeepsWhatHasNoBindingLeftForItsGuard) {
  const std::string text =
      absl::StrCat("ADD_N f32[4,8] f32[4,8] f32[4,8] -> f32 ; ", kProduct, " -> f32");
  EXPECT_TRUE(FirstIsHalf(Narrowed(text, 5)));
  EXPECT_FALSE(FirstIsHalf(Narrowed(text, 4)));
}

TEST(HalfStorage, WidensTheNodesWhoseGuardsFailedAndThenAll) {
  const std::string text = absl::StrCat("RELU f32[4,8] -> f32 ; ", kProduct, " -> f32");
  PrecisionPolicy own;
  own.Deoptimize({GuardFailure::Kind::kOverflow, {0}});
  EXPECT_FALSE(FirstIsHalf(Narrowed(text, 8, own)));
  PrecisionPolicy others;
  for (const int node : {5, 6, 7}) {
    EXPECT_TRUE(FirstIsHalf(Narrowed(text, 8, others)));
    others.Deoptimize({GuardFailure::Kind::kUnderflow, {node}});
  }
  EXPECT_FALSE(FirstIsHalf(Narrowed(text, 8, others)));
}

// The weights are spoilt between the plans, so a second scan would show.
TEST(HalfStorage, APlanForAnotherShapeReadsNoWeights) {
  const Target target = {.device = {.limits = {.binding_bytes = 1 << 30}}, .half_storage = true};
  for (const char* variant : {"gemm_register", "winograd"}) {
    std::vector<float> weights(size_t{32} * 9 * 32, 1);
    const auto constant = std::make_shared<Constant>(std::as_bytes(std::span(weights)));
    const auto weight_keys = [&](int side) {
      Graph graph = Narrowed(
          absl::StrCat("CONV_2D f32[1,", side, ",8,32] #f32[32,3,3,32] _ -> f32 padding=SAME"));
      const Op op = graph.ops.front();
      graph.values[op.inputs[MatMul::kWeights].operands().front().value].constant = constant;
      Scheduler scheduler(graph, target);
      EXPECT_EQ(scheduler.Schedule(op, {FindVariant(variant), FindVariant(variant)->plain}),
                absl::OkStatus());
      std::vector<Digest> keys;
      for (const Dispatch& dispatch : scheduler.dispatches()) {
        for (const PackedConstants& constants : dispatch.constants) keys.push_back(constants.Key());
      }
      return keys;
    };
    const std::vector<Digest> first = weight_keys(8);
    std::ranges::fill(weights, 1e30F);
    EXPECT_EQ(weight_keys(12), first) << variant;
  }
}

// No driver at hand flushes float16 products, so the records are written here.
TEST(GuardRecords, HalfSumsThatAreAllZeroNeedASourceThatIs) {
  constexpr ValueId kSource = 3;
  std::vector<Dispatch> dispatches(2);
  dispatches[0].bindings = {{kSource, /*written=*/true}};
  dispatches[0].guard = {.narrowed = true};
  dispatches[1].guard = {.narrowed = true, .sums = Guard::Sums::kHalf, .source = kSource};
  dispatches[1].origins = {7};
  const GuardRecords guards(dispatches, /*alignment=*/64);
  std::vector<int32_t> words(guards.bytes() / sizeof(int32_t));
  const std::byte* records = std::as_bytes(std::span(words)).data();
  EXPECT_FALSE(guards.FirstFailure(records).has_value());
  words[Guard::kStoreFlags + Guard::kOrdinary] = 1;
  const GuardFailure failure =
      guards.FirstFailure(records).value_or(GuardFailure{GuardFailure::Kind::kWinograd, {}});
  EXPECT_EQ(failure.kind, GuardFailure::Kind::kUnderflow);
  EXPECT_EQ(failure.origins, std::vector{7});
}

}  // namespace
}  // namespace litegpu
