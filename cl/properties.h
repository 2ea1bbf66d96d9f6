#ifndef LITEGPU_CL_PROPERTIES_H_
#define LITEGPU_CL_PROPERTIES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cl/api.h"

namespace litegpu::cl {

// Reads a device's properties, and keeps the first error.
class Properties {
 public:
  Properties(const Functions& api, cl_device_id device)
      : api_(api),
        device_(device),
        extensions_(absl::StrCat(" ", Text(CL_DEVICE_EXTENSIONS), " ")) {}

  bool Has(absl::string_view extension) const {
    return absl::StrContains(extensions_, absl::StrCat(" ", extension, " "));
  }

  template <typename T>
  T Get(cl_device_info name) {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
    Read(name, sizeof(T), static_cast<void*>(&value), nullptr);
    return value;
  }

  // A property of an extension, whose older versions may not know it.
  template <typename T>
  std::optional<T> Find(absl::string_view extension, cl_device_info name) const {
    T value{};
    if (!Has(extension) ||
        api_.clGetDeviceInfo(device_, name, sizeof(value), &value, nullptr) != CL_SUCCESS)
      return std::nullopt;
    return value;
  }

  template <typename T>
  std::vector<T> GetAll(cl_device_info name) {
    size_t bytes = 0;
    Read(name, 0, nullptr, &bytes);
    std::vector<T> values((bytes + sizeof(T) - 1) / sizeof(T));
    if (bytes > 0) Read(name, bytes, values.data(), nullptr);
    return values;
  }

  std::string Text(cl_device_info name) {
    std::vector<char> text = GetAll<char>(name);
    text.push_back('\0');
    return std::string(absl::StripAsciiWhitespace(text.data()));
  }

  const absl::Status& status() const { return status_; }

 private:
  void Read(cl_device_info name, size_t bytes, void* value, size_t* needed) {
    status_.Update(
        Check(api_.clGetDeviceInfo(device_, name, bytes, value, needed), "clGetDeviceInfo"));
  }

  const Functions& api_;
  cl_device_id device_;
  absl::Status status_;
  std::string extensions_;
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_PROPERTIES_H_
