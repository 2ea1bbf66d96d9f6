#ifndef LITEGPU_DELEGATE_HOST_ACCELERATOR_ABI_H_
#define LITEGPU_DELEGATE_HOST_ACCELERATOR_ABI_H_

// The binary interface between LiteRT's CompiledModel (from 2.3) and an accelerator, in our own
// names, and only as far as we use it.

#include <array>
#include <cstddef>
#include <cstdint>

#include "delegate/host/abi.h"

namespace litegpu::litert {

enum class Result : int { kOk = 0, kFailure = 3, kWrongVersion = 8 };
enum class BufferType : int { kHostMemory = 1, kOurs = 101 };
enum class LockMode : int { kRead, kWrite, kReadWrite };
enum class OptionTag : int { kRuntimeFolder = 22, kNone = 255 };

// Within a major version, a table only grows at its end.
inline constexpr uint16_t kMajorVersion = 1;
inline constexpr int kGpuHardware = 2;
// Among a host::Context's external contexts.
inline constexpr int kBufferContextKind = 4;

struct Environment;
struct EnvironmentOptions;
struct BufferContext;
struct TensorBuffer;
struct Event;
struct Requirements;
struct DelegateWrapper;

struct TableHeader {
  uint16_t size;
  uint16_t major;
  uint16_t minor = 0;
  uint16_t reserved = 0;
};

struct OptionValue {
  static constexpr int kText = 8;

  int type;
  const char* text;
};

// What the host offers to an accelerator.
struct Runtime {
  TableHeader header;
  Result (*create_requirements)(int type_count, const BufferType* types, size_t bytes,
                                int stride_count, const uint32_t* strides, Requirements**);
  // Adds a reference.
  Result (*get_buffer)(BufferContext*, const host::Tensor*, TensorBuffer**);
  std::array<void*, 3> unused_24;
  // Takes ownership.
  Result (*register_requirements)(BufferContext*, const host::Tensor*, Requirements*);
  std::array<void*, 6> unused_56;
  Result (*get_options)(Environment*, EnvironmentOptions**);
  Result (*get_option)(EnvironmentOptions*, OptionTag, OptionValue*);
  std::array<void*, 3> unused_120;
  Result (*wrap_delegate)(host::Delegate*, void (*release)(host::Delegate*), DelegateWrapper**);
  std::array<void*, 3> unused_152;
  void (*release_buffer)(TensorBuffer*);
  Result (*get_buffer_type)(TensorBuffer*, BufferType*);
  void* unused_192;
  Result (*get_buffer_size)(TensorBuffer*, size_t*);
  std::array<void*, 4> unused_208;
  Result (*get_host_memory)(TensorBuffer*, std::byte**);
  std::array<void*, 2> unused_248;
  // Gives its MemoryInfo's `handle`.
  Result (*get_handle)(TensorBuffer*, void**);
  std::array<void*, 3> unused_272;
  Result (*has_event)(TensorBuffer*, bool*);
  Result (*get_event)(TensorBuffer*, Event**);
  std::array<void*, 9> unused_312;
  // -1 sets no limit.
  Result (*wait_for_event)(Event*, int64_t milliseconds);
};

struct MemoryInfo {
  void* handle = nullptr;
  void* raw_handle = nullptr;
};

// How the host makes and uses an accelerator's buffers.
struct BufferHandlers {
  TableHeader header;
  Result (*create)(void* device, void* queue, const void* tensor_type, BufferType, size_t bytes,
                   size_t packed_bytes, MemoryInfo**);
  Result (*destroy)(MemoryInfo*);
  Result (*lock)(MemoryInfo*, LockMode, std::byte** memory);
  Result (*unlock)(MemoryInfo*);
  Result (*clear)(MemoryInfo*);
  void* import_buffer = nullptr;
  OptionTag device_tag = OptionTag::kNone;
  OptionTag queue_tag = OptionTag::kNone;
  size_t type_count;
  std::array<BufferType, 16> types;
};

struct Version {
  int major;
  int minor;
  int patch;
};

struct Accelerator {
  TableHeader header;
  Result (*get_name)(const void* self, const char**);
  Result (*get_version)(const void* self, Version*);
  Result (*get_hardware)(const void* self, int*);
  // If so, it is applied only to models that ask for its hardware.
  Result (*compiles_just_in_time)(const void* self, bool*);
  Result (*create_delegate)(const Runtime*, Environment*, const void* self, void* options,
                            DelegateWrapper**);
  void* start_metrics = nullptr;
  void* stop_metrics = nullptr;
  BufferHandlers buffers;
};

static_assert(offsetof(Runtime, register_requirements) == 48 &&
              offsetof(Runtime, get_options) == 104 && offsetof(Runtime, wrap_delegate) == 144 &&
              offsetof(Runtime, release_buffer) == 176 &&
              offsetof(Runtime, get_buffer_size) == 200 &&
              offsetof(Runtime, get_host_memory) == 240 && offsetof(Runtime, get_handle) == 264);
static_assert(offsetof(Runtime, has_event) == 296 && offsetof(Runtime, wait_for_event) == 384);
static_assert(sizeof(BufferHandlers) == 136 && offsetof(BufferHandlers, types) == 72);
static_assert(sizeof(Accelerator) == 200 && offsetof(Accelerator, buffers) == 64);

}  // namespace litegpu::litert

#endif  // LITEGPU_DELEGATE_HOST_ACCELERATOR_ABI_H_
