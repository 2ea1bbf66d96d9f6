// The optional parts of the dialect in OpenCL C. features.glsl defines the same names, and matrices.

#if USES_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALVES_OF(words, second) ((second) != 0 ? as_half8(words).hi : as_half8(words).lo)
#define HALF_LANE(vector, index) LANE(half, vector, index)
#endif

#if USES_DOT
#if defined(cl_arm_integer_dot_product_int8) && !defined(cl_khr_integer_dot_product)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define NATIVE_DOT(a, b) arm_dot(as_char4(a), as_char4(b))
#elif defined(cl_qcom_dot_product8) && !defined(cl_khr_integer_dot_product)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
// Its second operand is unsigned, so `a` gets 128 more. What that adds depends only on `b`.
#define NATIVE_DOT(a, b) qcom_dot8_acc((uint)(b), (uint)(a) ^ 0x80808080u, -qcom_dot8_acc((uint)(b), 0x80808080u, 0))
#else
#define NATIVE_DOT(a, b) dot_4x8packed_ss_int((uint)(a), (uint)(b))
#endif
#endif

#if USES_SUBGROUPS
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define SUBGROUP_ID ((int)get_sub_group_id())
#define SUBGROUP_COUNT ((int)get_num_sub_groups())
#define FIRST_IN_SUBGROUP (get_sub_group_local_id() == 0)
#define subgroup_combine_add sub_group_reduce_add
#define subgroup_combine_min sub_group_reduce_min
#define subgroup_combine_max sub_group_reduce_max
#endif
