// What parts/guard.kernel needs of OpenCL C. guard.glsl defines the same names.

#if ATOMIC_FLAGS
#define read_flag(word) atomic_or(AT(int, GUARD, (word)), 0)
#define raise_flag(word) atomic_or(AT(int, GUARD, (word)), 1)
#else
#define read_flag(word) load_i32(1, GUARD, (word))
#define raise_flag(word) store_i32(1, GUARD, (word), 1)
#endif

// `v`, with 0 in the lanes from `count` on.
FUNCTION GuardVector first_lanes(GuardVector v, int count) {
  const int lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return PASTE(LANES_, GUARD_WIDTH)(GuardBits, lanes) < count ? v : SPLAT(GuardVector, 0);
}

FUNCTION int largest_lane(GuardBits v) {
  int largest = 0;
  UNROLL for (int lane = 0; lane < GUARD_WIDTH; ++lane) largest = op_max(largest, LANE(int, v, lane));
  return largest;
}

#if WATCHES_PEAKS
struct Peaks { GuardVector stored; GuardBits sums; };
#define WATCH_STORE(v) guard->stored = op_max(guard->stored, BITS_AS_FLOAT(GuardVector, MAGNITUDE(v)))
#define WATCH_SUMS(v) guard->sums = op_max(guard->sums, MAGNITUDE(v))
#define STORED_PEAK largest_lane(BITS_AS_INT(GuardBits, guard->stored))
#define SUMS_PEAK largest_lane(guard->sums)
#define store_watched store_f16
#endif
