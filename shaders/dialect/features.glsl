// The optional parts of the dialect in GLSL. features.cl defines the same names, but for matrices.

#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require
#if USES_LONG
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif

#if NARROW_STORES
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif

#if USES_HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define half4 f16vec4
#define HALF_LANE(vector, index) (vector)[index]
#endif

#if USES_SUBGROUPS || USES_MATRICES
#extension GL_KHR_shader_subgroup_basic : require
#define SUBGROUP_ID int(gl_SubgroupID)
#define SUBGROUP_COUNT int(gl_NumSubgroups)
#define FIRST_IN_SUBGROUP subgroupElect()
#endif

#if USES_SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#define subgroup_combine_add subgroupAdd
#define subgroup_combine_min subgroupMin
#define subgroup_combine_max subgroupMax
#endif

// A subgroup multiplies a Left of MATRIX_ROWS by MATRIX_K and a Right of MATRIX_K by
// MATRIX_COLS. They come from shared arrays; `at` and `pitch` count in the array's elements.
#if USES_MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#if INTEGERS
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define MatrixElement int8_t
#else
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define MatrixElement float16_t
#endif
#define LeftMatrix coopmat<MatrixElement, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_K, gl_MatrixUseA>
#define RightMatrix coopmat<MatrixElement, gl_ScopeSubgroup, MATRIX_K, MATRIX_COLS, gl_MatrixUseB>
#define SumMatrix coopmat<Scalar, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_COLS, gl_MatrixUseAccumulator>
#define ZERO_MATRIX SumMatrix(0)
#define load_matrix_rows(matrix, array, at, pitch) coopMatLoad(matrix, array, at, pitch, gl_CooperativeMatrixLayoutRowMajor)
#define load_matrix_cols(matrix, array, at, pitch) coopMatLoad(matrix, array, at, pitch, gl_CooperativeMatrixLayoutColumnMajor)
#define store_matrix_rows(matrix, array, at, pitch) coopMatStore(matrix, array, at, pitch, gl_CooperativeMatrixLayoutRowMajor)
#define matrix_multiply_add(sums, left, right) coopMatMulAdd(left, right, sums)
// Eight floats as float16, in 16 bytes.
#define pack_halves(a, b) ivec4(join_halves(a), join_halves(b))
#define round_to_halves(v) f16vec4(unpackFloat2x16(join_halves(v).x), unpackFloat2x16(join_halves(v).y))
#define word_of_halves(low, high) int(packFloat2x16(f16vec2(low, high)))
#endif

#if USES_DOT
// OpSDot on packed words, which older versions of glslang have no name for.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int signed_dot(int a, int b, spirv_literal int format);
#define NATIVE_DOT(a, b) signed_dot(a, b, 0)
#endif
