// An owning C++ wrapper of litegpu.h. It throws nothing of its own.

#ifndef LITEGPU_INCLUDE_LITEGPU_LITEGPU_HPP_
#define LITEGPU_INCLUDE_LITEGPU_LITEGPU_HPP_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "litegpu/litegpu.h"

namespace litegpu {

class OwnedDelegate {
 public:
  using Options = std::vector<std::pair<std::string, std::string>>;

  // `config` gives what options cannot: a log callback, or the application's device.
  explicit OwnedDelegate(const Options& options = {}, litegpu_config config = {}) {
    std::vector<const char*> keys;
    std::vector<const char*> values;
    for (const auto& option : options) {
      keys.push_back(option.first.c_str());
      values.push_back(option.second.c_str());
    }
    config.size = sizeof(config);
    config.keys = keys.data();
    config.values = values.data();
    config.option_count = options.size();
    delegate_.reset(litegpu_create(&config));
    if (delegate_ == nullptr) error_ = litegpu_last_error();
  }

  explicit operator bool() const { return delegate_ != nullptr; }
  // Why it could not be created.
  const std::string& error() const { return error_; }
  // For the interpreter's ModifyGraphWithDelegate.
  TfLiteDelegate* get() const { return delegate_.get(); }

  // JSON, or nothing on failure; see litegpu_report.
  std::string Report(unsigned flags = 0) const {
    const std::unique_ptr<char, void (*)(char*)> text(litegpu_report(get(), flags), litegpu_free);
    return text != nullptr ? text.get() : "";
  }

  // See litegpu_cancel.
  void Cancel() const { litegpu_cancel(get()); }

  // See litegpu_import_buffer.
  int ImportBuffer(void* buffer, size_t bytes) const {
    return litegpu_import_buffer(get(), buffer, bytes);
  }

 private:
  std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)> delegate_{nullptr, litegpu_destroy};
  std::string error_;
};

}  // namespace litegpu

#endif  // LITEGPU_INCLUDE_LITEGPU_LITEGPU_HPP_
