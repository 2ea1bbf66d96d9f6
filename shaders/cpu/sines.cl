// PoCL 3.1 gets a vector's small lanes wrong when another is large.
#define SMALL_APART(f, x) (fabs(x) < 4e6f ? f(clamp(x, -4e6f, 4e6f)) : f(x))
#undef op_sin
#undef op_cos
#define op_sin(x) SMALL_APART(sin, x)
#define op_cos(x) SMALL_APART(cos, x)
