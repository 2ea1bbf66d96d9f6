#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/embedded.h"
#include "common/base/files.h"
#include "common/builder/ops/elementwise.h"
#include "common/tuning/op_search.h"
#include "common/tuning/results.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"

namespace litegpu {
namespace {

DeviceKey Card(const std::string& name, int64_t vendor = 1) {
  return {"vulkan", "desktop", vendor, name, "1.0"};
}
Problem Sized(int64_t size) { return {"map", {size}}; }
TuningResult Threads(int threads, double microseconds = 1, bool finished = true) {
  return {"map", {{"width", 4}, {"threads", threads}, {"specialize", 0}}, microseconds, finished};
}

int Suggested(const TuningResults& results, const DeviceKey& device, int64_t size) {
  const std::optional<Choice> choice = results.Suggest(device, Sized(size));
  return choice ? choice->Named().at("threads") : 0;
}

TEST(TuningResults, FallBackFromExactToSimilarToVendorToClass) {
  TuningResults results;
  results.Set(Card("a"), Sized(100), Threads(32));
  results.Set(Card("a"), Sized(150), Threads(64));
  results.Set(Card("b", 2), Sized(140), Threads(128));
  EXPECT_EQ(Suggested(results, Card("a"), 100), 32);
  EXPECT_EQ(Suggested(results, Card("a"), 140), 64);
  EXPECT_EQ(Suggested(results, Card("c", 2), 100), 128);
  EXPECT_EQ(Suggested(results, Card("d", 3), 100), 32);
  EXPECT_EQ(Suggested(results, Card("a"), 1000), 0);
  EXPECT_TRUE(results.Knows(Card("a")));
  EXPECT_FALSE(results.Knows(Card("unseen")));
  EXPECT_EQ(Suggested(results, {"vulkan", "mobile", 1, "other", "1.0"}, 100), 0);
  EXPECT_EQ(Suggested(results, {"vulkan", "mobile", 1, "a", "1.0"}, 100), 32);
}

TEST(TuningResults, KeepButIgnoreEntriesThatNoLongerFit) {
  TuningResults results;
  results.Set(Card("a"), Sized(100), Threads(33));
  results.Set(Card("a"), Sized(101), {"retired", {}});
  const TuningResults reread = TuningResults::Parse(results.ToJson()).value();
  EXPECT_EQ(reread.size(), 2);
  EXPECT_EQ(Suggested(reread, Card("a"), 100), 0);
}

TEST(TuningResults, MergeKeepsTheFinishedAndThenTheFaster) {
  TuningResults merged;
  for (const TuningResult& result :
       {Threads(32, 1, false), Threads(64, 5), Threads(128, 4), Threads(256, 6)}) {
    TuningResults one;
    one.Set(Card("a"), Sized(1), result);
    merged.Merge(one);
  }
  EXPECT_EQ(Suggested(merged, Card("a"), 1), 128);
}

// This text stands for files that users hold: it must always open.
TEST(TuningResults, ReadFormatOneWithAByteOrderMarkCrlfAndAnyKeyOrder) {
  const std::string text =
      "\xEF\xBB\xBF{\"devices\": [{\"results\": [{\"finished\": true, \"microseconds\": 1, "
      "\"variant\": \"map\",\r\n"
      "\"parameters\": {\"threads\": 64, \"width\": 4, \"bake\": 0}, \"sizes\": [9], \"problem\": "
      "\"map\"}],\r\n"
      "\"driver\": \"1.0\", \"name\": \"a\", \"vendor\": 1, \"class\": \"desktop\", \"backend\": "
      "\"vulkan\"}], \"format\": 1}\r\n";
  TuningResults expected;
  expected.Set(Card("a"), Sized(9), Threads(64));
  EXPECT_EQ(TuningResults::Parse(text)->ToJson(), expected.ToJson());
  for (const char* damaged :
       {"", "[]", R"({"format": 4, "devices": []})", R"({"format": 1, "devices": [{}]})"})
    EXPECT_FALSE(TuningResults::Parse(damaged).ok()) << damaged;
}

// The releases with formats 1 and 2 wrote these files.
TEST(TuningResults, MigrateEveryResultOfRealFiles) {
  const auto count = [](const std::string& text, const char* word) {
    return std::vector<absl::string_view>(absl::StrSplit(text, word)).size() - 1;
  };
  for (const auto& [file, renamed] : {std::pair("tuning_format_1_pocl.json", "cpu_gemm"),
                                      {"tuning_format_1_lavapipe.json", "lanes_gemm"},
                                      {"tuning_format_2_pocl.json", "cpu_gemm"}}) {
    const std::string old =
        ReadFile(std::filesystem::path(LITEGPU_TEST_DATA) / file, 1 << 20).value();
    const TuningResults results = TuningResults::Parse(old).value();
    const std::string text = results.ToJson();
    EXPECT_EQ(results.size(), count(old, "\"problem\""));
    EXPECT_GT(count(text, renamed), 10);
    EXPECT_EQ(count(text, renamed), count(old, "gemm_register") + count(old, renamed));
    EXPECT_EQ(TuningResults::Parse(text)->ToJson(), text);

    const nlohmann::json device = nlohmann::json::parse(old).at("devices").at(0);
    const DeviceKey key = {device.at("backend"), device.at("class"), device.at("vendor"),
                           device.at("name"), device.at("driver")};
    for (const nlohmann::json& entry : device.at("results")) {
      const std::optional<Choice> choice =
          results.Suggest(key, {entry.at("problem"), entry.at("sizes")});
      // A parameter that the variant has gained since has its plain value.
      const Variant* variant = choice.value().variant;
      NamedValues expected;
      for (const auto& [name, value] : entry.at("parameters").get<NamedValues>()) {
        const bool split_k = name == "splits" && variant->name == std::string(renamed);
        expected[name == "bake" ? "specialize" : split_k ? "split_k" : name] = value;
      }
      expected.merge(Choice{variant, variant->plain}.Named());
      EXPECT_EQ(choice.value().Named(), expected) << entry;
    }
  }
}

TEST(TuningResults, AResultForGemvsBehindOneNormServesEachOfThem) {
  const auto entry = [](const char* problem, int lanes) {
    return absl::StrCat(R"({"problem":")", problem, R"(","sizes":[576,960],"microseconds":1,)",
                        R"("finished":true,"variant":"normed_products","parameters":{"lanes":)",
                        lanes, "}}");
  };
  const TuningResults results =
      TuningResults::Parse(
          absl::StrCat(
              R"({"format":2,"devices":[{"backend":"vulkan","class":"desktop","vendor":1,)",
              R"("name":"a","driver":"1.0","results":[)",
              entry("normed gate, int8 constant, int8 constant, float32", 16), ",",
              entry("normed products, int8 constant, int8 constant, float32", 2), "]}]}"))
          .value();
  EXPECT_EQ(results.size(), 2);
  const Problem alone = {"normed products, int8 constant, float32", {576, 576}};
  EXPECT_EQ(results.Suggest(Card("a"), alone).value().Named().at("lanes"), 16);
}

TEST(TuningResults, MigrateFormatOneKernelsOfGpus) {
  const auto migrated = [](const char* variant, const char* parameters) {
    const std::string text = absl::StrCat(
        R"({"format":1,"devices":[{"backend":"vulkan","class":"desktop","vendor":1,"name":"a","driver":"1.0",)",
        R"("results":[{"problem":"map","sizes":[9],"microseconds":1,"finished":true,"variant":")",
        variant, R"(","parameters":{)", parameters, "}}]}]}");
    return TuningResults::Parse(text)->Suggest(Card("a"), Sized(9)).value().ToString();
  };
  EXPECT_EQ(migrated("gemm_register",
                     R"("bake":1,"dot":0,"group_x":2,"group_y":64,"rows_first":1,"source_width":4,)"
                     R"("splits":2,"tile_rows":4,"tile_vectors":2,"width":4)"),
            "gemm_register dot=0 floats=0 group_x=32 group_y=2 slices=1 source_texture=0 "
            "specialize=1 split_k=2 "
            "tile_rows=4 tile_vectors=2 weights_texture=0 width=4");
  EXPECT_EQ(
      migrated(
          "gemm_matrix_unit",
          R"("bake":0,"block_depth":16,"matrix_cols":4,"matrix_rows":2,"splits":1,"subgroup_count":4)"),
      "gemm_matrix_unit block_k=16 matrix_cols=4 matrix_rows=2 slices=1 specialize=0 split_k=1 "
      "subgroup_cols=1 subgroup_rows=4");
}

TEST(TuningResults, ShippedFilesParse) {
  for (const EmbeddedFile& file : EmbeddedFiles())
    EXPECT_TRUE(!absl::StartsWith(file.path, "data/tuning/") ||
                TuningResults::Parse(file.text).ok())
        << file.path;
}

// A device on which more threads are faster, but 256 give a wrong result and 64 do not build.
class MadeUpPlan : public Executable {
 public:
  explicit MadeUpPlan(int threads) : threads_(threads) {}
  absl::StatusOr<RunOutcome> Run(std::span<const std::byte* const>,
                                 std::span<std::byte* const> outputs) override {
    StoreElement(DataType::kFloat32, outputs[0], 0, NumberOf(threads_ == 256 ? 2 : 1));
    return RunOutcome();
  }
  absl::StatusOr<PlanReport> Report(const ReportDetail&) override {
    return PlanReport{{{.seconds = threads_ == 32 ? 1e-6 : 1e-3 / threads_}}};
  }

 private:
  int threads_;
};

TEST(OpSearch, CountsOnlyCandidatesThatBuildAndAreRight) {
  GraphBuilder builder;
  builder.Output(-builder.Input(DataType::kFloat32, {8}));
  const Builder build = [](const Graph& graph,
                           const Chooser& chooser) -> absl::StatusOr<std::unique_ptr<Executable>> {
    const int threads = chooser(graph.ops[0], graph).value().Named().at("threads");
    if (threads == 64) return absl::InternalError("it does not compile");
    return std::make_unique<MadeUpPlan>(threads);
  };
  const Target target = {{.limits = {.group_size = 256}}};
  OpSearch search(
      std::move(builder).Finish().value(), target, build,
      [](const Problem&) { return std::nullopt; }, 0);
  ASSERT_TRUE(search.Start().ok());
  for (const int threads : {256, 64, 1, 32})
    EXPECT_EQ(search.Try(Threads(threads).AsChoice().value()), threads == 32);
}

// One run in three waits for other work.
class DisturbedPlan : public MadeUpPlan {
 public:
  DisturbedPlan(double seconds, double wait) : MadeUpPlan(1), seconds_(seconds), wait_(wait) {}
  absl::StatusOr<PlanReport> Report(const ReportDetail&) override {
    return PlanReport{{{.seconds = seconds_ + (++runs_ % 3 == 0 ? wait_ : 0)}}};
  }

 private:
  double seconds_;
  double wait_;
  int runs_ = 0;
};

TEST(OpSearch, TakesNoNoiseForAGain) {
  GraphBuilder builder;
  builder.Output(-builder.Input(DataType::kFloat32, {8}));
  const Graph graph = std::move(builder).Finish().value();
  const Target target = {{.limits = {.group_size = 256}}};
  std::pair<double, double> next;
  const Builder build = [&](const Graph&, const Chooser&) {
    return std::make_unique<DisturbedPlan>(next.first, next.second);
  };
  OpSearch search(graph, target, build, [](const Problem&) { return std::nullopt; }, 0);
  next = {1e-3, 4e-3};
  EXPECT_TRUE(absl::IsUnavailable(search.Start()));
  next = {1e-3, 0};
  ASSERT_TRUE(search.Start().ok());
  next = {0.9e-3, 4e-3};
  EXPECT_FALSE(search.Try(Threads(32).AsChoice().value()));
  next = {0.9e-3, 0};
  EXPECT_TRUE(search.Try(Threads(1).AsChoice().value()));
}

}  // namespace

}  // namespace litegpu
