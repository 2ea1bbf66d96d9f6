// An OpenCL layer, for OPENCL_LAYERS; see presented_gpu.h.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <regex>
#include <string>

#include "tests/support/presented_gpu.h"

namespace litegpu {
namespace {

cl_icd_dispatch driver;

// Where a query wants its answer.
struct Reply {
  cl_int Bytes(const void* value, size_t bytes) const {
    if (size != nullptr) *size = bytes;
    if (out == nullptr) return CL_SUCCESS;
    if (room < bytes) return CL_INVALID_VALUE;
    std::memcpy(out, value, bytes);
    return CL_SUCCESS;
  }
  cl_int Text(const std::string& text) const { return Bytes(text.c_str(), text.size() + 1); }
  template <typename Number>
  cl_int Value(Number value) const {
    return Bytes(&value, sizeof value);
  }

  size_t room;
  void* out;
  size_t* size;
};

// Intel's own would have its cores counted as those of Intel's GPUs.
std::string PortableExtensions(cl_device_id device) {
  std::string all(1 << 16, '\0');
  driver.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, all.size(), all.data(), nullptr);
  all.resize(all.find('\0'));
  return std::regex_replace(all, std::regex("cl_intel_\\w+ ?"), "");
}

cl_int GetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void* out,
                     size_t* size) {
  static const auto& gpu = *new PresentedGpu("opencl");
  const Reply reply = {room, out, size};
  if (what == CL_DEVICE_NAME) return reply.Text(gpu.name);
  if (what == CL_DEVICE_EXTENSIONS) return reply.Text(PortableExtensions(device));
  if (what == CL_DEVICE_TYPE) return reply.Value<cl_device_type>(CL_DEVICE_TYPE_GPU);
  if (what == CL_DEVICE_VENDOR_ID) return reply.Value<cl_uint>(gpu.vendor);
  if (what == CL_DEVICE_MAX_COMPUTE_UNITS) return reply.Value<cl_uint>(gpu.cores);
  if (what == CL_DEVICE_HOST_UNIFIED_MEMORY) return reply.Value<cl_bool>(gpu.discrete ? 0 : 1);

  const cl_int code = driver.clGetDeviceInfo(device, what, room, out, size);
  if (code != CL_SUCCESS || out == nullptr) return code;
  if (what == CL_DEVICE_MAX_WORK_GROUP_SIZE) gpu.Lower("group_size", *static_cast<size_t*>(out));
  if (what == CL_DEVICE_LOCAL_MEM_SIZE) gpu.Lower("shared_bytes", *static_cast<cl_ulong*>(out));
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE) gpu.Lower("buffer_bytes", *static_cast<cl_ulong*>(out));
  if (what == CL_DEVICE_MEM_BASE_ADDR_ALIGN) gpu.Align(*static_cast<cl_uint*>(out), 8);
  return code;
}

}  // namespace
}  // namespace litegpu

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return litegpu::Reply{param_value_size, param_value, param_value_size_ret}
      .Value<cl_layer_api_version>(CL_LAYER_API_VERSION_100);
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                   cl_uint* num_entries_ret, const cl_icd_dispatch** layer_dispatch_ret) {
  static cl_icd_dispatch layer;
  *num_entries_ret = std::min<cl_uint>(num_entries, sizeof layer / sizeof(void*));
  std::memcpy(&litegpu::driver, target_dispatch, *num_entries_ret * sizeof(void*));
  layer = litegpu::driver;
  layer.clGetDeviceInfo = litegpu::GetDeviceInfo;
  *layer_dispatch_ret = &layer;
  return CL_SUCCESS;
}
