#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "conformance/case.h"

namespace litegpu {
namespace {

using ::testing::HasSubstr;

conformance::Case Parsed(absl::string_view text) { return *conformance::Case::Parse(text, 0); }

// Why the case is declined on a device that binds this many bytes. Empty if it is not.
std::string ReasonAgainst(const conformance::Case& test, int64_t tensor_bytes = INT64_MAX) {
  const Subgraph& subgraph = test.subgraph;
  const absl::StatusOr<Stage> stage =
      LowerStage({std::make_shared<Subgraph>(subgraph), subgraph.order, {}, subgraph.outputs}, 0,
                 {.tensor_bytes = tensor_bytes, .limits_all_tensors = true},
                 [&](int tensor) { return InputValue{subgraph.tensors[tensor].shape}; });
  return std::string(stage.status().message());
}

TEST(Lowering, ADequantisedTableCountsAsItIsStored) {
  const conformance::Case rows =
      Parsed("DEQUANTIZE #f16[100,8] -> f32[100,8] ; GATHER_ND %0 i32[2,1]~0:99 -> f32");
  EXPECT_EQ(ReasonAgainst(rows, 1600), "");
  EXPECT_THAT(ReasonAgainst(rows, 1599), HasSubstr("has 1600 bytes"));
  EXPECT_THAT(ReasonAgainst(Parsed("DEQUANTIZE #f16[100,8] -> f32[100,8]"), 1600),
              HasSubstr("has 3200 bytes"));
}

TEST(Lowering, OnlyConstantWeightsMayExceedABinding) {
  for (const char* text : {"DEQUANTIZE #f16[100,8] -> f32[100,8] ; GATHER %0 i32[2]~0:99 -> f32",
                           "EMBEDDING_LOOKUP i32[2]~0:99 #f32[100,8] -> f32",
                           "FULLY_CONNECTED f32[1,8] #f32[100,8] _ -> f32"})
    EXPECT_EQ(ReasonAgainst(Parsed(text), 1000), "") << text;
  EXPECT_THAT(ReasonAgainst(Parsed("FULLY_CONNECTED f32[1,8] f32[100,8] _ -> f32"), 1000),
              HasSubstr("has 3200 bytes"));
}

TEST(Lowering, BlocksMustRunAlongRows) {
  const auto refusal = [](int channel_axis, const Shape& scales) {
    conformance::Case product = Parsed("FULLY_CONNECTED f32[1,64] #i4(0.1*32)[96,64] _ -> f32");
    std::vector<TensorInfo>& tensors = product.subgraph.tensors;
    Quantization& blocks = *tensors[product.subgraph.nodes[0].inputs[1]].quantization;
    blocks.axis = channel_axis;
    tensors[blocks.block_scales].shape = scales;
    return ReasonAgainst(product);
  };
  EXPECT_EQ(refusal(0, {192}), "");
  EXPECT_EQ(refusal(0, {96, 2}), "");
  EXPECT_EQ(refusal(1, {96, 2}), "");
  EXPECT_THAT(refusal(1, {192}), HasSubstr("not one for each block of [1,32]"));
  EXPECT_THAT(refusal(0, {3, 64}), HasSubstr("not one for each block of [1,32]"));
}

TEST(Lowering, SixteenBitSumsNeedInt64) {
  const conformance::Case product =
      Parsed("FULLY_CONNECTED i16(0.1)[1,8] #i8(0.1)[4,8] _ -> i16(0.1)");
  EXPECT_TRUE(product.Lower().ok());
  EXPECT_THAT(std::string(product.Lower(/*int64=*/false).status().message()),
              HasSubstr("needs int64"));
}

}  // namespace
}  // namespace litegpu
