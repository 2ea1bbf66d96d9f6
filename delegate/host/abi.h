#ifndef LITEGPU_DELEGATE_HOST_ABI_H_
#define LITEGPU_DELEGATE_HOST_ABI_H_

// The binary interface between LiteRT (or TensorFlow Lite from 2.14) and an
// external delegate. No package ships the host's headers, so its layout is
// declared here, in our own names, and only as far as we use it.

#include <cstddef>
#include <cstdint>
#include <span>

namespace litegpu::host {

enum Status : int { kOk = 0, kError = 1, kUnresolvedOps = 7 };

enum class Allocation : int {
  kNone,
  kMapped,
  kArena,
  kPersistentArena,
  kDynamic,
  kPersistentReadOnly,
  kCustom,
  kVariant,
  kNonCpu
};

enum class QuantizationKind : int { kNone, kAffine, kBlockwise, kMultiAxis, kShapedBlocks };

// A count, with that many elements behind it. See MakeArray.
template <typename T>
struct Array {
  std::span<T> items() { return {reinterpret_cast<T*>(this + 1), static_cast<size_t>(size)}; }
  std::span<const T> items() const {
    return {reinterpret_cast<const T*>(this + 1), static_cast<size_t>(size)};
  }
  int size;
};
using IntArray = Array<int>;

struct AffineQuantization {
  const Array<float>* scales;
  const IntArray* zero_points;
  int32_t axis;
};

struct BlockwiseQuantization {
  int32_t scale_tensor;
  int32_t zero_point_tensor;
  int32_t block_size;
  int32_t axis;  // Of the channels; blocks run along the last axis.
};

struct ShapedBlockQuantization {
  BlockwiseQuantization blocks;
  const IntArray* block_shape;
};

struct SparseLevel {
  int compressed;
  int dense_size;
  const IntArray* segments;
  const IntArray* indices;
};

struct Sparsity {
  const IntArray* order;
  const IntArray* block_axes;
  const SparseLevel* levels;
  int level_count;
};

// The C++ object that holds a model's file.
struct Mapping;
// Its virtual functions, after the destructor.
struct MappingFunctions {
  const uint8_t* (*base)(const Mapping*);
  size_t (*bytes)(const Mapping*);
};

struct Context;
struct Delegate;

inline constexpr int kNoBufferHandle = -1;

struct Tensor {
  int type;
  std::byte* data;
  IntArray* dims;
  float scale;
  int32_t zero_point;
  Allocation allocation;
  size_t bytes;
  const Mapping* mapping;
  const char* name;
  Delegate* delegate;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  QuantizationKind quantization_kind;
  const void* quantization;
  const Sparsity* sparsity;
  const IntArray* dims_signature;
};

struct Node {
  IntArray* inputs;
  IntArray* outputs;
  IntArray* intermediates;
  IntArray* temporaries;
  void* user_data;
  void* builtin_options;
  const void* custom_options;
  int custom_options_size;
  Delegate* delegate;
  bool might_have_side_effect;
};

// The `builtin_code` of a delegate's kernel.
inline constexpr int kDelegateCode = 51;

struct Registration {
  void* (*init)(Context*, const char* options, size_t size);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const char* (*profiling_string)(const Context*, const Node*);
  int32_t builtin_code;
  const char* custom_name;
  int version;
  void* external_registration;
  void* async_kernel;
  uint64_t in_place_flags;
};

// One partition, as `init` and the preview describe it.
struct DelegateParams {
  Delegate* delegate;
  IntArray* nodes;
  IntArray* inputs;
  IntArray* outputs;
};

struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, IntArray** plan);
  Tensor* tensors;
  void* subgraph;
  // Takes ownership of `dims`.
  Status (*resize_tensor)(Context*, Tensor*, IntArray* dims);
  void (*report_error)(Context*, const char* format, ...);
  Status (*add_tensors)(Context*, int count, int* first);
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const IntArray* nodes, Delegate*);
  int recommended_threads;
  void* (*get_external_context)(Context*, int kind);
  void* set_external_context;
  bool allow_fp16;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_eval;
  void* request_scratch_buffer;
  void* get_scratch_buffer;
  void* resize_tensor_explicit;
  Status (*preview_partitions)(Context*, const IntArray* nodes, DelegateParams** partitions,
                               int* count);
  void* get_tensor;
  void* get_eval_tensor;
  void* get_model_metadata;
  Status (*acquire_subgraph)(Context*, int index, Context** acquired);
  Status (*release_subgraph)(Context*, int index);
};

// Follows the Context of recent hosts on Windows, where a library may have a heap of its own.
struct ArrayAllocator {
  IntArray* (*create)(int size);
  void (*free)(IntArray*);
};

inline constexpr int64_t kAllowDynamicTensors = 1;

struct Delegate {
  void* data;
  Status (*prepare)(Context*, Delegate*);
  Status (*copy_from_buffer_handle)(Context*, Delegate*, int handle, Tensor*);
  Status (*copy_to_buffer_handle)(Context*, Delegate*, int handle, Tensor*);
  void (*free_buffer_handle)(Context*, Delegate*, int* handle);
  int64_t flags;
  void* opaque_builder;
};

static_assert(sizeof(void*) == 8, "The layout is checked for 64-bit hosts only.");
static_assert(sizeof(Tensor) == 112 && offsetof(Tensor, allocation) == 32 &&
              offsetof(Tensor, quantization_kind) == 80);
static_assert(sizeof(Node) == 80 && offsetof(Node, custom_options_size) == 56);
static_assert(sizeof(Registration) == 88 && offsetof(Registration, version) == 56);
static_assert(sizeof(Context) == 200 && offsetof(Context, preview_partitions) == 152 &&
              offsetof(Context, acquire_subgraph) == 184);
static_assert(sizeof(Delegate) == 56 && offsetof(Delegate, flags) == 40);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_ABI_H_
