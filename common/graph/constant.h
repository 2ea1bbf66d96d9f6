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
#include "common/graph/data_type.h"

namespace litegpu {

// Bytes that are known while planning: a model's weights, or a folded result. What takes a scan
// to find out is remembered, so that a plan for another shape need not read them.
class Constant {
 public:
  using Recipe = std::function<std::vector<std::byte>()>;

  // `bytes` must outlive the constant, as a model's buffers do.
  explicit Constant(std::span<const std::byte> bytes) : bytes_(bytes) {}
  explicit Constant(std::vector<std::byte> bytes) : owned_(std::move(bytes)), bytes_(owned_) {}
  // What `recipe` computes from `source`, once the bytes are needed. `source` remembers what is
  // found out about them, under the recipe's `name`.
  Constant(const Constant& source, const std::string& name, Recipe recipe)
      : recipe_(std::move(recipe)),
        findings_(source.findings_->derived.try_emplace(name, std::make_shared<Findings>())
                      .first->second) {}
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;

  std::span<const std::byte> bytes() const {
    if (recipe_) bytes_ = owned_ = std::exchange(recipe_, nullptr)();
    return bytes_;
  }
  const std::byte* data() const { return bytes().data(); }

  const Digest& digest() const {
    if (!findings_->digest) findings_->digest = DigestOf(bytes());
    return *findings_->digest;
  }

  // Calls `scan` only the first time that `question` is asked.
  bool Answer(const std::string& question, absl::FunctionRef<bool()> scan) const {
    const auto known = findings_->answers.find(question);
    if (known != findings_->answers.end()) return known->second;
    return findings_->answers.emplace(question, scan()).first->second;
  }

 private:
  struct Findings {
    std::optional<Digest> digest;
    std::map<std::string, bool> answers;
    std::map<std::string, std::shared_ptr<Findings>> derived;
  };

  mutable Recipe recipe_;
  mutable std::vector<std::byte> owned_;
  mutable std::span<const std::byte> bytes_;
  std::shared_ptr<Findings> findings_ = std::make_shared<Findings>();
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_CONSTANT_H_
