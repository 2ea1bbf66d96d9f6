#include "delegate/control/unroll.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/movement.h"
#include "delegate/control/lists.h"
#include "delegate/ops/row_update.h"

namespace litegpu {

namespace {

// A tensor of the state in which each iteration only replaces the next row.
struct Sink {
  size_t position;
  int row;  // The body's tensor.
  // Whether that has the axis too, with a size of 1.
  bool keeps_axis;
  int axis;
  SliceRange range;
};

class Unroller {
 public:
  Unroller(LoopBody& loop, const Tensors& state, int64_t iterations)
      : loop_(loop), body_(loop.body()), first_(state), iterations_(iterations), state_(state) {}

  absl::StatusOr<Tensors> Run() {
    RETURN_IF_ERROR(FindStreams());
    for (const size_t position : loop_.moving()) {
      if (const std::optional<Sink> sink = SinkAt(position)) {
        sinks_.push_back(*sink);
      } else {
        carried_.push_back(position);
      }
    }
    const Chunk whole = {AtPositions(first_, carried_), stream_rows_, iterations_};
    ASSIGN_OR_RETURN(const Unrolled last,
                     UnrollInChunks(builder(), whole, body_.steps().size(),
                                    [this](const Chunk& chunk) { return Unroll(chunk); }));
    state_ = WithPositions(state_, carried_, last.state);
    for (size_t i = 0; i < sinks_.size(); ++i)
      state_[sinks_[i].position] = Filled(sinks_[i], last.rows[i]);
    return state_;
  }

 private:
  GraphBuilder& builder() const { return body_.builder(); }

  // The values of the index in all iterations, if they are known and within `length`.
  std::optional<SliceRange> RangeOf(const LoopBody::Index& index, int64_t length) const {
    if (!builder().IsConstant(first_[index.counter])) return std::nullopt;
    const int64_t counter = builder().Numbers(first_[index.counter])[0].integer;
    if (counter < INT32_MIN || counter > INT32_MAX) return std::nullopt;
    const SliceRange range = {counter + index.offset, iterations_,
                              loop_.strides().at(index.counter)};
    return SliceShape({length}, {range}).ok() ? std::optional(range) : std::nullopt;
  }

  absl::Status FindStreams() {
    ASSIGN_OR_RETURN(const LoopBody::Streams found, loop_.FindStreams(iterations_));
    for (const auto& [tensor, stream] : found) {
      const std::optional<SliceRange> range = RangeOf(stream.index, stream.rows.shape[0]);
      if (!range) continue;
      streams_.push_back(tensor);
      stream_rows_.push_back(SliceAxis(stream.rows, 0, *range));
    }
    return absl::OkStatus();
  }

  std::optional<Sink> SinkAt(size_t position) const {
    const int before = body_.ports().arguments[position];
    const int after = body_.ports().results[position];
    const Node* node = body_.ProducerOf(after);
    if (node == nullptr || node->inputs.size() != 3 || node->inputs[0] != before ||
        body_.ReadsOf(before) != 1 || body_.ReadsOf(after) != 1 ||
        loop_.condition().ReadsOf(loop_.condition().ports().arguments[position]) > 0)
      return std::nullopt;
    const bool item = node->Is(kListSetItem);
    if (!item && !IsRowUpdate(*node) && !node->Is(builtin::kDynamicUpdateSlice))
      return std::nullopt;
    // Starts along other axes do not count, since a row fills those.
    const Sizes terms = body_.Indices(node->inputs[item ? 1 : 2]);
    const auto term = std::ranges::find(terms, false, &Size::IsConstant);
    const auto axis = static_cast<int>(term - terms.begin());
    const std::optional<LoopBody::Index> index =
        term != terms.end() ? loop_.IndexOf(body_, *term) : std::nullopt;
    const int row = node->inputs[item ? 2 : 1];
    if (!index || axis >= first_[position].rank() || row == Node::kAbsent) return std::nullopt;
    const std::optional<SliceRange> range = RangeOf(*index, first_[position].shape[axis]);
    if (!range || std::abs(range->step) != 1) return std::nullopt;
    return Sink{position, row, !item, axis, *range};
  }

  absl::StatusOr<Tensor> RowFor(const Sink& sink) {
    const Tensor given = body_.Get(sink.row);
    const Tensor row = sink.keeps_axis ? given : InsertAxis(given, 0);
    Tensor& whole = first_[sink.position];
    if (!sink.keeps_axis) whole = WithElementsLike(whole, row);
    Shape shape = whole.shape;
    shape[sink.axis] = 1;
    RETURN_IF_ERROR(RequireInvariantShape(shape, row.shape));
    if (row.type != whole.type) return Unsupported("a row has another type than its list");
    return MoveAxis(row, sink.axis, 0);
  }

  // The counters of `state` are set to what they are `iterations` after those of `base`.
  void SetCounters(Tensors& state, const Tensors& base, int64_t iterations) const {
    for (const auto& [counter, stride] : loop_.strides()) {
      state[counter] = base[counter] +
                       builder().Scalar(base[counter].type, NumberOfInteger(iterations * stride));
    }
  }

  absl::StatusOr<Unrolled> Unroll(const Chunk& chunk) {
    Tensors base = WithPositions(state_, carried_, chunk.state);
    // Behind the chunk that repeats, they are known again.
    if (chunk.done > 1) SetCounters(base, first_, *chunk.done);
    Tensors state = base;
    std::vector<Tensors> rows(sinks_.size());
    for (int64_t iteration = 0; iteration < chunk.length; ++iteration) {
      std::map<int, Tensor> given;
      for (size_t i = 0; i < streams_.size(); ++i)
        given[streams_[i]] = Take(chunk.streams[i], 0, iteration);
      for (const Sink& sink : sinks_)
        given[body_.ports().results[sink.position]] = base[sink.position];
      ASSIGN_OR_RETURN(state, body_.Call(state, given));
      for (size_t i = 0; i < sinks_.size(); ++i) {
        ASSIGN_OR_RETURN(rows[i].emplace_back(), RowFor(sinks_[i]));
      }
      for (const auto& [counter, stride] : loop_.strides())
        RETURN_IF_ERROR(RequireInvariantShape(base[counter].shape, state[counter].shape));
      SetCounters(state, base, iteration + 1);
    }
    Unrolled unrolled{AtPositions(state, carried_), {}};
    for (const Tensors& run : rows) unrolled.rows.push_back(Concat(run, 0));
    return unrolled;
  }

  Tensor Filled(const Sink& sink, const Tensor& rows) const {
    const Tensor& whole = first_[sink.position];
    const bool forward = sink.range.step > 0;
    const int64_t begin = forward ? sink.range.begin : sink.range.begin - iterations_ + 1;
    const int64_t behind = whole.shape[sink.axis] - begin - iterations_;
    Tensors parts = {MoveAxis(forward ? rows : Reverse(rows, 0), 0, sink.axis)};
    if (begin > 0) parts.insert(parts.begin(), SliceAxis(whole, sink.axis, 0, begin));
    if (behind > 0) parts.push_back(SliceAxis(whole, sink.axis, begin + iterations_, behind));
    return Concat(parts, sink.axis);
  }

  LoopBody& loop_;
  Callee& body_;
  Tensors first_;
  const int64_t iterations_;
  // Tensors of the body, and their values in each iteration.
  std::vector<int> streams_;
  Tensors stream_rows_;
  std::vector<Sink> sinks_;
  // The positions that move and are no sinks.
  std::vector<size_t> carried_;
  Tensors state_;
};

}  // namespace

absl::StatusOr<Tensors> UnrollLoop(LoopBody& loop, const Tensors& state, int64_t iterations) {
  return iterations > 0 ? Unroller(loop, state, iterations).Run() : state;
}

}  // namespace litegpu
