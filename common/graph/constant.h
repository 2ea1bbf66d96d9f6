#ifndef LITEGPU_COMMON_GRAPH_CONSTANT_H_
#define LITEGPU_COMMON_GRAPH_CONSTANT_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/digest.h"
#include "common/graph/data_type.h"

namespace litegpu {

// Bytes that are known while planning: a model's weights, or a folded result.
class Constant {
 public:
  // `bytes` must outlive the constant, as a model's buffers do.
  explicit Constant(std::span<const std::byte> bytes) : bytes_(bytes) {}
  explicit Constant(std::vector<std::byte> bytes) : owned_(std::move(bytes)), bytes_(owned_) {}
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  const std::byte* data() const { return bytes_.data(); }

  const Digest& digest() const {
    if (!digest_) digest_ = DigestOf(bytes_);
    return *digest_;
  }

  // What is known of how its views fit float16, which takes a scan to find out.
  std::map<std::string, bool>& half_verdicts() const { return half_verdicts_; }

 private:
  std::vector<std::byte> owned_;
  std::span<const std::byte> bytes_;
  mutable std::optional<Digest> digest_;
  mutable std::map<std::string, bool> half_verdicts_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_CONSTANT_H_
