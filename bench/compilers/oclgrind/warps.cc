// An Oclgrind plug-in that groups a kernel's loads from global memory into warps, and counts the
// cache lines and sectors that each touches. It appends a line of JSON for each launch to the file
// that LITEGPU_WARPS_FILE names.

#define CL_TARGET_OPENCL_VERSION 300
#include <oclgrind/Context.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>
#include <oclgrind/WorkGroup.h>
#include <oclgrind/WorkItem.h>

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace {

// As on NVIDIA's GPUs.
constexpr size_t kWarpThreads = 32;
constexpr size_t kLineBytes = 128;
constexpr size_t kSectorBytes = 32;

struct Bytes {
  auto operator<=>(const Bytes&) const = default;

  size_t begin;
  size_t end;
};

// How many aligned blocks of `size` bytes the sorted `ranges` touch.
size_t BlocksTouched(const std::vector<Bytes>& ranges, size_t size) {
  size_t count = 0;
  size_t next = 0;
  for (const Bytes& range : ranges) {
    const size_t first = std::max(range.begin / size, next);
    next = std::max((range.end + size - 1) / size, next);
    count += next - first;
  }
  return count;
}

class Warps : public oclgrind::Plugin {
 public:
  using Plugin::memoryLoad;
  using Plugin::Plugin;

  bool isThreadSafe() const override { return false; }

  void memoryLoad(const oclgrind::Memory* memory, const oclgrind::WorkItem* item, size_t address,
                  size_t size) override {
    if (memory->getAddressSpace() != oclgrind::AddrSpaceGlobal) return;
    const oclgrind::Size3 id = item->getLocalID();
    const oclgrind::Size3 group = item->getWorkGroup()->getGroupSize();
    const size_t thread = id.x + group.x * (id.y + group.y * id.z);
    const void* instruction = item->getCurrentInstruction();
    const size_t visit = visits_[{thread, instruction}]++;
    loads_[{thread / kWarpThreads, instruction, visit}].push_back({address, address + size});
  }

  void workGroupComplete(const oclgrind::WorkGroup* /*group*/) override {
    for (auto& [load, ranges] : loads_) {
      std::ranges::sort(ranges);
      totals_.lines += BlocksTouched(ranges, kLineBytes);
      totals_.sectors += BlocksTouched(ranges, kSectorBytes);
      totals_.bytes += BlocksTouched(ranges, 1);
    }
    totals_.loads += loads_.size();
    ++totals_.groups;
    loads_.clear();
    visits_.clear();
  }

  // Where only some groups ran, they stand for all.
  void kernelEnd(const oclgrind::KernelInvocation* launch) override {
    const Totals totals = std::exchange(totals_, {});
    const char* path = std::getenv("LITEGPU_WARPS_FILE");
    if (path == nullptr) return;
    const oclgrind::Size3 grid = launch->getNumGroups();
    const size_t groups = grid.x * grid.y * grid.z;
    const auto scaled = [&](size_t count) {
      return count * groups / std::max<size_t>(totals.groups, 1);
    };
    std::ofstream(path, std::ios::app)
        << R"({"loads": )" << scaled(totals.loads) << R"(, "lines": )" << scaled(totals.lines)
        << R"(, "sectors": )" << scaled(totals.sectors) << R"(, "bytes": )" << scaled(totals.bytes)
        << "}\n";
  }

 private:
  // The threads of a warp load together when each is at the same visit of an instruction.
  struct WarpLoad {
    auto operator<=>(const WarpLoad&) const = default;

    size_t warp;
    const void* instruction;
    size_t visit;
  };
  struct Totals {
    size_t groups = 0;
    size_t loads = 0;
    size_t lines = 0;
    size_t sectors = 0;
    size_t bytes = 0;
  };

  std::map<WarpLoad, std::vector<Bytes>> loads_;
  // By thread and instruction.
  std::map<std::pair<size_t, const void*>, size_t> visits_;
  Totals totals_;
};

std::map<oclgrind::Context*, std::unique_ptr<Warps>> plugins;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Oclgrind looks these names up.
extern "C" void initializePlugins(oclgrind::Context* context) {
  context->registerPlugin((plugins[context] = std::make_unique<Warps>(context)).get());
}

extern "C" void releasePlugins(oclgrind::Context* context) {
  context->unregisterPlugin(plugins[context].get());
  plugins.erase(context);
}
// NOLINTEND(readability-identifier-naming)
