#include "conformance/corners.h"

#include <array>

#include "common/base/status.h"

namespace litegpu::conformance {

// Corner 0 is all low. Each parameter is high in its own four of the other six.
bool IsHigh(int corner, size_t position) {
  constexpr std::array<unsigned, 15> kSubsets = {15, 60, 51, 23, 46, 57, 27, 45,
                                                 54, 29, 43, 58, 30, 39, 53};
  return corner > 0 && (kSubsets.at(position) >> (corner - 1) & 1) != 0;
}

absl::StatusOr<Choice> CornerOf(const Variant& variant, int corner, const Op& op,
                                const Graph& graph, const Target& target) {
  const auto fits = [&](const Choice& choice) {
    Graph scratch = graph;
    return Scheduler(scratch, target).Schedule(op, choice);
  };
  Choice choice = {&variant, {}};
  for (const Parameter& parameter : variant.space)
    choice.values.push_back(parameter.values.front());
  if (!fits(choice).ok()) choice.values = variant.plain;
  // Each corner favours another parameter where they compete for a limit.
  for (size_t i = 0; i < variant.space.size(); ++i) {
    const size_t position = (i + corner) % variant.space.size();
    const Parameter& parameter = variant.space[position];
    for (auto value = parameter.values.rbegin();
         IsHigh(corner, position) && value != parameter.values.rend(); ++value) {
      choice.values[position] = *value;
      if (fits(choice).ok()) break;
    }
  }
  RETURN_IF_ERROR(fits(choice));
  return choice;
}

}  // namespace litegpu::conformance
