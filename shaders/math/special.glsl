// GLSL leaves these undefined or rough outside a small range.

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NOT_A_NUMBER uintBitsToFloat(0x7fc00000u)
#define PI 3.14159265f

// By the bits, which a compiler that assumes finite numbers cannot fold.
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool is_finite(float x) { return (floatBitsToUint(x) & 0x7fffffffu) < 0x7f800000u; }
bool has_sign(float x) { return floatBitsToInt(x) < 0; }

float op_log(float x) {
  if (is_nan(x) || x < 0.0f) return NOT_A_NUMBER;
  if (x == 0.0f) return -INFINITY;
  if (!is_finite(x)) return x;
  // Near 1 the built-in has only an absolute bound.
  const float t = (x - 1.0f) / (x + 1.0f);
  const float s = t * t;
  return s < 0.04f ? 2.0f * t * (1.0f + s * (1.0f / 3.0f + s * (0.2f + s * (1.0f / 7.0f + s / 9.0f)))) : log(x);
}

// The fraction of a turn in |x|, in units of 2^-32: the mantissa times the bits
// of 1 / (2 pi) that matter at its exponent. For |x| of 0.5 and more.
uint turns(float x) {
  const uint mantissa = (floatBitsToUint(x) & 0x7fffffu) | 0x800000u;
  const uint first = (floatBitsToUint(x) >> 23 & 255u) - 118u;
  const uint word = first >> 5;
  const uint shift = first & 31u;
  // Three words from that one on. V3DV would give each thread its own copy of an array, in memory.
  uvec3 bits = uvec3(0u, 0x28be60dbu, 0x9391054au);
  bits = word > 0u ? uvec3(bits.yz, 0x7f09d5f4u) : bits;
  bits = word > 1u ? uvec3(bits.yz, 0x7d4d3770u) : bits;
  bits = word > 2u ? uvec3(bits.yz, 0x36d8a566u) : bits;
  bits = word > 3u ? uvec3(bits.yz, 0x4f10e410u) : bits;
  const uint high = bits.x << shift | bits.y >> 1 >> (31u - shift);
  const uint low = bits.y << shift | bits.z >> 1 >> (31u - shift);
  uint carry, ignored;
  umulExtended(mantissa, low, carry, ignored);
  return mantissa * high + carry;
}

// sin(|x| + quarters * pi / 2)
float shifted_sine(float x, uint quarters) {
  if (!is_finite(x)) return NOT_A_NUMBER;
  float r = abs(x);
  if (r >= 0.5f) {
    const uint turn = turns(x);
    const uint nearest = (turn + 0x20000000u) >> 30;
    r = float(int(turn - (nearest << 30))) * (PI / 2147483648.0f);
    quarters += nearest;
  }
  const float s = r * r;
  const float sine = r + r * s * (-1.0f / 6.0f + s * (1.0f / 120.0f + s * (-1.0f / 5040.0f + s / 362880.0f)));
  const float cosine = 1.0f + s * (-0.5f + s * (1.0f / 24.0f + s * (-1.0f / 720.0f + s / 40320.0f)));
  const float value = (quarters & 1u) == 0u ? sine : cosine;
  return (quarters & 2u) == 0u ? value : -value;
}

float op_sin(float x) { return shifted_sine(x, has_sign(x) ? 2u : 0u); }
float op_cos(float x) { return shifted_sine(x, 1u); }

float op_pow(float x, float y) {
  if (!is_nan(y) && y == 0.0f || !is_nan(x) && x == 1.0f) return 1.0f;
  if (is_nan(x) || is_nan(y) || x < 0.0f && is_finite(x) && y != floor(y)) return NOT_A_NUMBER;
  float magnitude = 1.0f;
  if (x == 0.0f || !is_finite(x)) {
    magnitude = (x == 0.0f) == (y > 0.0f) ? 0.0f : INFINITY;
  } else if (x != -1.0f) {
    magnitude = exp(y * op_log(abs(x)));
  }
  return has_sign(x) && is_finite(y) && fract(y * 0.5f) == 0.5f ? -magnitude : magnitude;
}

float op_atan2(float y, float x) {
  if (is_nan(x) || is_nan(y)) return NOT_A_NUMBER;
  const float small = min(abs(x), abs(y));
  const float large = max(abs(x), abs(y));
  const float ratio = large == 0.0f ? 0.0f : small == large ? 1.0f : small / large;
  const bool turned = ratio > 0.41421356f;
  const float t = turned ? (ratio - 1.0f) / (ratio + 1.0f) : ratio;
  float series = 0.0f;
  UNROLL for (int n = 15; n > 0; n -= 2) series = 1.0f / float(n) - t * t * series;
  float angle = t * series + (turned ? PI / 4.0f : 0.0f);
  if (abs(y) > abs(x)) angle = PI / 2.0f - angle;
  if (has_sign(x)) angle = PI - angle;
  return has_sign(y) ? -angle : angle;
}

// The magnitude of a finite `x` is this integer times 2^(exponent - 24). It takes the bits apart,
// as panvk in Mesa 25.0 crashes on frexp of an absolute value.
uint mantissa_of(float x, out int exponent) {
  const int field = (floatBitsToInt(x) >> 23) & 0xff;
  exponent = max(field, 1) - 126;
  return (floatBitsToUint(x) & 0x7fffffu) | (field > 0 ? 0x800000u : 0u);
}

// Exact, by long division of the mantissas.
float op_rem(float x, float y) {
  if (!is_finite(x) || is_nan(y) || y == 0.0f) return NOT_A_NUMBER;
  if (abs(x) < abs(y)) return x;
  int x_exponent, y_exponent;
  uint rest = mantissa_of(x, x_exponent);
  const uint divisor = mantissa_of(y, y_exponent);
  rest %= divisor;
  for (int left = x_exponent - y_exponent; left > 0; left -= 8) rest = (rest << min(left, 8)) % divisor;
  const float magnitude = ldexp(float(rest) / 16777216.0f, y_exponent);
  return has_sign(x) ? -magnitude : magnitude;
}

vec4 op_log(vec4 a) { return vec4(op_log(a.x), op_log(a.y), op_log(a.z), op_log(a.w)); }
vec4 op_sin(vec4 a) { return vec4(op_sin(a.x), op_sin(a.y), op_sin(a.z), op_sin(a.w)); }
vec4 op_cos(vec4 a) { return vec4(op_cos(a.x), op_cos(a.y), op_cos(a.z), op_cos(a.w)); }
vec4 op_pow(vec4 a, vec4 b) { return vec4(op_pow(a.x, b.x), op_pow(a.y, b.y), op_pow(a.z, b.z), op_pow(a.w, b.w)); }
vec4 op_atan2(vec4 a, vec4 b) { return vec4(op_atan2(a.x, b.x), op_atan2(a.y, b.y), op_atan2(a.z, b.z), op_atan2(a.w, b.w)); }
vec4 op_rem(vec4 a, vec4 b) { return vec4(op_rem(a.x, b.x), op_rem(a.y, b.y), op_rem(a.z, b.z), op_rem(a.w, b.w)); }
