#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {

namespace {

// Pixel (y, x) of each block of an image has been moved to an image of its own in the batch.
struct Spread {
  // For each element of the whole images, its index among the spread ones, which have this size.
  View Order(int64_t batch, const Spatial& size, int64_t channels) const {
    const int64_t row = size[2] * channels;
    const int64_t image = size[0] * size[1] * row;
    const int64_t images = batch / (height * width);
    return {0,
            {{images, image},
             {size[0] * size[1], row},
             {height, width * images * image},
             {size[2], channels},
             {width, images * image},
             {channels, 1}}};
  }

  int64_t height;
  int64_t width;
};

bool IsPlain(const WindowAxis& axis) {
  return axis.stride == 1 && axis.dilation == 1 && axis.before == 0 && axis.after() == 0;
}

size_t DimensionsOf(const Expression& image) {
  return image.operands()[0].view.dimensions().size();
}

// Any block that divides the batch gives the same sums. This finds one that simplifies the read.
std::optional<std::pair<Spread, Expression>> FindSpread(const Convolution& convolution,
                                                        const Expression& image) {
  // One for the image, and one for a depth multiplier's repeats.
  constexpr size_t kSimpleDimensions = 2;
  const Spatial size = convolution.window.Each(&WindowAxis::input);
  if (image.operands().empty() || DimensionsOf(image) <= kSimpleDimensions || size[0] != 1 ||
      convolution.window.mirrored() || !std::ranges::all_of(convolution.window.axes, IsPlain))
    return std::nullopt;
  for (int64_t height = 1; height <= convolution.batch; ++height) {
    if (convolution.batch % height != 0) continue;
    for (int64_t width = 1; width <= convolution.batch / height; ++width) {
      if (convolution.batch / height % width != 0) continue;
      const Spread spread = {height, width};
      const std::optional<Expression> whole =
          image.Select(spread.Order(convolution.batch, size, convolution.in_channels));
      if (whole && DimensionsOf(*whole) <= kSimpleDimensions) return std::pair(spread, *whole);
    }
  }
  return std::nullopt;
}

// A rewritten op writes a new value, in the order of the whole images. So do the elementwise ops
// behind it. A copy keeps each old value right, and is dead once all of its readers have moved.
class DilationRecovery {
 public:
  explicit DilationRecovery(Graph& graph) : graph_(graph), usage_(graph) {}

  void Run() {
    std::vector<Op> ops;
    for (Op op : graph_.ops) {
      const Operand old = op.destination;
      const std::optional<View> order = old == graph_.Whole(old.value) ? Rewrite(op) : std::nullopt;
      op.ForEachOperand([&](Operand& operand) { Redirect(operand); });
      if (order) op.destination = graph_.Whole(graph_.AddValue(graph_.values[old.value]));
      ops.push_back(op);
      const std::optional<View> inverse = order ? order->Inverse() : std::nullopt;
      if (!order || !inverse) continue;
      const Operand places = {op.destination.value, old.type, *inverse};
      moved_[old.value] = {*order, places};
      ops.push_back({.primitive = Map{},
                     .epilogue = Expression::Load(places),
                     .destination = old,
                     .origins = op.origins});
    }
    if (moved_.empty()) return;
    graph_.ops = std::move(ops);
    RemoveDeadOps(graph_);
  }

 private:
  struct Move {
    View order;      // For each element of the new value, its index in the old one.
    Operand places;  // The old value's elements, in the new one.
  };

  // Gives the new order of the op's results, if it has one.
  std::optional<View> Rewrite(Op& op) const {
    if (op.As<Convolution>() != nullptr) return Dilate(op);
    if (op.As<Map>() == nullptr) return std::nullopt;
    for (const Operand& operand : op.epilogue.operands()) {
      const auto move = moved_.find(operand.value);
      if (move == moved_.end() || operand != graph_.Whole(operand.value)) continue;
      std::optional<Expression> reordered = op.epilogue.Select(move->second.order);
      if (!reordered) break;
      op.epilogue = *std::move(reordered);
      return move->second.order;
    }
    return std::nullopt;
  }

  std::optional<View> Dilate(Op& op) const {
    auto& convolution = std::get<Convolution>(op.primitive);
    if (!op.epilogue.Is(Opcode::kResult)) return std::nullopt;
    const auto found = FindSpread(convolution, ThroughWidening(op.inputs[0]));
    if (!found) return std::nullopt;
    const Spread& spread = found->first;
    View order = spread.Order(convolution.batch, convolution.window.Each(&WindowAxis::output),
                              convolution.out_channels);
    op.inputs[0] = found->second;
    convolution.batch /= spread.height * spread.width;
    for (const auto& [index, block] : {std::pair(1, spread.height), std::pair(2, spread.width)}) {
      WindowAxis& axis = convolution.window.axes[index];
      axis.input *= block;
      axis.output *= block;
      axis.dilation = block;
    }
    return order;
  }

  Expression ThroughWidening(const Expression& input) const {
    const int producer = input.Is(Opcode::kLoad) ? usage_.Producer(input.operands()[0]) : -1;
    if (producer < 0 || !graph_.ops[producer].widens) return input;
    return graph_.ops[producer].epilogue.Select(input.operands()[0].view).value_or(input);
  }

  void Redirect(Operand& operand) const {
    const auto move = moved_.find(operand.value);
    if (move == moved_.end() || operand.type != move->second.places.type) return;
    if (const std::optional<View> view = move->second.places.view.Select(operand.view))
      operand = {move->second.places.value, operand.type, *view};
  }

  Graph& graph_;
  Usage usage_;
  std::map<ValueId, Move> moved_;
};

}  // namespace

void RecoverDilation(Graph& graph) {
  const auto has_batch = [](const Op& op) {
    return op.As<Convolution>() != nullptr && op.As<Convolution>()->batch > 1;
  };
  if (std::ranges::any_of(graph.ops, has_batch)) DilationRecovery(graph).Run();
}

}  // namespace litegpu
