#ifndef LITEGPU_TESTS_DRIVER_SMALL_JOB_H_
#define LITEGPU_TESTS_DRIVER_SMALL_JOB_H_

// Hand-written kernels on a backend, with no planner between.

#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "cl/backend.h"
#include "common/device/device.h"
#include "vulkan/backend.h"

namespace litegpu {

inline constexpr int kJobGroup = 64;

inline std::unique_ptr<Device> OpenFirst(Api api) {
  return (api == Api::kVulkan ? vulkan::OpenDevice(0) : cl::OpenDevice(0)).value();
}

// `expression` gives the output's element `i` from the floats `x`, or from the texture `x`.
// The kernel leaves no mark.
inline ProgramSource MapSource(Api api, const std::string& expression,
                               BindingKind kind = BindingKind::kBuffer,
                               const std::string& header = "") {
  const bool texture = kind != BindingKind::kBuffer;
  ProgramSource source{.bindings = {kind, BindingKind::kBuffer}, .group_threads = kJobGroup};
  if (api == Api::kVulkan) {
    source.text = absl::StrCat(
        "#version 450\n", header, "\nlayout(local_size_x = 64) in;\nlayout(binding = 0) ",
        texture ? "uniform textureBuffer x;" : "readonly buffer X { float x[]; };",
        "layout(binding = 1) writeonly buffer Y { float y[]; };",
        "void main() { int i = int(gl_GlobalInvocationID.x); y[i] = ", expression, "; }");
  } else {
    source.text = absl::StrCat(
        header,
        "\ntypedef struct { uint x, y, launch, marking_group; } Numbers;\n__kernel void run(",
        texture ? "__read_only image1d_buffer_t x" : "__global const float* x",
        ", __global float* y, __global uint* marks, Numbers at) {", texture ? "" : "x += at.x / 4;",
        "int i = get_global_id(0); y[at.y / 4 + i] = ", expression, "; }");
  }
  return source;
}

// Launches a program `steps` times, each on the result of the last.
struct SmallJob {
  struct Shape {
    int64_t count = 256;
    int steps = 1;
    bool cut = false;  // Each step is a submission.
  };

  SmallJob(Device& device, const ProgramSource& source, const Shape& shape)
      : program(device.Compile(source, {}).value()),
        buffer(device.Allocate((shape.steps + 2) * shape.count * 4, {}).value()),
        count(shape.count) {
    // The first range is left out, so that every offset counts.
    const auto range = [&](int step) {
      return Range{buffer.get(), (step + 1) * count * 4, count * 4};
    };
    commands = {.inputs = {range(0)}, .outputs = {range(shape.steps)}};
    for (int step = 0; step < shape.steps; ++step) {
      commands.launches.push_back({.program = program.get(),
                                   .bindings = {{range(step), false}, {range(step + 1), true}},
                                   .groups = {count / kJobGroup, 1, 1},
                                   .group_size = {kJobGroup, 1, 1},
                                   .ends_submission = shape.cut && step + 1 < shape.steps});
    }
    recording = device.Record(commands).value();
  }

  template <typename T>
  absl::StatusOr<std::vector<float>> Run(const std::vector<T>& input) const {
    std::memcpy(recording->Input(0), input.data(), input.size() * sizeof(T));
    RETURN_IF_ERROR(recording->Run());
    return Output();
  }

  std::vector<float> Output() const {
    const auto* output = reinterpret_cast<const float*>(recording->Output(0));
    return {output, output + count};
  }

  // `first`, `first` + 1, and so on.
  std::vector<float> Ramp(float first) const {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
  }

  std::unique_ptr<Program> program;
  std::unique_ptr<Buffer> buffer;
  int64_t count;
  Commands commands;
  std::unique_ptr<Recording> recording;
};

}  // namespace litegpu

#endif  // LITEGPU_TESTS_DRIVER_SMALL_JOB_H_
