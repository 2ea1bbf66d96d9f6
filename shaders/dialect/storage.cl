// Loads and stores in OpenCL C, for generated accessors. storage.glsl defines the same names.

// load_T(n, buffer, i) widens n elements of storage type T; store_T narrows.
// An index is a sum, and each part is added to the pointer by itself: compilers
// then hoist the parts that a loop keeps, and do not vectorise the addresses.
#define AT(type, b, i) ((__global type*)b + i)
#define GET_1(type, n, b, i) (*AT(type, b, i))
#define PUT_1(type, n, b, i, v) *AT(type, b, i) = (v)
#define GET_N(type, n, b, i) (*(__global type##n*)AT(type, b, i))
#define PUT_N(type, n, b, i, v) *(__global type##n*)AT(type, b, i) = (v)
#define GET_4 GET_N
#define GET_8 GET_N
#define GET_16 GET_N
#define PUT_4 PUT_N
#define PUT_8 PUT_N
#define PUT_16 PUT_N
#define vload_half1 vload_half
#define vstore_half1 vstore_half

#define load_f32(n, b, i) GET_##n(float, n, b, i)
#define load_f16(n, b, i) vload_half##n(0, AT(half, b, i))
#define load_i8(n, b, i) convert_int##n(GET_##n(char, n, b, i))
#define load_u8(n, b, i) convert_int##n(GET_##n(uchar, n, b, i))
#define load_i16(n, b, i) convert_int##n(GET_##n(short, n, b, i))
#define load_u16(n, b, i) convert_int##n(GET_##n(ushort, n, b, i))
#define load_i32(n, b, i) GET_##n(int, n, b, i)
#define load_i64(n, b, i) GET_##n(long, n, b, i)
#define store_f32(n, b, i, v) PUT_##n(float, n, b, i, v)
#define store_f16(n, b, i, v) vstore_half##n(v, 0, AT(half, b, i))
#define store_i8(n, b, i, v) PUT_##n(char, n, b, i, convert_char##n(v))
#define store_u8(n, b, i, v) PUT_##n(uchar, n, b, i, convert_uchar##n(v))
#define store_i16(n, b, i, v) PUT_##n(short, n, b, i, convert_short##n(v))
#define store_u16(n, b, i, v) PUT_##n(ushort, n, b, i, convert_ushort##n(v))
#define store_i32(n, b, i, v) PUT_##n(int, n, b, i, v)
#define store_i64(n, b, i, v) PUT_##n(long, n, b, i, v)

// fetch_T(buffer, i) widens the i-th vector of four.
#define fetch_f32(b, i) (*AT(float4, b, i))
#define fetch_f16(b, i) vloada_half4(i, (__global half*)b)
#define fetch_i32(b, i) (*AT(int4, b, i))
#define fetch_texel(b, i) read_imagef(b, i)
#define fetch_halves(b, i) (*AT(half4, b, i))
// read_imageh crashes Rusticl on Zink.
#define fetch_half_texel(b, i) convert_half4(read_imagef(b, i))

// Each lane shifts its nibble to the top, and back down with its sign.
#define NIBBLES(b, i) (*AT(int, b, ((i) >> 3)))
#define NIBBLE_SHIFTS (int8)(28, 24, 20, 16, 12, 8, 4, 0)
#define load_i4(n, b, i) load_i4_##n(b, i)
#define load_i4_1(b, i) (NIBBLES(b, i) << (28 - 4 * ((i) & 7)) >> 28)
#define load_i4_4(b, i) ((int4)(NIBBLES(b, i)) << ((int4)(28, 24, 20, 16) - 4 * ((i) & 4)) >> 28)
#define load_i4_8(b, i) ((int8)(NIBBLES(b, i)) << NIBBLE_SHIFTS >> 28)
#define load_i4_16(b, i) \
  ((int16)((int8)(NIBBLES(b, i)), (int8)(NIBBLES(b, (i) + 8))) << (int16)(NIBBLE_SHIFTS, NIBBLE_SHIFTS) >> 28)
#define load_u4(n, b, i) (load_i4_##n(b, i) & 15)

// The same for fields of two bits, sixteen to a word.
#define CRUMBS(type, b, i, first) ((type)(*AT(int, b, ((i) >> 4)) >> 2 * ((i) & first)))
#define load_i2(n, b, i) load_i2_##n(b, i)
#define load_i2_1(b, i) (CRUMBS(int, b, i, 15) << 30 >> 30)
#define load_i2_4(b, i) (CRUMBS(int4, b, i, 12) << (int4)(30, 28, 26, 24) >> 30)
#define load_i2_8(b, i) (CRUMBS(int8, b, i, 8) << (int8)(30, 28, 26, 24, 22, 20, 18, 16) >> 30)
#define load_i2_16(b, i) (CRUMBS(int16, b, i, 0) << (int16)(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0) >> 30)
