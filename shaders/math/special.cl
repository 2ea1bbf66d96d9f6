// OpenCL's own versions of these are right on the whole range.
#define op_log log
#define op_sin sin
#define op_cos cos
#define op_pow pow
#define op_atan2 atan2
#define op_rem fmod
