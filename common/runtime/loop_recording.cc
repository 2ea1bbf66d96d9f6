#include "common/runtime/loop_recording.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "common/base/interrupt.h"

namespace litegpu {

namespace {

struct Segment;
using Segments = std::vector<Segment>;

// Several iterations of a loop, so that the host waits once for them all.
struct Batch {
  int64_t iterations;
  Segments segments;
};

struct Segment {
  // Null if there is nothing to do. Its first output is the control that the host reads next.
  std::unique_ptr<Recording> recording;
  std::vector<size_t> positions;
  bool reads_control = false;
  // The guards' records are then its last output.
  bool checks_guards = false;
  // The loop that follows it, if any, and that one's iterations: the longest batch first.
  const Loop* loop = nullptr;
  std::vector<Batch> batches = {};
};

class SegmentRecorder {
 public:
  SegmentRecorder(const Commands& all, const LoopLayout& layout) : all_(all), layout_(layout) {}

  absl::StatusOr<Segments> RecordAll() {
    Segments segments;
    RETURN_IF_ERROR(Append(0, all_.launches.size(), layout_.loops, segments));
    RETURN_IF_ERROR(EndSegment(
        segments, {all_.outputs.begin(), all_.outputs.end() - std::ssize(layout_.controls)}));
    return segments;
  }

 private:
  // Endless if the host must take part.
  double IterationSeconds(const Loop& loop) const {
    double seconds = 0;
    WalkSteps(
        loop.begin, loop.end, loop.inner,
        [&](size_t step) { seconds += layout_.speed.Seconds(layout_.dispatches[step]); },
        [&](const Loop& inner) {
          seconds += FitsInSegment(inner)
                         ? static_cast<double>(inner.iterations) * IterationSeconds(inner)
                         : std::numeric_limits<double>::infinity();
          return absl::OkStatus();
        })
        .IgnoreError();
    return seconds;
  }

  // Longer work is waited for in parts, which bounds a segment's memory and lets a cancellation in.
  bool FitsInSegment(const Loop& loop, int64_t iterations) const {
    return static_cast<double>(iterations) * IterationSeconds(loop) <= kSubmissionSeconds;
  }
  bool FitsInSegment(const Loop& loop) const {
    return loop.kind == Loop::Kind::kFixed && FitsInSegment(loop, loop.iterations);
  }

  absl::Status Append(size_t begin, size_t end, std::span<const Loop> loops, Segments& segments) {
    return WalkSteps(
        begin, end, loops, [&](size_t step) { pending_.push_back(step); },
        [&](const Loop& loop) {
          if (loop.begin == loop.end && loop.kind != Loop::Kind::kConditional)
            return absl::OkStatus();
          return FitsInSegment(loop) ? AppendIterations(loop, loop.iterations, segments)
                                     : AppendLoop(loop, segments);
        });
  }

  absl::Status AppendIterations(const Loop& loop, int64_t iterations, Segments& segments) {
    for (int64_t iteration = 0; iteration < iterations; ++iteration)
      RETURN_IF_ERROR(Append(loop.begin, loop.end, loop.inner, segments));
    return absl::OkStatus();
  }

  absl::Status AppendLoop(const Loop& loop, Segments& segments) {
    RETURN_IF_ERROR(loop.kind == Loop::Kind::kFixed ? EndSegment(segments, {})
                                                    : EndSegmentWithControl(segments, loop));
    segments.back().loop = &loop;
    const bool conditional = loop.kind == Loop::Kind::kConditional;
    for (const int64_t iterations : {64, 8, 1}) {
      if (iterations > 1 &&
          (conditional || iterations > loop.iterations || !FitsInSegment(loop, iterations)))
        continue;
      Segments& batch = segments.back().batches.emplace_back(Batch{iterations, {}}).segments;
      RETURN_IF_ERROR(AppendIterations(loop, iterations, batch));
      RETURN_IF_ERROR(conditional ? EndSegmentWithControl(batch, loop) : EndSegment(batch, {}));
    }
    return absl::OkStatus();
  }

  absl::Status EndSegmentWithControl(Segments& segments, const Loop& loop) {
    std::vector<Range> outputs = {all_.outputs[layout_.controls.at(loop.control)]};
    const bool guarded = std::ranges::any_of(
        pending_, [&](size_t step) { return layout_.dispatches[step].guard.words() > 0; });
    if (guarded) outputs.push_back(all_.outputs[layout_.guards]);
    RETURN_IF_ERROR(EndSegment(segments, std::move(outputs)));
    segments.back().reads_control = true;
    segments.back().checks_guards = guarded;
    return absl::OkStatus();
  }

  absl::Status EndSegment(Segments& segments, std::vector<Range> outputs) {
    Segment& segment = segments.emplace_back(Segment{.positions = std::exchange(pending_, {})});
    Commands commands{.outputs = std::move(outputs), .shares_buffers = true};
    if (std::exchange(is_first_, false)) commands.inputs = all_.inputs;
    if (segment.positions.empty() && commands.inputs.empty() && commands.outputs.empty())
      return absl::OkStatus();
    SubmissionCutter cutter(layout_.speed);
    double flops = 0;
    for (const size_t position : segment.positions) {
      const Dispatch& dispatch = layout_.dispatches[position];
      if (cutter.CutsBefore(dispatch)) commands.launches.back().ends_submission = true;
      commands.launches.emplace_back(all_.launches[position]).ends_submission = false;
      flops += dispatch.flops;
    }
    commands.timeout += ExtraTimeout(flops);
    ASSIGN_OR_RETURN(segment.recording, layout_.record(commands, segment.positions));
    return absl::OkStatus();
  }

  const Commands& all_;
  const LoopLayout& layout_;
  // The launches of the segment that has not ended yet.
  std::vector<size_t> pending_;
  bool is_first_ = true;
};

// One run of the segments.
class SegmentRunner {
 public:
  // With `seconds`, it adds each launch's time there.
  SegmentRunner(const LoopLayout& layout, std::vector<double>* seconds)
      : layout_(layout), seconds_(seconds) {}

  absl::Status Run(const Segments& segments) {
    for (const Segment& segment : segments) {
      if (stopped_) break;
      if (segment.recording != nullptr) RETURN_IF_ERROR(RunSegment(segment));
      if (segment.loop != nullptr) RETURN_IF_ERROR(RunLoop(*segment.loop, segment.batches));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status RunSegment(const Segment& segment) {
    RETURN_IF_ERROR(interrupt_.Check());
    if (seconds_ == nullptr) {
      RETURN_IF_ERROR(segment.recording->Run());
    } else {
      ASSIGN_OR_RETURN(const std::vector<double> seconds, segment.recording->Time());
      for (size_t i = 0; i < seconds.size(); ++i) (*seconds_)[segment.positions[i]] += seconds[i];
    }
    if (segment.reads_control)
      std::memcpy(&control_, segment.recording->Output(0), sizeof(control_));
    if (segment.checks_guards && seconds_ == nullptr)
      stopped_ = !layout_.guards_hold(segment.recording->Output(1), segment.positions.back() + 1);
    return absl::OkStatus();
  }

  absl::Status RunLoop(const Loop& loop, const std::vector<Batch>& batches) {
    if (loop.kind == Loop::Kind::kConditional) {
      while (control_ != 0 && !stopped_) RETURN_IF_ERROR(Run(batches.front().segments));
      return absl::OkStatus();
    }
    int64_t left = loop.kind == Loop::Kind::kFixed ? loop.iterations : control_;
    for (const Batch& batch : batches) {
      for (; left >= batch.iterations && !stopped_; left -= batch.iterations)
        RETURN_IF_ERROR(Run(batch.segments));
    }
    return absl::OkStatus();
  }

  const LoopLayout& layout_;
  std::vector<double>* seconds_;
  const InterruptWatch interrupt_;
  bool stopped_ = false;
  int32_t control_ = 0;  // As it was last read.
};

class LoopRecording : public Recording {
 public:
  LoopRecording(Segments segments, const LoopLayout& layout)
      : segments_(std::move(segments)), layout_(layout) {}

  std::byte* Input(size_t index) override { return segments_.front().recording->Input(index); }
  const std::byte* Output(size_t index) override {
    return segments_.back().recording->Output(index);
  }
  absl::Status Run() override { return SegmentRunner(layout_, nullptr).Run(segments_); }

  absl::StatusOr<std::vector<double>> Time() override {
    std::vector<double> seconds(layout_.dispatches.size());
    RETURN_IF_ERROR(SegmentRunner(layout_, &seconds).Run(segments_));
    return seconds;
  }

 private:
  Segments segments_;
  const LoopLayout& layout_;
};

}  // namespace

void LoopLayout::AddControl(ValueId control, const Range& range, Commands& commands) {
  controls[control] = commands.outputs.size();
  commands.outputs.push_back({range.buffer, range.offset, sizeof(int32_t)});
}

absl::StatusOr<std::unique_ptr<Recording>> RecordLoops(const Commands& commands,
                                                       const LoopLayout& layout) {
  ASSIGN_OR_RETURN(Segments segments, SegmentRecorder(commands, layout).RecordAll());
  return std::make_unique<LoopRecording>(std::move(segments), layout);
}

}  // namespace litegpu
