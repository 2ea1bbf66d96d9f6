// The custom ops that turn sound into the features of a speech model.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "common/builder/ops/linear.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct SpectrogramOptions {
  int32_t window_size = 0;
  int32_t stride = 0;
  bool magnitude_squared = false;
  LITEGPU_FIELDS(window_size, stride, magnitude_squared)
};

struct MfccOptions {
  float lower_frequency_limit = 0;
  float upper_frequency_limit = 0;
  int32_t filterbank_channel_count = 0;
  int32_t dct_coefficient_count = 0;
  LITEGPU_FIELDS(lower_frequency_limit, upper_frequency_limit, filterbank_channel_count,
                 dct_coefficient_count)
};

// The CPU makes the tables below.
constexpr int64_t kLargestTable = 1 << 22;

// [samples, channels] -> [channels, frames, frequencies], through a periodic Hann window.
absl::Status LowerSpectrogram(NodeContext& node, const SpectrogramOptions& options) {
  const int64_t width = options.window_size;
  if (width < 2 || width > kLargestTable || options.stride < 1) {
    return Unsupported("windows of 2 to ", kLargestTable,
                       " samples and positive strides are supported");
  }
  const Tensor sound = node.Real(0);
  RETURN_IF_ERROR(RequireRank(sound, 2));
  const int64_t channels = sound.shape[1];
  const int64_t count = sound.shape[0] < width ? 0 : 1 + (sound.shape[0] - width) / options.stride;
  std::vector<double> window(width);
  for (int64_t i = 0; i < width; ++i) {
    const double turns = static_cast<double>(i) / static_cast<double>(width);
    window[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * turns);
  }
  const Tensor frames =
      Restride(sound, 0, {channels, count, width}, {1, options.stride * channels, channels});
  const Tensor pairs = RealSpectrum(frames * node.builder().Floats(window),
                                    std::bit_ceil(static_cast<uint32_t>(width)));
  const Tensor power = Square(Take(pairs, 3, 0)) + Square(Take(pairs, 3, 1));
  return node.Set(options.magnitude_squared ? power : Apply(Opcode::kSqrt, power));
}

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// [bands, coefficients]
std::vector<double> CosineTransform(int bands, int coefficients) {
  std::vector<double> matrix;
  for (int band = 0; band < bands; ++band) {
    for (int i = 0; i < coefficients; ++i)
      matrix.push_back(std::sqrt(2.0 / bands) *
                       std::cos(i * std::numbers::pi * (band + 0.5) / bands));
  }
  return matrix;
}

// A power spectrogram and its sample rate -> the cosine transform of its bands' logarithms. The
// bands are triangles, evenly spaced in mels.
absl::Status LowerMfcc(NodeContext& node, const MfccOptions& options) {
  constexpr double kQuietestBand = 1e-12;
  const Tensor power = node.Real(0);
  ASSIGN_OR_RETURN(const int64_t rate, node.OneInt(1));
  RETURN_IF_ERROR(RequireRank(power, 3));
  const int bands = options.filterbank_channel_count;
  const int coefficients = options.dct_coefficient_count;
  // The host reads the limits as integers.
  const double low = std::trunc(options.lower_frequency_limit);
  const double high = std::trunc(options.upper_frequency_limit);
  const int64_t bins = power.shape[2];
  if (coefficients < 1 || coefficients > bands ||
      std::max<int64_t>(bins, bands) * bands > kLargestTable)
    return Invalid(coefficients, " coefficients of ", bands, " bands do not fit ", bins, " bins");
  const double bin_width = 0.5 * static_cast<double>(rate) / static_cast<double>(bins - 1);
  if (rate <= 0 || bins < 2 ||
      !(0 <= low && low < high && high / bin_width < static_cast<double>(bins)))
    return Invalid(low, " to ", high, " Hz does not lie within half of the rate ", rate);

  const auto end = static_cast<int64_t>(high / bin_width) + 1;
  const int64_t first = std::min(static_cast<int64_t>(1.5 + low / bin_width), end);
  const double spacing = (Mel(high) - Mel(low)) / (bands + 1);
  std::vector<double> triangles;
  for (int64_t bin = first; bin < end; ++bin) {
    const double place = (Mel(static_cast<double>(bin) * bin_width) - Mel(low)) / spacing - 1;
    for (int band = 0; band < bands; ++band)
      triangles.push_back(std::max(1 - std::abs(place - band), 0.0));
  }
  GraphBuilder& builder = node.builder();
  const Tensor sums = MatrixProduct(Apply(Opcode::kSqrt, SliceAxis(power, 2, first, end - first)),
                                    Reshape(builder.Floats(triangles), {end - first, bands}));
  return node.Set(MatrixProduct(
      Apply(Opcode::kLog, Max(sums, kQuietestBand)),
      Reshape(builder.Floats(CosineTransform(bands, coefficients)), {bands, coefficients})));
}

}  // namespace

OpList AudioOps() {
  return {
      {.op = Custom("AudioSpectrogram"),
       .types = kFloats,
       .lower = LowerSpectrogram,
       .options_in_map = true},
      {.op = Custom("Mfcc"), .types = kFloats, .lower = LowerMfcc, .options_in_map = true},
  };
}

}  // namespace litegpu
