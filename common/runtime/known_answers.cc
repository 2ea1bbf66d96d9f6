#include "common/runtime/known_answers.h"

#include <fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <string>

#include "absl/strings/substitute.h"

namespace litegpu {

namespace {

using Floats = std::span<const float>;

constexpr int kCheckedQuads = 256;
constexpr int kCheckedFloats = 4 * kCheckedQuads;
constexpr int kCheckGroup = 64;
constexpr int kGroupFloats = 4 * kCheckGroup;
constexpr int kShift = 37;

// `needs` and `definitions` are what the kernel has beyond the plain one.
Dispatch CheckDispatch(absl::string_view kernel, const ProgramNeeds& needs = {},
                       absl::string_view definitions = "", BindingKind input = BindingKind::kBuffer,
                       int threads = kCheckGroup, bool integers = false) {
  const std::string common = absl::Substitute(
      "#define QUADS $0\n#define GROUP_SIZE_X $1\n#define GROUP_SIZE_Y 1\n"
      "#define BASE_X 0\n"
      "#define BUFFERS(READ, WRITE, TEXTURE) $2(0, buffer0) WRITE(1, buffer1)\n"
      "#define USES_HALF $3\n#define USES_DOT $4\n#define USES_SUBGROUPS $5\n"
      "#define USES_MATRICES $6\n#define NARROW_STORES $7\n#define INTEGERS $8\n"
      "#define USES_LONG 0\n#define EXACT_HALVES 0\n#define WATCHES_PEAKS 0\n",
      kCheckedQuads, threads, input == BindingKind::kBuffer ? "READ" : "TEXTURE",
      int{needs.half_arithmetic}, int{needs.integer_dot}, int{needs.subgroup_arithmetic},
      int{needs.matrices}, int{kernel == "narrow_stores"}, int{integers});
  return {.path = absl::StrCat("checks/", kernel),
          .definitions = absl::StrCat(common, definitions),
          .binding_kinds = {input, BindingKind::kBuffer},
          .sizes = {{"SHIFT", kShift}},
          .needs = needs,
          .groups = {needs.matrices ? 1 : kCheckedQuads / threads, 1, 1},
          .group_size = {threads, 1, 1}};
}

float Shifted(Floats x, int i) { return x[i - i % kGroupFloats + (i + 4 * kShift) % kGroupFloats]; }

float ShiftedByGroup(Floats x, int i) {
  const int turns = 1 + i / kGroupFloats % 2;
  return x[i - i % kGroupFloats + (i + turns * 4 * kShift) % kGroupFloats];
}

float Copied(Floats x, int i) { return x[i]; }

float HalfTexel(Floats x, int i) {
  uint16_t bits = 0;
  std::memcpy(&bits, &std::as_bytes(x)[i * sizeof(bits)], sizeof(bits));
  return fp16_ieee_to_fp32_value(bits);
}

float Combined(Floats x, int i) {
  const int lane = i % 4;
  const Floats group = x.subspan(i - i % kGroupFloats, kGroupFloats);
  float all = group[lane];
  for (int k = lane + 4; k < kGroupFloats; k += 4)
    all = lane == 1   ? std::min(all, group[k])
          : lane == 2 ? std::max(all, group[k])
                      : all + group[k];
  return all;
}

float HalfSum(Floats x, int i) {
  const float a = std::floor(x[i] / 8);
  const float b = std::floor(x[i - i % 4 + (i + 1) % 4] / 8);
  return a * b + a + b * b;
}

float PackedDot(Floats x, int i) {
  float sum = 0;
  for (int k = i - i % 4; k < i - i % 4 + 4; ++k) sum += x[k] * x[k ^ 4];
  return sum;
}

Dispatch MatrixDispatch(absl::string_view kernel, const MatrixShape& shape, int subgroup_size) {
  const bool integers = shape.types == MatrixShape::Types::kInt8IntoInt32;
  const std::string definitions = absl::Substitute(
      "#define MATRIX_ROWS $0\n#define MATRIX_COLS $1\n#define MATRIX_K $2\n"
      "#define Scalar $3\n#define Vector $34\n",
      shape.rows, shape.cols, shape.depth, integers ? "int" : "float");
  return CheckDispatch(kernel, {.full_subgroups = true, .matrices = true}, definitions,
                       BindingKind::kBuffer, subgroup_size, integers);
}

float MmaSum(Floats x, int i) {
  const int sum = i % 4;
  const int lane = i / 4 % kMmaLanes ^ (sum == 0 ? 1 : 0);
  const auto at = [&](int line, int k) { return x[(line * 8 + k / 2) * 4 + k % 2]; };
  float total = 0;
  for (int k = 0; k < kMmaShape.depth; ++k)
    total += at(lane / 4 + sum / 2 * 8, k) * at(kMmaShape.rows + lane % 4 * 2 + sum % 2, k);
  return 2 * total;
}

KnownAnswer MatrixAnswer(const MatrixShape& shape, int subgroup_size) {
  const int chunk = shape.types == MatrixShape::Types::kInt8IntoInt32 ? 16 : 8;
  const int pitch = (shape.depth + chunk - 1) / chunk;
  Dispatch dispatch = MatrixDispatch("matrices", shape, subgroup_size);
  absl::StrAppend(&dispatch.definitions, "#define PITCH ", pitch, "\n");
  const auto product = [=](Floats x, int i) {
    const auto at = [&](int line, int k) { return x[(line * pitch * chunk + k) % kCheckedFloats]; };
    float sum = 0;
    for (int k = 0; k < shape.depth; ++k)
      sum += at(i / shape.cols % shape.rows, k) * at(shape.rows + i % shape.cols, k);
    return 2 * sum;
  };
  return {Feature::kMatrices, dispatch, product};
}

}  // namespace

std::vector<KnownAnswer> KnownAnswersFor(const Features& features) {
  using enum Feature;
  std::vector<KnownAnswer> all = {{std::nullopt, CheckDispatch("plain"), Shifted}};
  if (features.command_buffers) all.push_back({kCommandBuffers, CheckDispatch("plain"), Shifted});
  if (features.branched_barriers)
    all.push_back({kBranchedBarriers, CheckDispatch("branched_barriers"), ShiftedByGroup});
  if (features.subgroup_arithmetic)
    all.push_back(
        {kSubgroups, CheckDispatch("subgroups", {.subgroup_arithmetic = true}), Combined});
  if (features.half_arithmetic)
    all.push_back({kHalfArithmetic, CheckDispatch("fp16", {.half_arithmetic = true}), HalfSum});
  if (features.integer_dot)
    all.push_back({kDotProducts, CheckDispatch("dot_products", {.integer_dot = true}), PackedDot});
  if (features.narrow_stores) {
    all.push_back({kNarrowStores, CheckDispatch("narrow_stores"), Copied});
  }
  if (features.most_texels > 0) {
    all.push_back(
        {kTextures, CheckDispatch("textures", {}, "", BindingKind::kFloatTexture), Copied});
    // A program is made for its texels' type, so its text must tell them apart.
    all.push_back(
        {kTextures,
         CheckDispatch("textures", {}, "#define HALF_TEXELS\n", BindingKind::kHalfTexture),
         HalfTexel});
  }
  for (const MatrixShape& shape : features.matrix_shapes)
    all.push_back(MatrixAnswer(shape, features.subgroup_size));
  if (HasMma(features)) {
    all.push_back({kMma, MatrixDispatch("mma", kMmaShape, kMmaLanes), MmaSum});
    all.back().dispatch.pieces = {SourcePiece::File("mma/instructions.kernel")};
  }
  return all;
}

absl::Status Ask(Device& device, const KnownAnswer& question, const Program& plain,
                 const Program& program) {
  constexpr int64_t kBytes = kCheckedFloats * sizeof(float);
  const int64_t stride = RoundUp(kBytes, device.info().limits.alignment);
  ASSIGN_OR_RETURN(const std::unique_ptr<Buffer> buffer, device.Allocate(3 * stride, {}));
  const auto range = [&](int step) { return Range{buffer.get(), step * stride, kBytes}; };
  const auto launch = [&](int step, const Program& which, const Dispatch& dispatch) {
    return Launch{.program = &which,
                  .bindings = {{range(step), false}, {range(step + 1), true}},
                  .sizes = dispatch.PassedSizes(),
                  .groups = dispatch.groups,
                  .group_size = dispatch.group_size};
  };
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Recording> recording,
      device.Record({.inputs = {range(0)},
                     .launches = {launch(0, plain, CheckDispatch("plain")),
                                  launch(1, program, question.dispatch)},
                     .outputs = {range(2)},
                     .checks_first_run = true,
                     .may_use_command_buffers = question.feature == Feature::kCommandBuffers}));

  std::minstd_rand random;  // NOLINT(cert-msc*): every check is to be the same.
  std::vector<float> input(kCheckedFloats);
  std::vector<float> middle(kCheckedFloats);
  // Only later runs replay commands, and only they can meet a stale cache.
  for (int run = 0; run < 3; ++run) {
    for (float& value : input) value = static_cast<float>(random() % 256) - 128;
    std::memcpy(recording->Input(0), input.data(), kBytes);
    RETURN_IF_ERROR(recording->Run());
    for (int i = 0; i < kCheckedFloats; ++i) middle[i] = Shifted(input, i);
    const auto* output = reinterpret_cast<const float*>(recording->Output(0));
    for (int i = 0; i < kCheckedFloats; ++i) {
      if (const float expected = question.element(middle, i); output[i] != expected)
        return absl::DataLossError(absl::StrCat("a result is ", output[i], " and not ", expected));
    }
  }
  return absl::OkStatus();
}

}  // namespace litegpu
