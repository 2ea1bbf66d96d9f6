#include "common/reference/suppression.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <queue>
#include <span>

namespace litegpu::reference {

namespace {

constexpr float kNoScore = -std::numeric_limits<float>::infinity();

// A box along one axis.
struct Side {
  float length() const { return high - low; }

  float low;
  float high;
};

Side SideOf(std::span<const Number> box, int axis) {
  const auto a = static_cast<float>(box[axis].real);
  const auto b = static_cast<float>(box[axis + 2].real);
  return {std::min(a, b), std::max(a, b)};
}

float Overlap(std::span<const Number> a, std::span<const Number> b) {
  float area_a = 1;
  float area_b = 1;
  float both = 1;
  for (const int axis : {0, 1}) {
    const Side one = SideOf(a, axis);
    const Side other = SideOf(b, axis);
    const Side common = {std::max(one.low, other.low), std::min(one.high, other.high)};
    if (common.length() <= 0) return 0;
    area_a *= one.length();
    area_b *= other.length();
    both *= common.length();
  }
  return area_a <= 0 || area_b <= 0 ? 0 : both / (area_a + area_b - both);
}

class Suppressor {
 public:
  Suppressor(const Suppress& suppress, const std::vector<Array>& inputs, int64_t row)
      : suppress_(suppress), inputs_(inputs), row_(row) {
    for (int64_t i = 0; i < suppress.length; ++i) {
      const auto score =
          static_cast<float>(inputs[Suppress::kScores][row * suppress.length + i].real);
      scores_.push_back(score > kNoScore ? score : kNoScore);
    }
  }

  // Writes over the first of `pairs`.
  void Run(std::span<Number> pairs) {
    const int64_t candidates = suppress_.length - std::ranges::count(scores_, kNoScore);
    const bool by_position = !suppress_.heap_ties || candidates > Suppress::kMostHeapCandidates;
    const auto later = [&](const Entry& a, const Entry& b) {
      return a.score < b.score || (by_position && a.score == b.score && a.position > b.position);
    };
    std::priority_queue<Entry, std::vector<Entry>, decltype(later)> heap(later);
    const auto offer = [&](int64_t position) {
      if (scores_[position] > kNoScore) heap.push({position, scores_[position]});
    };
    for (int64_t position = 0; position < suppress_.length; ++position) offer(position);
    while (!pairs.empty() && !heap.empty()) {
      const Entry top = heap.top();
      heap.pop();
      offer(top.position);
      if (top.score != scores_[top.position]) continue;
      pairs[0] = NumberOfInteger(top.position);
      pairs[1] = NumberOfInteger(std::bit_cast<int32_t>(top.score));
      pairs = pairs.subspan(2);
      Weaken(top.position);
    }
  }

 private:
  struct Entry {
    int64_t position;
    float score;
  };

  float Limit(Suppress::Input input) const { return static_cast<float>(inputs_[input][0].real); }
  std::span<const Number> Box(int64_t position) const {
    return std::span(inputs_[Suppress::kBoxes])
        .subspan(4 * (row_ / suppress_.sharing * suppress_.length + position), 4);
  }

  void Weaken(int64_t pick) {
    scores_[pick] = kNoScore;
    const float most = Limit(Suppress::kMostOverlap);
    for (int64_t position = 0; position < suppress_.length; ++position) {
      float& score = scores_[position];
      if (score == kNoScore) continue;
      const float overlap = Overlap(Box(position), Box(pick));
      if (suppress_.inclusive ? overlap >= most : overlap > most) {
        score = kNoScore;
      } else if (suppress_.soft && overlap != 0 && Limit(Suppress::kDecay) != 0) {
        const float rest = score * std::exp(Limit(Suppress::kDecay) * overlap * overlap);
        score = rest > Limit(Suppress::kLeastScore) ? rest : kNoScore;
      }
    }
  }

  const Suppress& suppress_;
  const std::vector<Array>& inputs_;
  int64_t row_;
  std::vector<float> scores_;
};

}  // namespace

Array RunSuppress(const Suppress& suppress, const std::vector<Array>& inputs) {
  Array pairs;
  for (int64_t i = 0; i < suppress.rows * suppress.k; ++i)
    pairs.insert(pairs.end(), {NumberOfInteger(-1), NumberOfInteger(0)});
  for (int64_t row = 0; row < suppress.rows; ++row)
    Suppressor(suppress, inputs, row)
        .Run(std::span(pairs).subspan(2 * row * suppress.k, 2 * suppress.k));
  return pairs;
}

}  // namespace litegpu::reference
