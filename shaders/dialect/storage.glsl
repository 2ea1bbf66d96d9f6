// Loads and stores in GLSL, for generated accessors. storage.cl defines the same names.

// load_T(n, buffer, i) widens n elements of storage type T; store_T narrows.
#define load_f32(n, b, i) load_f32_##n(b, i)
#define load_f16(n, b, i) load_f16_##n(b, i)
#define load_i2(n, b, i) load_narrow_##n(int, 2, b, i)
#define load_i4(n, b, i) load_narrow_##n(int, 4, b, i)
#define load_u4(n, b, i) load_narrow_##n(uint, 4, b, i)
#define load_i8(n, b, i) load_narrow_##n(int, 8, b, i)
#define load_u8(n, b, i) load_narrow_##n(uint, 8, b, i)
#define load_i16(n, b, i) load_short_##n(int, b, i)
#define load_u16(n, b, i) load_short_##n(uint, b, i)
#define load_i32(n, b, i) load_i32_##n(b, i)
#define load_i64(n, b, i) load_i64_##n(b, i)
#define store_f32(n, b, i, v) store_words_##n(b, i, floatBitsToUint(v))
#define store_f16(n, b, i, v) store_f16_##n(b, i, v)
#define store_i8(n, b, i, v) store_byte_##n(b, i, v)
#define store_u8(n, b, i, v) store_byte_##n(b, i, v)
#define store_i16(n, b, i, v) store_short_##n(b, i, v)
#define store_u16(n, b, i, v) store_short_##n(b, i, v)
#define store_i32(n, b, i, v) store_words_##n(b, i, v)
#define store_i64(n, b, i, v) store_i64_##n(b, i, v)

#define WORD(b, i) b##_1.words[i]
#define PAIR(b, i) b##_2.words[i]
#define QUAD(b, i) b##_4.words[i]
#define load_f32_1(b, i) uintBitsToFloat(WORD(b, i))
#define load_f32_4(b, i) uintBitsToFloat(QUAD(b, (i) >> 2))
#define load_i32_1(b, i) int(WORD(b, i))
#define load_i32_4(b, i) ivec4(QUAD(b, (i) >> 2))
#define store_words_1(b, i, v) WORD(b, i) = uint(v)
#define store_words_4(b, i, v) QUAD(b, (i) >> 2) = uvec4(v)
#define load_i64_1(b, i) packInt2x32(ivec2(PAIR(b, i)))
#define load_i64_4(b, i) i64vec4(load_i64_1(b, i), load_i64_1(b, (i) + 1), load_i64_1(b, (i) + 2), load_i64_1(b, (i) + 3))
#define store_i64_1(b, i, v) PAIR(b, i) = uvec2(unpackInt2x32(v))
#define store_i64_4(b, i, v) UNROLL for (int part = 0; part < 4; ++part) store_i64_1(b, (i) + part, (v)[part])

// Narrow types need no device feature: they are fields of words. Without NARROW_STORES a lone
// element is stored with atomics, because its neighbours belong to other threads.
#define FIELD_WORD(b, bits, i) WORD(b, QUOTIENT(i, 32 / bits))
#define FIELD_SHIFT(bits, i) (((i) & (32 / bits - 1)) * bits)
#if NARROW_STORES
#define store_field(bits, b, i, v) b##_##bits.fields[i] = uint##bits##_t(uint(v))
#else
#define store_field(bits, b, i, v)                                                           \
  {                                                                                          \
    atomicAnd(FIELD_WORD(b, bits, i), ~(((1u << bits) - 1u) << FIELD_SHIFT(bits, i)));       \
    atomicOr(FIELD_WORD(b, bits, i), (uint(v) & ((1u << bits) - 1u)) << FIELD_SHIFT(bits, i)); \
  }
#endif
ivec4 fields(int word, int shift, int bits) { return ivec4(word) << (32 - bits - shift - bits * ivec4(0, 1, 2, 3)) >> (32 - bits); }
ivec4 fields(uint word, int shift, int bits) { return ivec4(uvec4(word) >> (shift + bits * ivec4(0, 1, 2, 3))) & ((1 << bits) - 1); }
ivec4 shorts(int a, int b) { return ivec4(a << 16, a, b << 16, b) >> 16; }
ivec4 shorts(uint a, uint b) { return ivec4(a & 0xffffu, a >> 16, b & 0xffffu, b >> 16); }
uint join_bytes(ivec4 v) { return uint((v.x & 255) | (v.y & 255) << 8 | (v.z & 255) << 16 | v.w << 24); }
uvec2 join_shorts(ivec4 v) { return uvec2((v.xz & 0xffff) | v.yw << 16); }
// A driver may truncate as it packs, and that bias adds up from layer to layer, so the bits are
// rounded first. It may also flush subnormal halves, which EXACT_HALVES converts as integers.
uvec2 join_halves(vec4 v) {
  const uvec4 bits = floatBitsToUint(v);
  const vec4 rounded = uintBitsToFloat((bits + 0xfffu + (bits >> 13 & 1u)) & ~0x1fffu);
  const vec4 near = mix(v, rounded, lessThan(abs(v), vec4(65504.0)));
  const uvec2 pair = uvec2(packHalf2x16(near.xy), packHalf2x16(near.zw));
#if EXACT_HALVES
  const uvec4 subnormal = uvec4(roundEven(abs(v) * 16777216.0)) | (bits >> 16 & 0x8000u);
  return join_shorts(mix(shorts(pair.x, pair.y), ivec4(subnormal), lessThan(abs(v), vec4(1.0 / 16384.0))));
#else
  return pair;
#endif
}
vec4 halves(uvec2 pair) {
  const vec4 v = vec4(unpackHalf2x16(pair.x), unpackHalf2x16(pair.y));
#if EXACT_HALVES
  const ivec4 bits = shorts(pair.x, pair.y);
  const vec4 subnormal = intBitsToFloat(floatBitsToInt(vec4(bits & 0x3ff) / 16777216.0) | (bits & 0x8000) << 16);
  return mix(v, subnormal, equal(bits & 0x7c00, ivec4(0)));
#else
  return v;
#endif
}
#define load_narrow_1(type, bits, b, i) int(bitfieldExtract(type(FIELD_WORD(b, bits, i)), FIELD_SHIFT(bits, i), bits))
#define load_narrow_4(type, bits, b, i) fields(type(FIELD_WORD(b, bits, i)), bits < 8 ? FIELD_SHIFT(bits, i) : 0, bits)
#define load_short_1(type, b, i) load_narrow_1(type, 16, b, i)
#define load_short_4(type, b, i) shorts(type(PAIR(b, (i) >> 2).x), type(PAIR(b, (i) >> 2).y))
#define load_f16_1(b, i) halves(uvec2(FIELD_WORD(b, 16, i) >> FIELD_SHIFT(16, i), 0u)).x
#define load_f16_4(b, i) halves(PAIR(b, (i) >> 2))
#define store_byte_1(b, i, v) store_field(8, b, i, v)
#define store_byte_4(b, i, v) WORD(b, (i) >> 2) = join_bytes(v)
#define store_short_1(b, i, v) store_field(16, b, i, v)
#define store_short_4(b, i, v) PAIR(b, (i) >> 2) = join_shorts(v)
#define store_f16_1(b, i, v) store_field(16, b, i, join_halves(vec4(v, 0, 0, 0)).x)
#define store_f16_4(b, i, v) PAIR(b, (i) >> 2) = join_halves(v)

// fetch_T(buffer, i) widens the i-th vector of four.
#define fetch_f32(b, i) uintBitsToFloat(QUAD(b, i))
#define fetch_f16(b, i) halves(PAIR(b, i))
#define fetch_i32(b, i) ivec4(QUAD(b, i))
#define fetch_texel(b, i) texelFetch(b, i)
#define fetch_halves(b, i) f16vec4(unpackFloat2x16(PAIR(b, i).x), unpackFloat2x16(PAIR(b, i).y))
#define fetch_half_texel(b, i) f16vec4(texelFetch(b, i))
