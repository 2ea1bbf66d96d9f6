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

// In ops before fusion, of which a recurrent cell's step has about twenty.
constexpr int64_t kMostUnrolledOps = 4096;
constexpr int64_t kChunkOps = 1024;

// A tensor of the state in which each iteration only replaces the next row.
struct Sink {
  size_t position;
  int row;  // The body's tensor.
  // Whether that has the axis too, with a size of 1.
  bool keeps_axis;
  int axis;
  SliceRange range;
  // The rows so far, in runs of iterations.
  Tensors runs = {};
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
    const size_t before = builder().Here().ops;
    RETURN_IF_ERROR(AddIterations(1));
    const auto iteration_ops = static_cast<int64_t>(
        std::max({builder().Here().ops - before, body_.steps().size(), size_t{1}}));
    if (iterations_ > 3 && iterations_ * iteration_ops > kMostUnrolledOps) {
      const int64_t length = std::max<int64_t>(kChunkOps / iteration_ops, 1);
      // The last iteration stays outside, as its window may be cut short.
      RETURN_IF_ERROR(AddChunks((iterations_ - 2) / length, length));
    }
    if (done_ < iterations_) RETURN_IF_ERROR(AddIterations(iterations_ - done_));
    for (const Sink& sink : sinks_) state_[sink.position] = Filled(sink);
    return state_;
  }

 private:
  // What some iterations leave: the state, and the rows for each sink.
  struct Outcome {
    Tensors state;
    Tensors rows;
  };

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
      if (range) streams_[tensor] = SliceAxis(stream.rows, 0, *range);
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
    const std::vector<IndexTerm> terms = body_.terms().Of(node->inputs[item ? 1 : 2]);
    const auto term = std::ranges::find(terms, false, &IndexTerm::IsConstant);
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
    RETURN_IF_ERROR(RequireSteadyShape(shape, row.shape));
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

  // `streams` have one row for each of these iterations.
  absl::StatusOr<Outcome> Unrolled(const Tensors& base, const std::map<int, Tensor>& streams,
                                   int64_t iterations) {
    Outcome outcome{base, {}};
    std::vector<Tensors> rows(sinks_.size());
    for (int64_t iteration = 0; iteration < iterations; ++iteration) {
      std::map<int, Tensor> given;
      for (const auto& [tensor, all] : streams) given[tensor] = Take(all, 0, iteration);
      for (const Sink& sink : sinks_)
        given[body_.ports().results[sink.position]] = base[sink.position];
      ASSIGN_OR_RETURN(outcome.state, body_.Call(outcome.state, given));
      for (size_t i = 0; i < sinks_.size(); ++i) {
        ASSIGN_OR_RETURN(rows[i].emplace_back(), RowFor(sinks_[i]));
      }
      for (const auto& [counter, stride] : loop_.strides())
        RETURN_IF_ERROR(RequireSteadyShape(base[counter].shape, outcome.state[counter].shape));
      SetCounters(outcome.state, base, iteration + 1);
    }
    for (const Tensors& run : rows) outcome.rows.push_back(Concat(run, 0));
    return outcome;
  }

  std::map<int, Tensor> NextRows(int64_t iterations) const {
    std::map<int, Tensor> next;
    for (const auto& [tensor, rows] : streams_)
      next[tensor] = SliceAxis(rows, 0, done_, iterations);
    return next;
  }

  absl::Status AddIterations(int64_t iterations) {
    ASSIGN_OR_RETURN(const Outcome outcome, Unrolled(state_, NextRows(iterations), iterations));
    state_ = outcome.state;
    for (size_t i = 0; i < sinks_.size(); ++i) sinks_[i].runs.push_back(outcome.rows[i]);
    done_ += iterations;
    return absl::OkStatus();
  }

  // The loop carries the state, then the rows of all chunks for each sink, then the chunk's number.
  absl::Status AddChunks(int64_t chunks, int64_t length) {
    std::map<int, Tensor> streams = NextRows(chunks * length);
    for (auto& [tensor, rows] : streams)
      rows = Reshape(rows, Join({chunks, length}, Subshape(rows.shape, 1, rows.rank())));
    Tensors carried = AtPositions(state_, carried_);
    for (const Sink& sink : sinks_) {
      const Tensor& row = sink.runs.front();
      carried.push_back(Full(builder(), row.type, {chunks, length * row.count()}, {}));
    }
    carried.push_back(builder().Scalar(DataType::kInt32, {}));

    const auto chunk = [&](const Tensors& before) -> absl::StatusOr<Tensors> {
      const Tensor& number = before.back();
      std::map<int, Tensor> picked;
      for (const auto& [tensor, rows] : streams) picked[tensor] = GatherAxis(rows, 0, number);
      ASSIGN_OR_RETURN(const Outcome outcome,
                       Unrolled(WithPositions(state_, carried_, before), picked, length));
      Tensors after = AtPositions(outcome.state, carried_);
      // The second start is clamped to 0.
      const Tensor starts = Broadcast(number, {2});
      for (const Tensor& rows : outcome.rows)
        after.push_back(
            UpdateSlice(before[after.size()], Reshape(rows, {1, rows.count()}), starts));
      after.push_back(number + 1);
      return after;
    };
    ASSIGN_OR_RETURN(const Tensors last, Repeat(builder(), chunks, carried, chunk));

    done_ += chunks * length;
    state_ = WithPositions(state_, carried_, last);
    SetCounters(state_, first_, done_);
    for (size_t i = 0; i < sinks_.size(); ++i) {
      Shape shape = sinks_[i].runs.front().shape;
      shape[0] = chunks * length;
      sinks_[i].runs.push_back(Reshape(last[carried_.size() + i], shape));
    }
    return absl::OkStatus();
  }

  Tensor Filled(const Sink& sink) const {
    const Tensor& whole = first_[sink.position];
    const bool forward = sink.range.step > 0;
    const int64_t begin = forward ? sink.range.begin : sink.range.begin - iterations_ + 1;
    const int64_t behind = whole.shape[sink.axis] - begin - iterations_;
    const Tensor rows = Concat(sink.runs, 0);
    Tensors parts = {MoveAxis(forward ? rows : Reverse(rows, 0), 0, sink.axis)};
    if (begin > 0) parts.insert(parts.begin(), SliceAxis(whole, sink.axis, 0, begin));
    if (behind > 0) parts.push_back(SliceAxis(whole, sink.axis, begin + iterations_, behind));
    return Concat(parts, sink.axis);
  }

  LoopBody& loop_;
  Callee& body_;
  Tensors first_;
  const int64_t iterations_;
  // By the body's tensor: its value in each iteration.
  std::map<int, Tensor> streams_;
  std::vector<Sink> sinks_;
  // The positions that move and are no sinks.
  std::vector<size_t> carried_;
  int64_t done_ = 0;
  Tensors state_;  // After `done_` iterations, but for the sinks.
};

}  // namespace

absl::StatusOr<Tensors> UnrollLoop(LoopBody& loop, const Tensors& state, int64_t iterations) {
  return iterations > 0 ? Unroller(loop, state, iterations).Run() : state;
}

}  // namespace litegpu
