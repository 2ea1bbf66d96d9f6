// The kernel dialect in GLSL. prelude.cl defines the same names.

#define float1 float
#define float2 vec2
#define float4 vec4
#define int1 int
#define int2 ivec2
#define int4 ivec4
#define long1 int64_t
#define long4 i64vec4
#define MAKE_LONG(high, low) packInt2x32(ivec2(low, high))

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define MAKE(type, values) type values
#define CAST(type, x) type(x)
#define BITS_AS_FLOAT(type, x) intBitsToFloat(x)
#define BITS_AS_INT(type, x) floatBitsToInt(x)
#define LANE(scalar, vector, index) lane_of(vector, index)
#define WHERE(condition, a, b) mix(b, a, condition)
#define QUOTIENT(a, b) int(uint(a) / uint(b))
#define WRAPPING(type, a, operator, b) ((a) operator (b))
#define SIGNED_FIELD(word, shift, bits) bitfieldExtract(word, shift, bits)
// Asked to keep infinities, Mesa's mobile compilers fuse only what is spelled so.
#define FUSED(a, b, c) fma(a, b, c)
#define EXACT precise
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]

// GLSL has one spelling for scalars and another for vectors.
#define OVERLOAD(scalar, vector)                                       \
  scalar lane_of(scalar v, int index) { return v; }                    \
  scalar lane_of(vector v, int index) { return v[index]; }             \
  bool LESS(scalar a, scalar b) { return a < b; }                      \
  bvec4 LESS(vector a, vector b) { return lessThan(a, b); }            \
  bool LESS_EQUAL(scalar a, scalar b) { return a <= b; }               \
  bvec4 LESS_EQUAL(vector a, vector b) { return lessThanEqual(a, b); } \
  bool EQUAL(scalar a, scalar b) { return a == b; }                    \
  bvec4 EQUAL(vector a, vector b) { return equal(a, b); }
OVERLOAD(float, vec4)
OVERLOAD(int, ivec4)
#if USES_LONG
OVERLOAD(int64_t, i64vec4)
#endif

layout(local_size_x = GROUP_SIZE_X, local_size_y = GROUP_SIZE_Y) in;
#define GROUP_ID(axis) int(gl_WorkGroupID[axis])
#define LOCAL_ID(axis) int(gl_LocalInvocationID[axis])
#define SHARED(type, name, count) shared type name[count];
#define BARRIER barrier()

// A buffer is seen as words, pairs and quadruples, whatever it stores.
#define DECLARE_BUFFER(slot, name, access)                                          \
  layout(binding = slot) access buffer Words##slot { uint words[]; } name##_1;  \
  layout(binding = slot) access buffer Pairs##slot { uvec2 words[]; } name##_2; \
  layout(binding = slot) access buffer Quads##slot { uvec4 words[]; } name##_4;
#define DECLARE_READ(slot, name) DECLARE_BUFFER(slot, name, restrict readonly)
// What is written through one view may be read through another; 20 is SPIR-V's Aliased.
#if NARROW_STORES
#define DECLARE_WRITE(slot, name) DECLARE_BUFFER(slot, name, spirv_decorate(20))                 \
  layout(binding = slot) spirv_decorate(20) buffer Bytes##slot { uint8_t fields[]; } name##_8;    \
  layout(binding = slot) spirv_decorate(20) buffer Shorts##slot { uint16_t fields[]; } name##_16;
#else
#define DECLARE_WRITE(slot, name) DECLARE_BUFFER(slot, name, spirv_decorate(20))
#endif
#define DECLARE_TEXTURE(slot, name) layout(binding = slot) uniform textureBuffer name;
#define DECLARE_SIZE(name) int name;
BUFFERS(DECLARE_READ, DECLARE_WRITE, DECLARE_TEXTURE)
// As an image, the launch's mark takes none of the four buffers that Vulkan guarantees.
#define COUNT_BUFFER(slot, name) + 1
layout(binding = 0 BUFFERS(COUNT_BUFFER, COUNT_BUFFER, COUNT_BUFFER), r32ui) uniform writeonly uimageBuffer launch_mark;
layout(push_constant) uniform Sizes { SIZES(DECLARE_SIZE) int marking_group; };
#define CONTEXT
#define PASS
#define CONTEXT_ONLY
#define PASS_ONLY
#define FUNCTION
#if WATCHES_PEAKS
#define WITH_PEAKS(text) text
#else
#define WITH_PEAKS(text)
#endif
#define KERNEL() void kernel_body()
#define END_OF_KERNEL                                \
  void main() {                                      \
    const bool marks = LEAVES_MARK(marking_group);   \
    kernel_body();                                   \
    WITH_PEAKS(record_peaks();)                      \
    if (marks) imageStore(launch_mark, 0, uvec4(1)); \
  }
// The same for one part of a horizontally fused program.
#define END_OF_PART void run_part() { if (IS_IN_PART) { kernel_body(); WITH_PEAKS(record_peaks();) } }

#if USES_HALF
f16vec4 HALVES_OF(ivec4 words, int second) {
  const uvec2 pair = uvec2(second != 0 ? words.zw : words.xy);
  return f16vec4(unpackFloat2x16(pair.x), unpackFloat2x16(pair.y));
}
#endif

int mul_hi(int a, int b) { int high, low; imulExtended(a, b, high, low); return high; }
ivec4 mul_hi(ivec4 a, ivec4 b) { ivec4 high, low; imulExtended(a, b, high, low); return high; }

// a / divisor. See Definitions::Divisor.
int by_reciprocal(int a, int divisor, int reciprocal) {
  uint high, low;
  umulExtended(uint(a) << 1, uint(reciprocal), high, low);
  return int(high >> (findMSB(divisor - 1) + 1));
}

#define op_abs abs
#define op_round_even roundEven
#define op_rsqrt inversesqrt
