// The kernel dialect in OpenCL C. prelude.glsl defines the same names.

typedef float float1;
typedef int int1;
#define convert_float1 convert_float
#define convert_int1 convert_int
#define convert_long1 convert_long
#define convert_char1 convert_char
#define convert_uchar1 convert_uchar
#define convert_short1 convert_short
#define convert_ushort1 convert_ushort
#define as_float1 as_float
#define as_int1 as_int
#define as_uint1 as_uint
#define as_long1 as_long
#define as_ulong1 as_ulong
#if USES_LONG
typedef long long1;
#define MAKE_LONG(high, low) upsample((int)(high), (uint)(low))
#endif

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define MAKE(type, values) ((type)values)
#define CAST(type, x) PASTE(convert_, type)(x)
#define BITS_AS_FLOAT(type, x) PASTE(as_, type)(x)
#define BITS_AS_INT(type, x) PASTE(as_, type)(x)
#define LANE(scalar, vector, index) (((const scalar*)&(vector))[index])
#define WHERE(condition, a, b) ((condition) ? (a) : (b))
#define LESS(a, b) ((a) < (b))
#define LESS_EQUAL(a, b) ((a) <= (b))
#define EQUAL(a, b) ((a) == (b))
#define QUOTIENT(a, b) ((int)((uint)(a) / (uint)(b)))
// a / divisor. See Definitions::Divisor.
#define by_reciprocal(a, divisor, reciprocal) ((int)(mul_hi((uint)(a) << 1, (uint)(reciprocal)) >> (32 - clz((uint)(divisor) - 1))))
// Signed overflow is undefined, and compilers do fold on that.
#define WRAPPING(type, a, operator, b) PASTE(as_, type)(PASTE(as_u, type)(a) operator PASTE(as_u, type)(b))
#define SIGNED_FIELD(word, shift, bits) ((word) << (32 - (bits) - (shift)) >> (32 - (bits)))
// A GPU's compiler may otherwise fuse a product with a sum in a later statement, EXACT or not.
#pragma OPENCL FP_CONTRACT OFF
#define FUSED(a, b, c) mad(a, b, c)
#define EXACT const
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define GROUP_ID(axis) ((int)get_group_id(axis))
#define LOCAL_ID(axis) ((int)get_local_id(axis))
// PoCL 7.1 can move a read of shared memory past later barriers. 3.1, on clang 15, does not.
#if defined(POCL_DEVICE_ADDRESS_BITS) && __clang_major__ > 15
#define SHARED_SPACE __local volatile
#else
#define SHARED_SPACE __local
#endif
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

// What a thread keeps for parts/guard.kernel, which records it at the kernel's end.
#if WATCHES_PEAKS
#define WITH_PEAKS(text) text
#define PEAKS_PARAMETER Peaks* guard,
#define PEAKS_ARGUMENT guard,
#else
#define WITH_PEAKS(text)
#define PEAKS_PARAMETER
#define PEAKS_ARGUMENT
#endif

// OpenCL has no globals, so a function takes CONTEXT and its caller gives PASS.
#define DECLARE_READ(slot, name) __global const uchar *restrict name,
#define DECLARE_WRITE(slot, name) __global uchar *restrict name,
#define DECLARE_TEXTURE(slot, name) __read_only image1d_buffer_t name,
#define DECLARE_SIZE(name) int name,
#define PASS_BUFFER(slot, name) name,
#define PASS_SIZE(name) name,
// common/codegen/source_text.cc makes SHARED_ARRAYS and the ALLOCATE_ macros from each SHARED line.
#define DECLARE_SHARED(memory) SHARED_SPACE void* memory,
#define ALLOCATE_SHARED(memory) ALLOCATE_##memory(SHARED_SPACE)
#define CONTEXT BUFFERS(DECLARE_READ, DECLARE_WRITE, DECLARE_TEXTURE) SIZES(DECLARE_SIZE) SHARED_ARRAYS(DECLARE_SHARED) PEAKS_PARAMETER
#define PASS BUFFERS(PASS_BUFFER, PASS_BUFFER, PASS_BUFFER) SIZES(PASS_SIZE) SHARED_ARRAYS(PASS_SIZE) PEAKS_ARGUMENT
#define CONTEXT_ONLY CONTEXT int no_argument
#define PASS_ONLY PASS 0
#define FUNCTION static inline __attribute__((always_inline))

// The buffers' offsets and the sizes are one argument, since a driver copies
// each argument at each launch.
#define OFFSET_FIELD(slot, name) uint name;
#define SIZE_FIELD(name) int name;
typedef struct { BUFFERS(OFFSET_FIELD, OFFSET_FIELD, OFFSET_FIELD) SIZES(SIZE_FIELD) int launch, marking_group; } Numbers;
#define APPLY_OFFSET(slot, name) name += numbers.name;
#define NO_OFFSET(slot, name)
#define UNPACK_SIZE(name) const int name = numbers.name;
#define KERNEL() FUNCTION void kernel_body(CONTEXT_ONLY)
#define RUN_BODY                                                                 \
  WITH_PEAKS(Peaks own_peaks; own_peaks.stored = 0.0f; own_peaks.sums = 0; Peaks* guard = &own_peaks;) \
  kernel_body(PASS_ONLY);                                                        \
  WITH_PEAKS(record_peaks(PASS_ONLY);)
#define END_OF_KERNEL                                                            \
  __kernel __attribute__((reqd_work_group_size(GROUP_SIZE_X, GROUP_SIZE_Y, 1)))  \
  void run(BUFFERS(DECLARE_READ, DECLARE_WRITE, DECLARE_TEXTURE) __global uint* launch_marks, const Numbers numbers) { \
    SHARED_ARRAYS(ALLOCATE_SHARED) BUFFERS(APPLY_OFFSET, APPLY_OFFSET, NO_OFFSET) SIZES(UNPACK_SIZE) \
    const bool leaves_mark = LEAVES_MARK(numbers.marking_group);                 \
    RUN_BODY                                                                     \
    if (leaves_mark) launch_marks[numbers.launch] = 1;                           \
  }
// The same for one part of a horizontally fused program, whose kernel owns the shared memory.
#define SHARED_FIELD(memory) ALLOCATE_##memory()
#define FIND_SHARED(memory) SHARED_SPACE void* memory = part_memory->memory;
#define END_OF_PART                                                              \
  typedef struct { SHARED_ARRAYS(SHARED_FIELD) int unused; } PartMemory;         \
  FUNCTION void run_part(BUFFERS(DECLARE_READ, DECLARE_WRITE, DECLARE_TEXTURE) SIZES(DECLARE_SIZE) SHARED_SPACE PartMemory* part_memory) { \
    SHARED_ARRAYS(FIND_SHARED)                                                   \
    if (IS_IN_PART) { RUN_BODY }                                                 \
  }

#define op_abs fabs
#define op_round_even rint
#define op_rsqrt rsqrt
