#ifndef LITEGPU_LITEGPU_H_
#define LITEGPU_LITEGPU_H_

// The C API of litegpu, a GPU delegate for LiteRT. All functions are
// thread-safe. A later version only adds functions, and fields at the end of
// structs.

#include <stddef.h>  // NOLINT(modernize-deprecated-headers): this is C.
#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming)

// CMake and the wheel's build read the release's number from this line.
#define LITEGPU_VERSION "0.2.0"
#define LITEGPU_API_VERSION 2

struct TfLiteDelegate;

typedef enum litegpu_log_level {
  LITEGPU_LOG_ERROR,
  LITEGPU_LOG_WARNING,
  LITEGPU_LOG_INFO,
  LITEGPU_LOG_DEBUG
} litegpu_log_level;

// An application's OpenCL context: a cl_context and one of its cl_device_id.
typedef struct litegpu_opencl_device {
  void* context;
  void* device;
} litegpu_opencl_device;

// An application's Vulkan 1.1 device, which must outlive the delegate and its
// interpreters. Nothing else may use the queue while litegpu does.
typedef struct litegpu_vulkan_device {
  void* instance;
  void* physical_device;
  void* device;
  void* queue;
  unsigned queue_family;
  // Whether the device was created with shaderInt64.
  int has_int64;
} litegpu_vulkan_device;

// Start from all zeros, and set `size` to sizeof(litegpu_config).
typedef struct litegpu_config {
  size_t size;

  // The options of docs/options.md.
  const char* const* keys;
  const char* const* values;
  size_t option_count;

  // Receives each line instead of standard error, on any thread, until the
  // delegate and its interpreters are gone. It must not call litegpu.
  void (*log)(void* log_data, litegpu_log_level level, const char* line);
  void* log_data;
  // At most one of these, in place of the options `backend` and `device`.
  const litegpu_opencl_device* opencl;
  const litegpu_vulkan_device* vulkan;
} litegpu_config;

// The LITEGPU_VERSION and LITEGPU_API_VERSION of the library that is loaded.
const char* litegpu_version(void);
int litegpu_api_version(void);

// Why this thread's last failing call failed. Valid until its next failure.
const char* litegpu_last_error(void);

// Gives a delegate to add to any number of interpreters, or null. `config` may
// be null for the defaults.
struct TfLiteDelegate* litegpu_create(const litegpu_config* config);

// May be called before the interpreters are destroyed, and with null.
void litegpu_destroy(struct TfLiteDelegate* delegate);

// Ends the delegate's calls in flight, from any thread or a signal handler. A
// compilation or a loop stops at its next step, and its call fails with
// "interrupted". Later calls are not affected. Since version 2.
void litegpu_cancel(struct TfLiteDelegate* delegate);

// For an application that can act only on the thread that waits, as Python does
// with signals. During this thread's long calls of any delegate, `check` is
// asked on this thread from time to time, and cancels the call by giving
// nonzero. It must not use the interpreter that is running, or report on it.
// Null removes it. Since version 2.
void litegpu_set_cancel_check(int (*check)(void* data), void* data);

// What an imported buffer needs behind its tensor's last byte.
#define LITEGPU_BUFFER_PADDING 144

// Gives a handle for the interpreter's SetBufferHandle, or -1. `buffer` is a
// cl_mem or a VkBuffer on the device that the config handed in. It stays the
// application's, and must live until the interpreter frees the handle.
int litegpu_import_buffer(struct TfLiteDelegate* delegate, void* buffer, size_t bytes);

// Has the delegate, while it lives, run the CompiledModels of each LiteRT
// environment whose runtime library folder is this very text. Gives 0, or -1.
int litegpu_serve_environments(struct TfLiteDelegate* delegate, const char* runtime_folder);

// Merges the tuning results of the file `from` into the file `into`, and gives
// how many `from` holds, or -1. A null path is the tuning file of the delegate.
int litegpu_merge_tuning(struct TfLiteDelegate* delegate, const char* from, const char* into);

// The functions below give JSON, to be released with litegpu_free, or null.

char* litegpu_devices(void);

// How many results of a tuning file were measured on the delegate's device and
// driver ("exact"), and how many others it would borrow ("similar").
char* litegpu_tuning_fit(struct TfLiteDelegate* delegate, const char* path);

enum {
  // Runs each partition once more, on its last inputs, to time its dispatches.
  LITEGPU_REPORT_TIMES = 1,
  // Adds each dispatch's final source.
  LITEGPU_REPORT_SOURCES = 2,
  // Measures the device's highest rates of arithmetic and of memory traffic.
  LITEGPU_REPORT_PEAKS = 4
};

// Where each node went and why, with each partition's dispatches and memory.
char* litegpu_report(struct TfLiteDelegate* delegate, unsigned flags);

void litegpu_free(char* text);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif  // LITEGPU_LITEGPU_H_
