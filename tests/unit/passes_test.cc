#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/passes/passes.h"
#include "common/reference/reference.h"

#include "conformance/case.h"
#include "conformance/catalog.h"
#include "conformance/tolerance.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

using conformance::Case;

const PassOptions kAllPasses = {.max_bindings = 8,
                                .fold_mirrored_padding = true,
                                .fuse_small_layers = true,
                                .has_kernel = [](const Op&) { return true; }};

struct Lowered {
  explicit Lowered(const std::string& text)
      : test(Case::Parse(text, 0).value()), stage(test.Lower().value()) {}

  std::vector<std::vector<std::byte>> Run(const Graph& graph) const {
    std::vector<const std::byte*> inputs;
    inputs.reserve(stage.inputs.size());
    for (const Stage::Port& port : stage.inputs) inputs.push_back(test.data.at(port.tensor).data());
    std::vector<std::vector<std::byte>> results;
    std::vector<std::byte*> outputs;
    outputs.reserve(graph.outputs.size());
    for (const ValueId value : graph.outputs)
      outputs.push_back(results.emplace_back(graph.values[value].bytes()).data());
    EXPECT_TRUE(reference::RunGraph(graph, inputs, outputs).ok());
    return results;
  }

  Case test;
  Stage stage;
};

Graph Optimized(const std::string& text, const PassOptions& options = kAllPasses) {
  Graph graph = Lowered(text).stage.graph;
  Optimize(graph, options);
  return graph;
}

template <typename T>
bool IsOne(const Graph& graph) {
  return graph.ops.size() == 1 && graph.ops[0].As<T>() != nullptr;
}

TEST(Passes, KeepTheResultsOfEveryGraphOfTheCatalog) {
  for (const conformance::Entry& entry : conformance::Catalog(1)) {
    if (!absl::StrContains(entry.text, ";") || absl::StrContains(entry.text, "@variant")) continue;
    if (absl::StrContains(entry.text, "@invalid") || absl::StrContains(entry.text, "@out_of_range"))
      continue;
    const Lowered lowered(entry.text);
    const Graph& plain = lowered.stage.graph;
    const auto actual = lowered.Run(Optimized(entry.text));
    const auto expected = lowered.Run(plain);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(conformance::Tolerance::Of(plain, false, false)
                    .Compare(plain.values[plain.outputs[i]].type, actual[i], expected[i]),
                std::nullopt)
          << entry.text;
    }
  }
}

TEST(Passes, PadBiasActivationAndResidualJoinTheConvolution) {
  const Graph graph = Optimized(
      "PAD f32[1,4,4,8] i32[4,2]{0,0,1,1,1,1,0,0} -> f32 ; CONV_2D %0 #f32[8,3,3,8] #f32[8] -> f32 "
      "; ADD %1 <0 -> f32 ; HARD_SWISH %2 -> f32");
  ASSERT_TRUE(IsOne<Convolution>(graph));
  EXPECT_EQ(graph.ops[0].origins, (std::vector{0, 1, 2, 3}));
}

TEST(Passes, QuantisedPaddingJoinsTheConvolutionOnlyIfItReadsAsZero) {
  const auto padded_with = [](int fill) {
    return Optimized(absl::StrCat(
        "PADV2 i8(0.02,-5)[1,5,6,8] i32[4,2]{0,0,1,2,0,3,0,0} i8(0.02,-5)[]{", fill,
        "} -> i8(0.02,-5) ; CONV_2D %0 #i8(0.004/0)[6,3,3,8] #i32(0.00008/0)[6] -> i8(0.09,4)"));
  };
  EXPECT_TRUE(IsOne<Convolution>(padded_with(-5)));
  EXPECT_EQ(padded_with(0).ops.size(), 2);
}

TEST(Passes, MirroredPaddingJoinsAConvolutionWithNoOtherAndEnoughChannels) {
  const auto ops = [](int channels, const char* padding) {
    return Optimized(absl::StrCat("MIRROR_PAD f32[1,5,6,", channels,
                                  "] i32[4,2]{0,0,1,2,2,1,0,0} -> f32 mode=REFLECT ; "
                                  "CONV_2D %0 #f32[16,3,3,",
                                  channels, "] #f32[16] -> f32 padding=", padding))
        .ops.size();
  };
  EXPECT_EQ(ops(16, "VALID"), 1);
  EXPECT_EQ(ops(16, "SAME"), 2);
  EXPECT_EQ(ops(3, "VALID"), 2);
}

TEST(Passes, AQuantisedActivationsTableJoinsTheConvolution) {
  EXPECT_TRUE(IsOne<Convolution>(
      Optimized("CONV_2D i8(0.02,-5)[1,5,6,8] #i8(0.004/0)[8,1,1,8] #i32(0.00008/0)[8] -> "
                "i8(0.03,4) ; LOGISTIC %0 -> i8(0.00390625,-128)")));
}

TEST(Passes, AChainOfSharedMapsDoesNotGrowWithItsLength) {
  const auto longest_formula = [](int links) {
    GraphBuilder builder;
    Tensor counter = builder.Input(DataType::kFloat32, {1});
    for (int i = 0; i < links; ++i) {
      counter = counter + builder.Input(DataType::kFloat32, {1}) * 0.5;
      builder.Output(counter * builder.Input(DataType::kFloat32, {8}));
    }
    Graph graph = std::move(builder).Finish().value();
    Optimize(graph, {.max_bindings = 1000});
    size_t most = 0;
    for (const Op& op : graph.ops) most = std::max(most, op.epilogue.terms().size());
    return most;
  };
  EXPECT_EQ(longest_formula(40), longest_formula(20));
}

TEST(Passes, AnInt8SoftmaxIsOneOp) {
  EXPECT_TRUE(
      IsOne<RowReduce>(Optimized("SOFTMAX i8(0.1,3)[1,1000] -> i8(0.00390625,-128) beta=1")));
}

TEST(Passes, FusionStopsAtTheBindingLimit) {
  const std::string sum = "ADD_N f32[8] f32[8] f32[8] f32[8] f32[8] -> f32";
  EXPECT_EQ(Optimized(sum).ops.size(), 1);
  EXPECT_EQ(Optimized(sum, {.max_bindings = 4}).ops.size(), 2);
}

TEST(Passes, TransposesCancelAroundElementwiseOps) {
  EXPECT_TRUE(IsOne<Convolution>(
      Optimized("CONV_2D f32[1,4,5,3] #f32[8,1,1,3] _ -> f32 ; TRANSPOSE %0 i32{0,3,1,2} -> f32 ; "
                "LOGISTIC %1 -> f32 ; MUL %1 %2 -> f32 ; TRANSPOSE %3 i32{0,2,3,1} -> f32")));
}

TEST(Passes, ConcatenationAndSliceAreViews) {
  EXPECT_EQ(Optimized("SOFTMAX f32[3,8] -> f32 ; SLICE %0 i32{0,4} i32{3,4} -> f32 ; SOFTMAX %1 -> "
                      "f32 ; CONCATENATION %0 %2 -> f32 axis=1")
                .ops.size(),
            2);
}

TEST(Passes, SpaceToBatchPairsBecomeDilation) {
  const Graph graph = Optimized(
      "SPACE_TO_BATCH_ND f32[1,8,8,4] i32{2,2} i32[2,2]{2,2,2,2} -> f32 ; CONV_2D %0 #f32[8,3,3,4] "
      "#f32[8] -> f32 ; BATCH_TO_SPACE_ND %1 i32{2,2} i32[2,2]{0,0,0,0} -> f32");
  ASSERT_TRUE(IsOne<Convolution>(graph));
  EXPECT_EQ(graph.ops[0].As<Convolution>()->window.Each(&WindowAxis::dilation), (Spatial{1, 2, 2}));
}

TEST(Passes, ABatchNormJoinsTheProduct) {
  EXPECT_TRUE(IsOne<MatMul>(Optimized(
      "FULLY_CONNECTED f32[3,4] #f32[8,4] #f32[8] -> f32 ; MUL %0 #f32[8] -> f32 ; ADD %1 #f32[8] "
      "-> f32")));
}

TEST(Passes, NormsAreRecognisedInAnySpelling) {
  const std::vector<std::string> spellings = {
      "MEAN f32[$X] i32{$A} -> f32 keep_dims=1 ; SQUARED_DIFFERENCE <0 %0 -> f32 ; MEAN %1 i32{$A} "
      "-> f32 keep_dims=1 ; RSQRT %2 -> f32 ; MUL %3 #f32[8] -> f32 ; MUL <0 %4 -> f32 ; MUL %0 %4 "
      "-> f32 ; SUB #f32[8] %6 -> f32 ; ADD %5 %7 -> f32",
      "MEAN f32[$X] i32{$A} -> f32 keep_dims=1 ; SUB <0 %0 -> f32 ; MUL %1 %1 -> f32 ; MEAN %2 "
      "i32{$A} -> f32 keep_dims=1 ; SQRT %3 -> f32 ; DIV %1 %4 -> f32",
      "SQUARE f32[$X] -> f32 ; MEAN %0 i32{$A} -> f32 keep_dims=1 ; RSQRT %1 -> f32 ; MUL <0 %2 -> "
      "f32"};
  for (const std::string& spelling : spellings) {
    // Layer, instance and group norms.
    for (const std::string& text :
         conformance::ExpandRow(R"(X\A=2,5,8\2|1,4,5,8\1,2|2,6,3,8\1,3 : )" + spelling))
      EXPECT_TRUE(IsOne<RowReduce>(Optimized(text))) << text;
  }
}

TEST(Passes, ANormIsOneOpBeforeAMean) {
  const Graph graph = Optimized(
      "MEAN f32[1,5,8] i32{2} -> f32 keep_dims=1 ; SUB <0 %0 -> f32 ; SQUARE %1 -> f32 ; MEAN %2 "
      "i32{2} -> f32 keep_dims=1 ; RSQRT %3 -> f32 ; MUL %1 %4 -> f32 ; MEAN %5 i32{1} -> f32");
  ASSERT_EQ(graph.ops.size(), 2);
  EXPECT_NE(graph.ops[0].As<RowReduce>(), nullptr);
}

TEST(Passes, ALargeNormIsOneOpInEitherLayout) {
  for (const std::string& text : conformance::ExpandRow(
           R"(X\A=1,32,40960\2|1,96,96,32\1,2|1,4096,32,8\1,3 : MEAN f32[$X] i32{$A} -> f32 )"
           "keep_dims=1 ; SUB <0 %0 -> f32 ; SQUARE %1 -> f32 ; MEAN %2 i32{$A} -> f32 keep_dims=1 "
           "; "
           "RSQRT %3 -> f32 ; MUL %1 %4 -> f32"))
    EXPECT_TRUE(IsOne<RowReduce>(Optimized(text))) << text;
}

TEST(Passes, PaddingUpsamplingAndAMapOfAConcatenationJoinEpilogues) {
  const std::string convolution = "CONV_2D f32[1,4,6,3] #f32[8,1,1,3] _ -> f32 ; ";
  EXPECT_TRUE(IsOne<Convolution>(Optimized(
      convolution + "PAD f32[1,4,6,5] i32[4,2]{0,0,0,0,0,0,0,3} -> f32 ; ADD %0 %1 -> f32")));
  EXPECT_TRUE(IsOne<Convolution>(Optimized(
      convolution + "RESIZE_NEAREST_NEIGHBOR f32[1,2,2,8] i32{4,6} -> f32 ; ADD %0 %1 -> f32")));
  EXPECT_EQ(
      Optimized(convolution + convolution + "CONCATENATION %0 %1 -> f32 axis=3 ; TANH %2 -> f32")
          .ops.size(),
      2);
}

TEST(Passes, AGemvTakesInTheNormBeforeItAndTheRotationBehindIt) {
  const Graph graph = Optimized(
      "SQUARE f32[1,16] -> f32 ; MEAN %0 i32{1} -> f32 keep_dims=1 ; RSQRT %1 -> f32 ; MUL <0 %2 "
      "-> "
      "f32 ; FULLY_CONNECTED %3 #f32[48,16] _ -> f32 ; RESHAPE %4 i32{3,16} -> f32 ; SPLIT "
      "i32[]{1} "
      "%5 -> f32 f32 num_splits=2 ; NEG %7 -> f32 ; CONCATENATION %8 %6 -> f32 axis=1 ; ADD %9 %5 "
      "-> f32");
  ASSERT_TRUE(IsOne<RowProduct>(graph));
  EXPECT_EQ(graph.ops[0].As<RowProduct>()->block, 16);
}

TEST(Passes, AnLstmStepIsOneOp) {
  const auto ops = [](int steps) {
    const std::string in = "#f32[4,5] #f32[4,5] #f32[4,5] #f32[4,5] ";
    const std::string back = "#f32[4,4] #f32[4,4] #f32[4,4] #f32[4,4] ";
    return Optimized(absl::StrCat("UNIDIRECTIONAL_SEQUENCE_LSTM f32[2,", steps, ",5] ", in, back,
                                  "_ _ _ #f32[4] #f32[4] #f32[4] #f32[4] _ _ &f32[2,4] &f32[2,4] "
                                  "-> f32 activation=TANH"))
        .ops.size();
  };
  EXPECT_EQ(ops(13) - ops(3), 10);
  EXPECT_LE(ops(3), 6);
}

TEST(Passes, AStateThatIsReadEarlyKeepsItsOwnOp) {
  const std::string state =
      "FULLY_CONNECTED f32[2,5] #f32[8,5] _ -> f32 ; SPLIT i32[]{1} %0 -> f32 f32 num_splits=2 ; "
      "TANH %1 -> +f32 ; ";
  EXPECT_TRUE(IsOne<GatedProduct>(Optimized(state + "MUL %2 %3 -> f32")));
  EXPECT_EQ(Optimized(state + "SOFTMAX %3 -> +f32 ; MUL %2 %4 -> f32").ops.size(), 4);
}

TEST(Passes, AttentionIsOneOp) {
  EXPECT_TRUE(
      IsOne<Attention>(Optimized("BATCH_MATMUL f32[2,5,4] f32[2,4,7] -> f32 ; ADD %0 f32[5,7] -> "
                                 "f32 ; SOFTMAX %1 -> f32 ; BATCH_MATMUL %2 f32[2,7,4] -> f32")));
}

}  // namespace

}  // namespace litegpu
