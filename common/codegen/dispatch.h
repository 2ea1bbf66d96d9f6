#ifndef LITEGPU_COMMON_CODEGEN_DISPATCH_H_
#define LITEGPU_COMMON_CODEGEN_DISPATCH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/codegen/packed_constants.h"
#include "common/device/device.h"

namespace litegpu {

// One run of a kernel, before memory is laid out.
struct Dispatch {
  // Stands for `constants` among the bindings.
  static constexpr ValueId kConstants = -1;

  struct Binding {
    ValueId value;
    bool written;
  };

  // The whole program, for the API that the text was generated for.
  ProgramSource Source(Api api) const;
  // Equal for dispatches that can share a program.
  Digest ProgramKey() const;

  // The file in shaders/, less its ending.
  std::string kernel;
  // Generated text: what comes before the prelude, and what comes after. In the
  // latter, a line `#include PATH` stands for a file of shaders/.
  std::string definitions;
  std::string accessors;

  std::vector<Binding> bindings;
  PackedConstants constants;
  std::vector<int32_t> sizes;
  ProgramNeeds needs;
  Grid groups = {};
  Grid group_size = {};

  // For reports and for cutting long work into submissions.
  std::string choice;
  std::vector<int> origins;
  double flops = 0;
  double bytes = 0;
  // For counting instructions: the op's multiply-adds for each thread and each round of its hot
  // loop, so idle threads count against it. With one rolled loop inside that one, its rounds.
  double loop_multiply_adds = 0;
  int inner_trips = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_DISPATCH_H_
