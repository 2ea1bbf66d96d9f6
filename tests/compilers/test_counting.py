"""The counts are right for kernels whose machine code can be foreseen."""

import pytest

from bench.compilers import hot_loop, loads
from bench.compilers.hot_loop import PlannedLoop
from bench.compilers.listings import compile_all
from bench.compilers.machine_code import Amd
from bench.compilers.profiles import TOOLCHAINS
from bench.compilers.toolchain import Program
from litegpu.model_builder import ModelBuilder

FRAMES = {
    "vulkan": """#version 450
        #extension GL_EXT_control_flow_attributes : require
        #define ROLLED [[dont_unroll]]
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { float data[]; };
        layout(push_constant) uniform Sizes { int n; };
        void main() { int id = int(gl_GlobalInvocationID.x); BODY }""",
    "opencl": """#define ROLLED _Pragma("nounroll")
        kernel void run(global float* data, int n) { int id = get_global_id(0); BODY }""",
}
SUMS = [f"s{i}" for i in range(16)]
PRODUCT = (
    "".join(f"float {name} = data[id + {i}];" for i, name in enumerate(SUMS))
    + "ROLLED for (int k = 1; k < n; ++k) { float x = data[id + INDEX];"
    + "".join(f"{name} = fma({name}, x, x);" for name in SUMS)
    + f"}} data[id] = {'+'.join(SUMS)};"
)
ARRAY = """float array[1024];
    ROLLED for (int k = 0; k < n; ++k) array[k] = data[id + k];
    data[id] = array[id & 1023];"""


@pytest.mark.parametrize("profile", TOOLCHAINS)
def test_loops_divisions_spills_and_errors_are_seen(profile):
    toolchain = TOOLCHAINS[profile]
    bodies = [PRODUCT.replace("INDEX", index) for index in ("k", "id / k")] + [ARRAY, "nonsense"]
    programs = [Program(FRAMES[toolchain.backend].replace("BODY", body)) for body in bodies]
    listings = compile_all(toolchain, programs)
    assert [listings[program].accepted for program in programs] == [True, True, True, False]
    plain, dividing, array = (toolchain.read(listings[program].text) for program in programs[:3])
    assert [one.spills for one in (plain, dividing, array)] == [False, False, True]

    planned = PlannedLoop(multiply_adds=len(SUMS), rounds=100)
    loop = hot_loop.find(plain.code, planned)
    assert len(SUMS) <= loop.issued < 3 * len(SUMS)
    assert loop.divisions == 0
    assert hot_loop.find(dividing.code, planned).divisions > 0


def loop(label, *lines):
    return [f"BB{label}:", *lines, f"s_cbranch_scc0 BB{label}"]


FOUR = ["v_fma_f32"] * 4


@pytest.mark.parametrize(
    ("lines", "planned", "issued"),
    [
        (["v_mov", *loop(1, "s_waitcnt", *FOUR), *loop(2, "v_fma_f32")], PlannedLoop(4, 9), 5),
        (loop(1, "v_mov", *loop(2, *FOUR)), PlannedLoop(12, 9, inner_trips=3), 17),
        # What remains when the compiler unrolls the inner loop, the outer loop, or the only loop.
        (["v_mov", *loop(1, *FOUR * 3)], PlannedLoop(12, 9, inner_trips=3), 13),
        (["v_mov", *loop(1, *FOUR), *loop(2, *FOUR)], PlannedLoop(12, 2, inner_trips=3), 15.5),
        ([*FOUR * 4, *loop(1, "v_fma_f32")], PlannedLoop(8, 2), 9),
    ],
)
def test_one_round_is_counted(lines, planned, issued):
    assert hot_loop.find(Amd().read("\n".join(lines)), planned).issued == issued


@pytest.mark.parametrize(("before", "divisions"), [("v_mov", 0), ("v_rcp_f32", 1)])
def test_a_division_by_a_constant_is_none(before, divisions):
    code = Amd().read("\n".join([before, *loop(1, "v_mul_hi_u32", *FOUR)]))
    assert hot_loop.find(code, PlannedLoop(4, 9)).divisions == divisions


@pytest.mark.parametrize(("planned", "executed"), [(PlannedLoop(4, 9), 47), (PlannedLoop(), 17)])
def test_a_whole_kernel_is_its_rounds_and_the_rest_once(planned, executed):
    code = Amd().read("\n".join(["v_mov", *loop(1, "s_waitcnt", *FOUR), "v_mov"]))
    assert hot_loop.executed(code, planned, most_rounds=3) == executed


@pytest.mark.parametrize(("stride", "lines", "unused"), [(1, 1, 0), (64, 32, 88)])
def test_lines_and_sectors_are_counted(stride, lines, unused):
    """Each thread of a warp loads from beside its neighbour's or from far away."""
    builder = ModelBuilder()
    x = builder.input([2048 * stride])
    picked = builder.op("STRIDED_SLICE", x, [0], [2048 * stride], [stride], shape=[2048])
    content = builder.build(builder.op("ABS", picked))
    ((_, counted),) = loads.measure(loads.Request(content, "rtx3060"))
    assert counted.bytes == 2048 * 4
    assert counted.lines * 128 == counted.bytes * lines
    assert counted.unused_percent == unused
