#ifndef LITEGPU_COMMON_OS_WINDOWS_API_H_
#define LITEGPU_COMMON_OS_WINDOWS_API_H_

#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>

namespace litegpu::os {

struct HandleCloser {
  void operator()(HANDLE handle) const {
    if (handle != INVALID_HANDLE_VALUE) CloseHandle(handle);
  }
};
using Handle = std::unique_ptr<void, HandleCloser>;

struct LocalFreer {
  void operator()(void* memory) const { LocalFree(memory); }
};
using LocalMemory = std::unique_ptr<void, LocalFreer>;

// libstdc++ takes a path's narrow form to be UTF-8.
inline std::string Narrow(const std::wstring& text) { return std::filesystem::path(text).string(); }
inline std::wstring Wide(const std::string& text) { return std::filesystem::path(text).wstring(); }

}  // namespace litegpu::os

#endif  // LITEGPU_COMMON_OS_WINDOWS_API_H_
