#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <random>
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/options/options.h"
#include "common/runtime/program_cache.h"
#include "conformance/case.h"
#include "delegate/model/flex_options.h"
#include "delegate/model/option_fields.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "protozero/pbf_writer.hpp"

namespace litegpu {
namespace {

using ::testing::HasSubstr;

absl::StatusOr<Options> Parse(const std::vector<std::pair<std::string, std::string>>& list) {
  return ParseOptions(list);
}

TEST(Options, IgnoreCaseAndSpacesButNotInPaths) {
  const Options options =
      Parse({{" Backend", "OpenCL "}, {"AUTO-CAST", "True"}, {"cache_dir", "/Some/Where"}}).value();
  EXPECT_EQ(options.backend, Api::kOpenCl);
  EXPECT_TRUE(options.auto_cast);
  EXPECT_EQ(options.cache_dir, "/Some/Where");
}

TEST(Options, DisableTakesAList) {
  using enum Feature;
  EXPECT_EQ(Parse({{"disable", "Matrices, compute_queue"}}).value().disabled,
            (std::vector{kMatrices, kComputeQueue}));
  EXPECT_TRUE(Parse({{"disable", "fp16"}, {"disable", "none"}}).value().disabled.empty());
  EXPECT_THAT(std::string(Parse({{"disable", "fp16,speed"}}).status().message()),
              HasSubstr("'speed'; valid: none, subgroups, fp16"));
}

TEST(Options, ErrorsListWhatIsValid) {
  EXPECT_THAT(std::string(Parse({{"precision", "fp8"}}).status().message()),
              HasSubstr("fp32, fp16"));
  EXPECT_THAT(std::string(Parse({{"speed", "high"}}).status().message()),
              HasSubstr("backend, device"));
  EXPECT_FALSE(Parse({{"tuning_seconds", "nan"}}).ok());
}

struct SampleOptions {
  PaddingKind padding = PaddingKind::kValid;
  int32_t stride = 0;
  Activation activation = Activation::kRelu;
  LITEGPU_FIELDS(padding, stride, activation)
};

TEST(OptionFields, ShortBytesReadAsZeroAndUnknownValuesAreRefused) {
  std::array<int32_t, 2> bytes = {1, 3};
  SampleOptions options;
  ASSERT_TRUE(ReadFields(options.Fields(), std::as_bytes(std::span(bytes))).ok());
  EXPECT_EQ(options.padding, PaddingKind::kSame);
  EXPECT_EQ(options.stride, 3);
  EXPECT_EQ(options.activation, Activation::kNone);
  bytes[0] = 9;
  EXPECT_FALSE(ReadFields(options.Fields(), std::as_bytes(std::span(bytes))).ok());
}

TEST(OptionFields, ACaseCanSetOnlyWhatItsOpDeclares) {
  const auto error = [](absl::string_view options) {
    return std::string(
        conformance::Case::Parse(absl::StrCat("CONCATENATION f32[2] -> f32 ", options), 0)
            .status()
            .message());
  };
  EXPECT_EQ(error("axis=0 activation=NONE"), "");
  EXPECT_THAT(error("axes=0"), HasSubstr("no option 'axes'; the op has axis, activation"));
  for (const char* wrong : {"axis=0.5", "axis=4294967296", "activation=RELU7", "body=ADD"})
    EXPECT_NE(error(wrong), "") << wrong;
}

std::string NodeDefWith(const std::function<void(protozero::pbf_writer&)>& write) {
  std::string bytes;
  {
    protozero::pbf_writer node(bytes);
    protozero::pbf_writer entry(node, 5);
    entry.add_string(1, "x");
    protozero::pbf_writer value(entry, 2);
    write(value);
  }
  return bytes;
}

Attribute Read(const std::function<void(protozero::pbf_writer&)>& write) {
  return ReadNodeDef(NodeDefWith(write)).value().at("x");
}

TEST(NodeDef, ZeroAndFalseAreValues) {
  EXPECT_EQ(Read([](auto& value) { value.add_int64(3, 0); }), Attribute(int64_t{0}));
  EXPECT_EQ(Read([](auto& value) { value.add_float(4, 0); }), Attribute(0.0));
  EXPECT_EQ(Read([](auto& value) { value.add_bool(5, false); }), Attribute(int64_t{0}));
  EXPECT_EQ(Read([](auto& value) { value.add_enum(6, 9); }), Attribute("int64"));
}

TEST(NodeDef, TensorsArePackedOrBroadcast) {
  const auto tensor = [](uint32_t field, const std::vector<float>& values) {
    return [=](protozero::pbf_writer& value) {
      protozero::pbf_writer writer(value, 8);
      writer.add_enum(1, 1);
      writer.add_bytes(2, std::string("\x12\x02\x08\x02"));  // The shape [2].
      writer.add_packed_float(field, values.begin(), values.end());
    };
  };
  EXPECT_EQ(Read(tensor(4, {1, 2})), Attribute(TensorAttribute{{2}, {1, 2}}));
  EXPECT_EQ(Read(tensor(5, {7})), Attribute(TensorAttribute{{2}, {7}}));
  const std::string too_long = NodeDefWith(tensor(4, {1, 2, 3}));
  EXPECT_FALSE(ReadNodeDef(too_long).ok());
  EXPECT_FALSE(ReadNodeDef(too_long.substr(0, 9)).ok());
}

TEST(ProgramCache, RefusesAnyChangedOrCutEntry) {
  const Digest key = DigestOf("key");
  const std::string entry = ProgramCache::Encode(key, "program");
  EXPECT_EQ(ProgramCache::Decode(key, entry), "program");
  EXPECT_FALSE(ProgramCache::Decode(DigestOf("other"), entry));
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string changed = entry;
    changed[i] ^= 1;
    EXPECT_FALSE(ProgramCache::Decode(key, changed) ||
                 ProgramCache::Decode(key, entry.substr(0, i)));
  }
}

TEST(ProgramCache, StaysWithinItsSizeAndDistrustsSharedFolders) {
  namespace fs = std::filesystem;
  const fs::path folder =
      fs::path(::testing::TempDir()) / absl::StrCat("litegpu-", std::random_device()());
  const ProgramCache cache(folder, 1000);
  for (int i = 0; i < 10; ++i) cache.Store(DigestOf(absl::StrCat(i)), std::string(268, 'x'));
  cache.Trim();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 3);
  fs::permissions(folder, fs::perms::all);
  EXPECT_FALSE(ProgramCache(folder).enabled());
  fs::remove_all(folder);
}

}  // namespace

}  // namespace litegpu
