#ifndef LITEGPU_COMMON_GRAPH_CONSTANT_H_
#define LITEGPU_COMMON_GRAPH_CONSTANT_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/base/digest.h"
#include "common/base/mapped_pages.h"
#include "common/graph/data_type.h"

namespace litegpu {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

// Bytes that are known while planning: a model's weights, or a folded result. What takes a scan
// to find out is remembered, so that a plan for another shape need not read them.
class Constant {
 public:
  using Recipe = std::function<std::vector<std::byte>()>;

  // `bytes` must outlive the constant, as a model's buffers do. `pages` are those that they lie in.
  explicit Constant(std::span<const std::byte> bytes, MappedPages pages = MappedPages())
      : bytes_(bytes), pages_(pages) {}
  explicit Constant(std::vector<std::byte> bytes) : owned_(std::move(bytes)), bytes_(owned_) {}
  // What `recipe` computes from `source`, once the bytes are needed. `name` must tell it from every
  // other recipe, as `source` remembers under it what is found out about the bytes.
  Constant(const ConstantPtr& source, const std::string& name, Recipe recipe);
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;

  std::span<const std::byte> bytes() const;
  const std::byte* data() const { return bytes().data(); }

  const Digest& digest() const;
  // Whether the bytes no longer have that digest, as when a mapped file has been overwritten.
  bool HasChanged() const;
  // Calls `scan` only the first time that `question` is asked.
  bool Answer(const std::string& question, absl::FunctionRef<bool()> scan) const;

  // To call after a scan, so that a model's file is not in memory beside the device's copy.
  void ReleasePages() const { pages_.Release(); }
  // Frees what a recipe has computed, which ends the life of what bytes() gave.
  void DropComputedBytes() const;

 private:
  struct Findings {
    std::optional<Digest> digest;
    std::map<std::string, bool> answers;
    std::map<std::string, std::shared_ptr<Findings>> derived;
  };
  struct Derivation {
    ConstantPtr source;
    std::string name;
    Recipe recipe;
  };

  std::optional<Derivation> derivation_;
  mutable std::vector<std::byte> owned_;
  mutable std::span<const std::byte> bytes_;
  MappedPages pages_;
  std::shared_ptr<Findings> findings_ = std::make_shared<Findings>();
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_CONSTANT_H_
