// A CPU's vectors need no alignment. vloadn and vstoren may move one element at a time.
#undef GET_N
#undef PUT_N
#define GET_N(type, n, b, i) (((__global struct __attribute__((packed)) { type##n all; }*)AT(type, b, i))->all)
#define PUT_N(type, n, b, i, v) GET_N(type, n, b, i) = (v)

// A CPU's compiler fuses only within an expression, and may not fuse a mad.
#pragma OPENCL FP_CONTRACT ON
#undef FUSED
#define FUSED(a, b, c) ((a) * (b) + (c))

// Asks for an element of `bits` to be brought to the second-level cache.
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(bits, b, i) PREFETCH_##bits(b, i)
#define PREFETCH_AT(type, b, i) __builtin_prefetch((const void*)(size_t)AT(type, b, i), 0, 2)
#define PREFETCH_32(b, i) PREFETCH_AT(int, b, i)
#define PREFETCH_16(b, i) PREFETCH_AT(short, b, i)
#define PREFETCH_8(b, i) PREFETCH_AT(char, b, i)
#define PREFETCH_4(b, i) PREFETCH_AT(char, b, ((i) >> 1))
#define PREFETCH_2(b, i) PREFETCH_AT(char, b, ((i) >> 2))
#else
#define PREFETCH(bits, b, i)
#endif
