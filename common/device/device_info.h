#ifndef LITEGPU_COMMON_DEVICE_DEVICE_INFO_H_
#define LITEGPU_COMMON_DEVICE_DEVICE_INFO_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/base/integers.h"

namespace litegpu {

enum class Api { kVulkan, kOpenCl };

// Devices that want the same kind of kernel.
enum class DeviceClass {
  kDesktop,    // Many threads and fast shared memory.
  kMobile,     // Shared memory is no faster than the cache.
  kCpuVector,  // OpenCL on a CPU: few threads, each with wide vectors.
  kCpuLanes,   // Vulkan on a CPU: each thread is one lane of a vector.
};

absl::string_view Name(Api api);
absl::string_view Name(DeviceClass device_class);

// A CPU's instruction for sums of 8-bit products, which its own kernels use.
enum class CpuDot {
  kNone,
  kAvx2,  // Sums pairs of 16-bit products.
  kVnni,  // AVX-512 VNNI, whose first operand is unsigned.
};

// The defaults are the least that Vulkan guarantees.
struct Limits {
  int64_t group_size = 128;
  int64_t groups = 65535;  // Along each axis.
  int64_t shared_bytes = 16384;
  int bindings = 4;
  int sizes = 32;  // Integers passed to a kernel.
  int64_t binding_bytes = int64_t{1} << 27;
  int64_t buffer_bytes = int64_t{1} << 30;
  int64_t alignment = 256;  // Of a binding's offset.
  bool int64 = false;
};

// A product that a subgroup does at once on tensor cores: [rows, depth] x [depth, cols].
struct MatrixShape {
  enum class Types { kHalfIntoFloat, kInt8IntoInt32 };

  bool operator==(const MatrixShape&) const = default;

  int rows = 0;
  int cols = 0;
  int depth = 0;
  Types types = Types::kHalfIntoFloat;
};

// What a kernel may use beyond the least of its API.
struct Features {
  bool half_arithmetic = false;
  // Sums of four 8-bit products, and whether the hardware has an instruction for them.
  bool integer_dot = false;
  bool fast_integer_dot = false;
  CpuDot cpu_dot = CpuDot::kNone;
  // Sums, products and extremes of 32-bit values across a subgroup.
  bool subgroup_arithmetic = false;
  // Usual for a kernel, and certain only for one that needs `full_subgroups`.
  int subgroup_size = 0;
  // Programs can ask for `ProgramNeeds::full_subgroups`.
  bool full_subgroups = false;
  // Half shapes come first, and the largest first among each type.
  // Empty unless programs can also ask for full subgroups.
  std::vector<MatrixShape> matrix_shapes = {};
  // The most elements of a buffer that is read as a texture; 0 if none can be.
  int64_t most_texels = 0;
  // Under Vulkan, an element of 8 or 16 bits is stored by itself, and not with atomics on its word.
  bool narrow_stores = false;
  // Under OpenCL, many launches are replayed in one call.
  bool command_buffers = false;
  // Under Vulkan, work goes to a queue that does no graphics, and so does not stall the desktop.
  bool compute_queue = false;
  // Groups of one dispatch may wait at different barriers. Both APIs promise it, but PoCL 3.1 then
  // gives wrong results or hangs.
  bool branched_barriers = true;
};

// How a device likes its kernels. These decide speed, never results.
struct Traits {
  // Units that each run whole groups: SMs, compute units, subslices or shader cores.
  int cores = 1;
  // The threads that keep one core busy.
  int threads_per_core = 512;
  // The 32-bit registers that a thread can fill before it spills or leaves its core too empty.
  int registers = 128;
  // Low estimates of what our kernels sustain, by which work is cut to suit a watchdog.
  double flops_per_second = 1e9;
  double bytes_per_second = 1e9;
  // The floats in one of a thread's vectors.
  int vector_width = 4;
  bool fast_shared_memory = true;
  // Reads through the texture cache are faster than plain loads.
  bool fast_textures = false;
  // Those from here on are only a CPU's. Its other defaults are in common/kernels/cpu.
  // A thread has a core's vector registers to itself, so it should be long and work alone.
  bool wide_threads = false;
  // A dispatch costs less than joining it with others would lose.
  bool cheap_dispatches = false;
  // The best tiling depends little on the sizes, or on the number of cores.
  bool portable_tilings = false;
  // A kernel is much slower if its sizes are passed than if they are compiled in.
  bool slow_passed_sizes = false;
  // A vector may start at any element.
  bool unaligned_vectors = false;
  // A program takes so long to compile that layers should share them.
  bool slow_compiles = false;
  // Kernels run on the host's own cores, so a thread that spins while it waits slows them.
  bool uses_host_cores = false;
};

// Faults of the driver that runs the kernels, whichever device they were chosen for.
struct Quirks {
  // lavapipe silently ends a thread's loops after this many rounds in all
  // (LP_MAX_TGSI_LOOP_ITERATIONS in Mesa).
  std::optional<int64_t> loop_budget = std::nullopt;
  // PoCL compiles a program a second time when asked for its binary.
  bool slow_binaries = false;
  // PoCL and lavapipe finish compiling a program when it is first launched.
  bool compiles_at_launch = false;
  // PoCL 3.1 gets the sine of a vector's small lanes wrong when another lane is large.
  bool mixed_sines_wrong = false;
  // PoCL 3.1 makes no image of a sub-buffer.
  bool no_images_of_sub_buffers = false;
  // V3DV, panvk and NVK move an array that a loop indexes to memory before they unroll the loop
  // (broadcom/compiler/vir.c in Mesa 25.0), so loops are unrolled for them.
  bool unrolls_late = false;
  // Oclgrind reports a race even where all threads write the same word alike.
  bool reports_races = false;
  // Oclgrind 21.10 crashes inside LLVM if two threads compile at once.
  bool compiles_one_at_a_time = false;
  // Some mobile OpenCL drivers are slow unless they are flushed after this many launches
  // (ExecutionHints in TFLite's GPU delegate). 0 for the others.
  int launches_per_flush = 0;
  // Qualcomm's and Arm's own Vulkan compilers are less mature than their OpenCL ones, which
  // TFLite's GPU delegate uses; Qualcomm's crashes on some shaders (llama.cpp, issue 12421).
  bool prefers_opencl = false;
};

struct DeviceInfo {
  bool software() const { return kind == Kind::kSoftware; }
  int max_vector_width() const { return api == Api::kOpenCl ? 16 : 4; }
  // The memory that a tensor of `bytes` needs. A vector that ends a row may be
  // loaded whole, and Vulkan reads quadruples of words.
  int64_t BoundBytes(int64_t bytes) const {
    return RoundUp(bytes + int64_t{8} * max_vector_width(), 16);
  }

  enum class Kind { kSoftware, kIntegrated, kDiscrete };

  Api api = Api::kVulkan;
  int ordinal = 0;  // Among the API's devices.
  std::string name;
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;  // The vendor's number for this model; 0 if unknown.
  std::string uuid;        // The same under both APIs; empty if unknown.
  std::string driver;
  // What else decides the code that a program's text becomes, such as Vulkan's float modes.
  std::string compiler_settings;
  // A profile with no driver behind it: plans can be made, and not run.
  bool planning_only = false;
  Kind kind = Kind::kDiscrete;
  // The host can reach the device's buffers, with no staging area between.
  bool unified_memory = false;
  // The host can write to them, as it also can to a discrete card's with a resizable BAR.
  bool direct_inputs = false;
  DeviceClass device_class = DeviceClass::kDesktop;
  std::string profile;  // The one whose traits it has; empty for a CPU's own.
  Limits limits;
  Features features;
  Traits traits;
  Quirks quirks;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;
  // Each device or library that cannot be used, and why.
  std::vector<std::string> problems;
};

absl::string_view Name(DeviceInfo::Kind kind);

// "NAME (api, driver)"
std::string Describe(const DeviceInfo& info);
// Equal for devices that can share compiled programs, and what is known of their driver.
std::string DriverKey(const DeviceInfo& info);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_DEVICE_INFO_H_
