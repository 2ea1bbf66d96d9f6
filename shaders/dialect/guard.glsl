// What parts/guard.kernel needs of GLSL. guard.cl defines the same names.

#define read_flag(word) load_i32(1, GUARD, word)
#define raise_flag(word) store_i32(1, GUARD, word, 1)

// `v`, with 0 in the lanes from `count` on.
float first_lanes(float v, int count) { return v; }
vec4 first_lanes(vec4 v, int count) { return mix(vec4(0), v, lessThan(ivec4(0, 1, 2, 3), ivec4(count))); }

int largest_lane(int v) { return v; }
int largest_lane(ivec4 v) { return max(max(max(v.x, v.y), v.z), v.w); }

#if WATCHES_PEAKS
float stored_peak = 0.0;
int sums_peak = 0;
// NMax, which unlike max is sure to pass over a NaN.
spirv_instruction(set = "GLSL.std.450", id = 80) float larger_number(float a, float b);
void WATCH_STORE(float v) { stored_peak = larger_number(stored_peak, abs(v)); }
void WATCH_STORE(vec4 v) { WATCH_STORE(v.x); WATCH_STORE(v.y); WATCH_STORE(v.z); WATCH_STORE(v.w); }
#define WATCH_SUMS(v) sums_peak = max(sums_peak, largest_lane(MAGNITUDE(v)))
#define STORED_PEAK floatBitsToInt(stored_peak)
#define SUMS_PEAK sums_peak

// Stores as store_f16 does, but only numbers within float16's range, and NaN. That allows a
// cheaper rounding: 8193 v has no room for the last 13 bits of v.
uvec2 join_watched_halves(vec4 v) {
  precise vec4 large = fma(v, vec4(8192.0), v);
  precise vec4 near = fma(v, vec4(-8192.0), large);
  return uvec2(packHalf2x16(near.xy), packHalf2x16(near.zw));
}
#define store_watched(n, b, i, v) store_watched_##n(b, i, v)
#define store_watched_1(b, i, v) store_field(16, b, i, join_watched_halves(vec4(v, 0, 0, 0)).x)
#define store_watched_4(b, i, v) PAIR(b, (i) >> 2) = join_watched_halves(v)
#endif
