"""The dialect's dot product on Arm's and Qualcomm's extensions, which no driver here has.

It is compiled for this CPU, beside plain versions of the extensions' functions.
"""

import ctypes
import shutil

import numpy as np
import pytest

from bench.compilers.places import ROOT
from bench.compilers.toolchain import require, run

FUNCTIONS = {
    "cl_arm_integer_dot_product_int8": """
        static int plain_dot(char4 a, char4 b) {
          return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
        }
        #define arm_dot plain_dot""",
    "cl_qcom_dot_product8": """
        static int qcom_dot8_acc(uint of_signed, uint of_unsigned, int sum) {
          for (int i = 0; i < 4; ++i) sum += as_char4(of_signed)[i] * as_uchar4(of_unsigned)[i];
          return sum;
        }""",
}


@pytest.mark.skipif(not shutil.which("clang-19"), reason="clang-19 is not installed")
@pytest.mark.parametrize("extension", FUNCTIONS)
def test_signed_bytes_are_multiplied(extension, tmp_path):
    source, library = tmp_path / "dot.cl", tmp_path / "dot.so"
    source.write_text(f"""{FUNCTIONS[extension]}
        #undef cl_khr_integer_dot_product
        #undef cl_arm_integer_dot_product_int8
        #define {extension} 1
        #define USES_DOT 1
        #include "{ROOT}/shaders/dialect/features.cl"
        int dot_of(int a, int b) {{ return NATIVE_DOT(a, b); }}""")
    require(run("clang-19", "-w", "-fPIC", "-shared", source, "-o", library))
    dot_of = ctypes.CDLL(str(library)).dot_of
    pairs = np.random.default_rng(0).choice(np.int8([-128, -77, -1, 0, 1, 127]), (200, 2, 4))
    for pair in pairs:
        assert dot_of(*pair.view(np.int32).ravel().tolist()) == pair[0].astype(int) @ pair[1]
