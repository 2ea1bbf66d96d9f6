#include "common/runtime/loop_recording.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "common/base/interrupt.h"

namespace litegpu {

namespace {

struct Leg;
using Legs = std::vector<Leg>;

// Several trips of a loop, so that the host waits once for them all.
struct Batch {
  int64_t trips;
  Legs legs;
};

struct Leg {
  // Null if there is nothing to do. Its first output is the control that the host reads next.
  std::unique_ptr<Recording> recording;
  std::vector<size_t> positions;
  bool reads_control = false;
  // The guards' records are then its last output.
  bool heeds_guards = false;
  // The loop that follows it, if any, and that one's trips: the longest batch first.
  const Loop* loop = nullptr;
  std::vector<Batch> batches = {};
};

class LegRecorder {
 public:
  LegRecorder(const Commands& all, const LoopLayout& layout) : all_(all), layout_(layout) {}

  absl::StatusOr<Legs> RecordAll() {
    Legs legs;
    RETURN_IF_ERROR(Append(0, all_.launches.size(), layout_.loops, legs));
    RETURN_IF_ERROR(
        EndLeg(legs, {all_.outputs.begin(), all_.outputs.end() - std::ssize(layout_.controls)}));
    return legs;
  }

 private:
  // Endless if the host must take part.
  double TripSeconds(const Loop& loop) const {
    double seconds = 0;
    WalkSteps(
        loop.begin, loop.end, loop.inner,
        [&](size_t step) { seconds += layout_.speed.Seconds(layout_.dispatches[step]); },
        [&](const Loop& inner) {
          seconds += FitsInLeg(inner) ? static_cast<double>(inner.trips) * TripSeconds(inner)
                                      : std::numeric_limits<double>::infinity();
          return absl::OkStatus();
        })
        .IgnoreError();
    return seconds;
  }

  // Longer work is waited for in parts, which bounds a leg's memory and lets Ctrl-C in.
  bool FitsInLeg(const Loop& loop, int64_t trips) const {
    return static_cast<double>(trips) * TripSeconds(loop) <= kSubmissionSeconds;
  }
  bool FitsInLeg(const Loop& loop) const {
    return loop.kind == Loop::Kind::kFixed && FitsInLeg(loop, loop.trips);
  }

  absl::Status Append(size_t begin, size_t end, std::span<const Loop> loops, Legs& legs) {
    return WalkSteps(
        begin, end, loops, [&](size_t step) { pending_.push_back(step); },
        [&](const Loop& loop) {
          if (loop.begin == loop.end && loop.kind != Loop::Kind::kConditional)
            return absl::OkStatus();
          return FitsInLeg(loop) ? AppendTrips(loop, loop.trips, legs) : AppendLoop(loop, legs);
        });
  }

  absl::Status AppendTrips(const Loop& loop, int64_t trips, Legs& legs) {
    for (int64_t trip = 0; trip < trips; ++trip)
      RETURN_IF_ERROR(Append(loop.begin, loop.end, loop.inner, legs));
    return absl::OkStatus();
  }

  absl::Status AppendLoop(const Loop& loop, Legs& legs) {
    RETURN_IF_ERROR(loop.kind == Loop::Kind::kFixed ? EndLeg(legs, {})
                                                    : EndLegWithControl(legs, loop));
    legs.back().loop = &loop;
    const bool conditional = loop.kind == Loop::Kind::kConditional;
    for (const int64_t trips : {64, 8, 1}) {
      if (trips > 1 && (conditional || trips > loop.trips || !FitsInLeg(loop, trips))) continue;
      Legs& batch = legs.back().batches.emplace_back(Batch{trips, {}}).legs;
      RETURN_IF_ERROR(AppendTrips(loop, trips, batch));
      RETURN_IF_ERROR(conditional ? EndLegWithControl(batch, loop) : EndLeg(batch, {}));
    }
    return absl::OkStatus();
  }

  absl::Status EndLegWithControl(Legs& legs, const Loop& loop) {
    std::vector<Range> outputs = {all_.outputs[layout_.controls.at(loop.control)]};
    const bool guarded = std::ranges::any_of(
        pending_, [&](size_t step) { return layout_.dispatches[step].guard.words() > 0; });
    if (guarded) outputs.push_back(all_.outputs[layout_.guards]);
    RETURN_IF_ERROR(EndLeg(legs, std::move(outputs)));
    legs.back().reads_control = true;
    legs.back().heeds_guards = guarded;
    return absl::OkStatus();
  }

  absl::Status EndLeg(Legs& legs, std::vector<Range> outputs) {
    Leg& leg = legs.emplace_back(Leg{.positions = std::exchange(pending_, {})});
    Commands commands{.outputs = std::move(outputs), .shares_buffers = true};
    if (std::exchange(is_first_, false)) commands.inputs = all_.inputs;
    if (leg.positions.empty() && commands.inputs.empty() && commands.outputs.empty())
      return absl::OkStatus();
    SubmissionCutter cutter(layout_.speed);
    double flops = 0;
    for (const size_t position : leg.positions) {
      const Dispatch& dispatch = layout_.dispatches[position];
      if (cutter.CutsBefore(dispatch)) commands.launches.back().ends_submission = true;
      commands.launches.emplace_back(all_.launches[position]).ends_submission = false;
      flops += dispatch.flops;
    }
    commands.timeout += ExtraTimeout(flops);
    ASSIGN_OR_RETURN(leg.recording, layout_.record(commands, leg.positions));
    return absl::OkStatus();
  }

  const Commands& all_;
  const LoopLayout& layout_;
  // The launches of the leg that has not ended yet.
  std::vector<size_t> pending_;
  bool is_first_ = true;
};

// One way through the legs.
class Journey {
 public:
  // With `seconds`, it adds each launch's time there.
  Journey(const LoopLayout& layout, std::vector<double>* seconds)
      : layout_(layout), seconds_(seconds) {}

  absl::Status Run(const Legs& legs) {
    for (const Leg& leg : legs) {
      if (leg.recording != nullptr) RETURN_IF_ERROR(RunLeg(leg));
      if (leg.loop != nullptr) RETURN_IF_ERROR(RunLoop(*leg.loop, leg.batches));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status RunLeg(const Leg& leg) {
    RETURN_IF_ERROR(interrupt_.Check());
    if (seconds_ == nullptr) {
      RETURN_IF_ERROR(leg.recording->Run());
    } else {
      ASSIGN_OR_RETURN(const std::vector<double> seconds, leg.recording->Time());
      for (size_t i = 0; i < seconds.size(); ++i) (*seconds_)[leg.positions[i]] += seconds[i];
    }
    if (leg.reads_control) std::memcpy(&control_, leg.recording->Output(0), sizeof(control_));
    if (!leg.heeds_guards || seconds_ != nullptr) return absl::OkStatus();
    return layout_.heed_guards(leg.recording->Output(1), leg.positions.back() + 1);
  }

  absl::Status RunLoop(const Loop& loop, const std::vector<Batch>& batches) {
    if (loop.kind == Loop::Kind::kConditional) {
      while (control_ != 0) RETURN_IF_ERROR(Run(batches.front().legs));
      return absl::OkStatus();
    }
    int64_t left = loop.kind == Loop::Kind::kFixed ? loop.trips : control_;
    for (const Batch& batch : batches) {
      for (; left >= batch.trips; left -= batch.trips) RETURN_IF_ERROR(Run(batch.legs));
    }
    return absl::OkStatus();
  }

  const LoopLayout& layout_;
  std::vector<double>* seconds_;
  const InterruptWatch interrupt_;
  int32_t control_ = 0;  // As it was last read.
};

class LoopRecording : public Recording {
 public:
  LoopRecording(Legs legs, const LoopLayout& layout) : legs_(std::move(legs)), layout_(layout) {}

  std::byte* Input(size_t index) override { return legs_.front().recording->Input(index); }
  const std::byte* Output(size_t index) override { return legs_.back().recording->Output(index); }
  absl::Status Run() override { return Journey(layout_, nullptr).Run(legs_); }

  absl::StatusOr<std::vector<double>> Time() override {
    std::vector<double> seconds(layout_.dispatches.size());
    RETURN_IF_ERROR(Journey(layout_, &seconds).Run(legs_));
    return seconds;
  }

 private:
  Legs legs_;
  const LoopLayout& layout_;
};

}  // namespace

void LoopLayout::AddControl(ValueId control, const Range& range, Commands& commands) {
  controls[control] = commands.outputs.size();
  commands.outputs.push_back({range.buffer, range.offset, sizeof(int32_t)});
}

absl::StatusOr<std::unique_ptr<Recording>> RecordLoops(const Commands& commands,
                                                       const LoopLayout& layout) {
  ASSIGN_OR_RETURN(Legs legs, LegRecorder(commands, layout).RecordAll());
  return std::make_unique<LoopRecording>(std::move(legs), layout);
}

}  // namespace litegpu
