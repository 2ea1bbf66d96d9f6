#include "common/builder/ops/repeat.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "common/base/status.h"
#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/movement.h"
#include "common/builder/ops/reduction.h"

namespace litegpu {

namespace {

// Whether any element fails the check.
Tensor Fails(GraphBuilder& builder, const RangeCheck& check) {
  const Operand whole = builder.graph().Whole(check.value);
  const int64_t cols = std::ssize(check.most);
  const Tensor values = {&builder, {whole.view.count() / cols, cols}, whole.type, whole};
  const DataType type = StorageOf(values.arithmetic());
  const auto fitted = [&](Dims bounds) {
    for (int64_t& bound : bounds)
      bound = std::clamp(bound, Lowest(type).integer, Highest(type).integer);
    return builder.Integers(bounds, type);
  };
  const Tensor outside = Or(Less(values, fitted({check.least})), Less(fitted(check.most), values));
  return Reshape(outside.count() == 1 ? outside : ReduceAxes(outside, Combine::kMax, {0, 1}), {});
}

// The host looks at checks when all has run, and by then later iterations have overwritten their
// values. So a loop carries the number of the first check that has failed, or 0.
class Faults {
 public:
  Tensor After(const Tensor& before, const std::vector<RangeCheck>& checks) {
    Tensor first = before;
    for (const RangeCheck& check : checks) {
      const auto same = [&](const RangeCheck& kind) { return kind.message == check.message; };
      const auto number = std::ranges::find_if(kinds_, same) - kinds_.begin() + 1;
      if (number > std::ssize(kinds_)) kinds_.push_back(check);
      first = Select(And(Equal(first, 0), Fails(*before.builder, check)),
                     static_cast<double>(number), first);
    }
    return first;
  }

  // From the highest number down, so that the first check that fails is that of `fault`.
  void Check(const Tensor& fault) const {
    for (auto number = std::ssize(kinds_); number > 0; --number) {
      RangeCheck check = kinds_[number - 1];
      check.value = fault.operand.value;
      check.least = 0;
      check.most = {number - 1};
      fault.builder->Require(std::move(check));
    }
  }

 private:
  std::vector<RangeCheck> kinds_;
};

absl::StatusOr<Tensors> AddLoop(GraphBuilder& builder, Loop loop, const Tensors& state,
                                IterationFunction iteration) {
  Tensors carried;
  for (const Tensor& first : state) carried.push_back(builder.Carry(first));
  const Tensor fault = builder.Carry(builder.Scalar(DataType::kInt32, {}));

  const GraphBuilder::Mark begin = builder.Here();
  ASSIGN_OR_RETURN(Tensors next, iteration(carried));
  RETURN_IF_ERROR(builder.status());
  for (size_t i = 0; i < carried.size(); ++i)
    RETURN_IF_ERROR(RequireInvariantShape(carried[i].shape, next[i].shape));
  Faults faults;
  const std::vector<RangeCheck> checks = builder.TakeChecks(begin);
  const Tensor next_fault = faults.After(fault, checks);
  if (loop.kind == Loop::Kind::kConditional) {
    loop.control = carried.back().operand.value;
    if (!checks.empty()) next.back() = Select(next_fault, 0, next.back());
  }
  next.push_back(next_fault);
  carried.push_back(fault);
  builder.CloseLoop(std::move(loop), begin, carried, std::move(next));
  faults.Check(fault);
  carried.pop_back();
  RETURN_IF_ERROR(builder.status());
  return carried;
}

Tensor AsControl(const Tensor& tensor) { return Cast(Reshape(tensor, {}), DataType::kInt32); }

using UnrollFunction = absl::FunctionRef<absl::StatusOr<Unrolled>(const Chunk&)>;

// The loop carries the state, then each result's rows of all chunks, then the chunk's number.
absl::StatusOr<Unrolled> RepeatChunk(GraphBuilder& builder, const Chunk& all, int64_t length,
                                     const Tensors& first_rows, UnrollFunction unroll) {
  const int64_t chunks = all.length / length;
  Tensors streams = all.streams;
  for (Tensor& rows : streams)
    rows = Reshape(rows, Join({chunks, length}, Subshape(rows.shape, 1, rows.rank())));
  Tensors carried = all.state;
  for (const Tensor& row : first_rows)
    carried.push_back(Full(builder, row.type, {chunks, length * row.count()}, {}));
  carried.push_back(builder.Scalar(DataType::kInt32, {}));

  const auto iteration = [&](const Tensors& before) -> absl::StatusOr<Tensors> {
    const Tensor& number = before.back();
    Chunk chunk{{before.begin(), before.begin() + std::ssize(all.state)}, streams, length};
    for (Tensor& rows : chunk.streams) rows = GatherAxis(rows, 0, number);
    ASSIGN_OR_RETURN(const Unrolled unrolled, unroll(chunk));
    Tensors after = unrolled.state;
    // The second start is clamped to 0.
    const Tensor starts = Broadcast(number, {2});
    for (const Tensor& rows : unrolled.rows)
      after.push_back(UpdateSlice(before[after.size()], Reshape(rows, {1, rows.count()}), starts));
    after.push_back(number + 1);
    return after;
  };
  ASSIGN_OR_RETURN(const Tensors last, Repeat(builder, chunks, carried, iteration));
  Unrolled result{{last.begin(), last.begin() + std::ssize(all.state)}, {}};
  for (const Tensor& row : first_rows) {
    result.rows.push_back(Reshape(last[all.state.size() + result.rows.size()],
                                  Join({all.length}, Subshape(row.shape, 1, row.rank()))));
  }
  return result;
}

}  // namespace

absl::StatusOr<Unrolled> UnrollInChunks(GraphBuilder& builder, const Chunk& whole, size_t least_ops,
                                        UnrollFunction unroll) {
  // In ops before fusion, of which a recurrent cell's step has about twenty.
  constexpr int64_t kMostUnrolledOps = 4096;
  constexpr int64_t kChunkOps = 1024;
  std::vector<Unrolled> parts;
  int64_t done = 0;
  const auto next = [&](int64_t length) {
    Chunk chunk{parts.empty() ? whole.state : parts.back().state, whole.streams, length, done};
    for (Tensor& rows : chunk.streams) rows = SliceAxis(rows, 0, done, length);
    done += length;
    return chunk;
  };
  const size_t before = builder.Here().ops;
  ASSIGN_OR_RETURN(parts.emplace_back(), unroll(next(1)));
  const auto ops =
      static_cast<int64_t>(std::max({builder.Here().ops - before, least_ops, size_t{1}}));
  const int64_t length = std::max<int64_t>(kChunkOps / ops, 1);
  if (whole.length > 3 && whole.length * ops > kMostUnrolledOps) {
    // The last iteration stays outside, as its window may be cut short.
    const Chunk all = next((whole.length - 2) / length * length);
    ASSIGN_OR_RETURN(parts.emplace_back(),
                     RepeatChunk(builder, all, length, parts[0].rows, unroll));
  }
  if (done < whole.length) {
    ASSIGN_OR_RETURN(parts.emplace_back(), unroll(next(whole.length - done)));
  }
  Unrolled result{parts.back().state, {}};
  for (size_t i = 0; i < parts[0].rows.size(); ++i) {
    Tensors rows(parts.size());
    std::ranges::transform(parts, rows.begin(), [&](const Unrolled& part) { return part.rows[i]; });
    result.rows.push_back(Concat(rows, 0));
  }
  return result;
}

absl::Status RequireInvariantShape(const Shape& before, const Shape& after) {
  if (before == after) return absl::OkStatus();
  return WithCause(Cause::kUnknownValue, Invalid("a shape is ", ToString(before), " or ",
                                                 ToString(after), ", as values decide"));
}

absl::StatusOr<Tensors> Repeat(GraphBuilder& builder, int64_t iterations, const Tensors& state,
                               IterationFunction iteration) {
  return AddLoop(builder, {.iterations = iterations}, state, iteration);
}

absl::StatusOr<Tensors> Repeat(const Tensor& count, const Tensors& state,
                               IterationFunction iteration) {
  GraphBuilder& builder = *count.builder;
  return AddLoop(builder,
                 {.kind = Loop::Kind::kCounted,
                  .iterations = Highest(count.type).integer,
                  .control = builder.Carry(AsControl(count)).operand.value},
                 state, iteration);
}

absl::StatusOr<Tensors> RepeatWhile(Tensors state, IterationFunction iteration) {
  state.back() = AsControl(state.back());
  return AddLoop(*state.back().builder, {.kind = Loop::Kind::kConditional}, state,
                 [&](const Tensors& before) {
                   absl::StatusOr<Tensors> after = iteration(before);
                   if (after.ok()) after->back() = AsControl(after->back());
                   return after;
                 });
}

}  // namespace litegpu
