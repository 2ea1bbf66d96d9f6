#ifndef LITEGPU_CONFORMANCE_TENSOR_TEXT_H_
#define LITEGPU_CONFORMANCE_TENSOR_TEXT_H_

#include <cstddef>
#include <optional>
#include <random>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "delegate/model/nodes.h"

namespace litegpu::conformance {

// A tensor as a case writes it: `type(quantisation)[shape]{values}~range`.
struct TensorText {
  static absl::StatusOr<TensorText> Parse(absl::string_view text);

  // Gives its index.
  int AddTo(Subgraph& subgraph) const;
  // The values given, or else random ones.
  std::vector<std::byte> Elements(std::mt19937_64& random) const;

  TensorInfo info;
  std::optional<std::vector<double>> values = std::nullopt;
  std::vector<double> range = {};
  bool special = false;
  // Its blocks are as newer converters give them, perhaps with one zero point or a range of them.
  bool shaped_blocks = false;
  std::vector<double> zero_points;
  bool sparse = false;
};

// Numbers with commas between them.
absl::StatusOr<std::vector<double>> ParseNumbers(absl::string_view text, char separator = ',');

// Drops about half of the elements, and compresses the last axis.
void MakeSparse(TensorInfo& info, std::vector<std::byte>& elements, std::mt19937_64& random);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_TENSOR_TEXT_H_
