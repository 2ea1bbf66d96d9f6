#include "common/graph/constant.h"

#include <algorithm>

namespace litegpu {

Constant::Constant(const ConstantPtr& source, const std::string& name, Recipe recipe)
    : derivation_({source, name, std::move(recipe)}),
      findings_(source->findings_->derived.try_emplace(name, std::make_shared<Findings>())
                    .first->second) {}

std::span<const std::byte> Constant::bytes() const {
  if (derivation_ && owned_.empty()) {
    bytes_ = owned_ = derivation_->recipe();
    derivation_->source->ReleasePages();
  }
  return bytes_;
}

const Digest& Constant::digest() const {
  // In parts, so that a large tensor is never all in memory.
  constexpr size_t kPartBytes = 4 << 20;
  if (findings_->digest) return *findings_->digest;
  std::string text;
  if (derivation_) text = derivation_->name + " of " + ToHex(derivation_->source->digest());
  for (size_t at = 0; !derivation_ && at < bytes_.size(); at += kPartBytes) {
    text += ToHex(DigestOf(bytes_.subspan(at, std::min(kPartBytes, bytes_.size() - at))));
    ReleasePages();
  }
  return findings_->digest.emplace(DigestOf(text));
}

bool Constant::HasChanged() const {
  if (derivation_) return derivation_->source->HasChanged();
  return owned_.empty() && Constant(bytes_, pages_).digest() != digest();
}

bool Constant::Answer(const std::string& question, absl::FunctionRef<bool()> scan) const {
  const auto known = findings_->answers.find(question);
  if (known != findings_->answers.end()) return known->second;
  const bool answer = findings_->answers.emplace(question, scan()).first->second;
  ReleasePages();
  DropComputedBytes();
  return answer;
}

void Constant::DropComputedBytes() const {
  if (derivation_) bytes_ = owned_ = std::vector<std::byte>();
}

}  // namespace litegpu
