"""Every op and type, and the fused and random graphs, on hostile values, element by element."""

import re
import zlib

import numpy as np
import pytest

import cases
import expected
import hostile
from flex_definitions import TWINS
from litegpu.runner import Cpu, Runner
from support import on_device

PROFILES = ["h100", "mali-g610"]
SUMS = re.compile(
    "CONV|Convolution|FULLY|MATMUL|AVERAGE|Avg|L2_|SUM|MEAN|PROD|SOFTMAX|NORM|Norm|RNN|LSTM|SVDF"
    "|Grad|Conv|MatMul|Sum|Mean|Prod|Cumsum|Softmax|Audio|Mfcc|Transform|Resampler"
    "|hadamard|moe|gated_delta|Einsum|Inverse|LRN|Scatter"
    "|FFT|BILINEAR|Resize|SCATTER|ADD_N|WINDOW|MUL c64| ; "
)
# The position of an integer input with few valid values: an index, a divisor or a shift.
RESTRICTED = {
    **dict.fromkeys(["EMBEDDING_LOOKUP", "SCATTER_ND", "SQRT", "RSQRT"], 0),
    **dict.fromkeys(["GATHER", "GATHER_ND", "REVERSE_SEQUENCE", "MaxUnpooling2D", "POW"], 1),
    **dict.fromkeys(["STABLEHLO_GATHER", "STABLEHLO_SCATTER", "STABLEHLO_SHIFT_LEFT"], 1),
    **dict.fromkeys(["DIV", "FLOOR_DIV", "FLOOR_MOD", "FlexMod", "FlexFloorDiv"], 1),
    **{f"UNSORTED_SEGMENT_{kind}": 1 for kind in ("SUM", "PROD", "MAX", "MIN")},
    **dict.fromkeys(["FlexTensorScatterAdd", "FlexTensorScatterUpdate", "FlexLeftShift"], 1),
    "LiteRtMaxUnpooling2D": 1,
    "moe": 2,
    "FlexCropAndResize": 2,
}
# Where the host's kernel aborts, converts a number out of range or subtracts an infinity from
# itself; docs/ops.md lists them.
HOST_FAILS = re.compile(r"QUANTIZE f32[^;]*$|POW i|SOFTMAX .8.*\d{4}\]|LOCAL_RESPONSE[^;]*$")
# Behind an outlier, the host's running float32 sum drops the other 2,399 squares of this norm. Its
# result then exceeds the square root of 2,399, which no input can give.
HOST_DRIFTS = re.compile(r"MEAN f32\[1,40,60,16\].*RSQRT")
# A mirror puts an outlier into a window twice. Where those terms cancel, a float32 sum keeps their
# rounding errors, as the host's and a device's do. The reference sums in float64.
CANCELS = re.compile(r"MIRROR_PAD f32[^;]*; CONV_2D[^;]*$")
# Over rows this long, that sum strays past the limit with no outlier.
LONG_NORM = re.compile(r"MEAN f32\[1,(2,70001|150,160,8|9000,2,8)\].*RSQRT")
# The first convolution clamps infinities to the largest floats. Whether the second's sum of those
# overflows one way, both ways or not at all depends on the order of its terms, which a GPU changes.
ORDER_DECIDES = re.compile(r"\bCONV_2D %.*; CONV_2D %.*@random")


def free_inputs(case):
    """The positions of the inputs that may hold any value."""
    ops = [(TWINS.get(node["op"], node["op"]), node["inputs"]) for node in case.nodes]
    restricted = {inputs[RESTRICTED[op]] for op, inputs in ops if op in RESTRICTED}

    def is_free(index):
        tensor = case.tensors[index]
        # The host picks a box with no area again and again; test_detection.py has those.
        if re.search("NON_MAX|NonMax|PostProcess", case.text):
            return len(case.nodes) == 1 and index == case.nodes[0]["inputs"][1]
        # An infinite gate meets the image's infinities, and the host's float32 products overflow.
        if re.match(r"MUL f32\S* f32\[\d,1,1,\d+\] -> f32 ; CONV_2D", case.text):
            return index == case.inputs[0]
        # Hostile values make a matrix singular, or nearly so.
        if case.op == "FlexMatrixInverse":
            return False
        # Padding multiplies the state by zeros, which spreads what is not finite in it.
        if case.op == "gated_delta_update" and len(case.nodes[0]["inputs"]) == 7:
            return index in case.nodes[0]["inputs"][:5]
        if np.dtype(tensor["type"]).kind in "fc":
            return case.op not in ("RANGE", "Landmarks2TransformMatrix") and (
                case.op != "FlexCropAndResize" or index == 0
            )
        # A random graph gathers rows by these.
        if "UNIQUE" in case.text and "GATHER" in case.text:
            return False
        # The host's 16-bit product wraps around, and ours saturates.
        if case.text.startswith("REDUCE_PROD i16"):
            return False
        return index not in restricted and ("?" not in case.text or "quantization" in tensor)

    return [i for i, index in enumerate(case.inputs) if is_free(index)]


def calls_of(case):
    ordinary = case.input_values()
    seed = zlib.crc32(case.text.encode())
    calls = hostile.calls(ordinary, free_inputs(case), seed, bool(SUMS.search(case.text)))
    # The host's process ends on the lowest integer divided by -1, and it refuses a float 0.
    for values in calls.values():
        if re.match("DIV|FLOOR_", case.op) and values[0].dtype.kind == "i":
            values[0] = np.maximum(values[0], np.iinfo(values[0].dtype).min + 1)
        if case.op == "FLOOR_DIV":
            values[1] = np.where(np.abs(values[1]) < 1e-37, ordinary[1], values[1])
        # Whether its search for a box's best class skips a NaN depends on the NaN's vector lane.
        if "max_classes_per_detection=1 " in case.text and "use_regular_nms=0" in case.text:
            values[1] = np.where(np.isnan(values[1]), ordinary[1], values[1])
        # When it rounds to four bits, it takes what is not finite for the lowest step.
        if " spec=" in case.text:
            values[0] = np.where(np.isfinite(values[0]), values[0], ordinary[0])
        # Its UNIQUE sorts NaNs into a tree, where each passes for some number.
        if case.nodes[-1]["op"] == "UNIQUE":
            values[0] = np.where(np.isnan(values[0]), ordinary[0], values[0])
    return calls


def flushed(x):
    if x.dtype not in (np.float32, np.complex64):
        return x
    parts = x.reshape(-1).view(np.float32)
    return (parts * ~(np.abs(parts) < np.finfo(np.float32).tiny)).view(x.dtype).reshape(x.shape)


def nearer(actual, first, second):
    """For each element, whichever of two right answers the device gave."""
    if first.shape != second.shape:
        return first if actual.shape == first.shape else second
    with np.errstate(all="ignore"):
        return np.where(np.isclose(actual, second, 1e-5, 0, equal_nan=True), second, first)


def compare(case, engine, name, values, actual, sizes):
    cancels = engine == "reference" and CANCELS.match(case.text)
    drifts = name == "outlier" and (cancels or HOST_DRIFTS.match(case.text))
    by_definition = drifts or LONG_NORM.match(case.text) or HOST_FAILS.match(case.text)
    if re.search("REDUCE_WINDOW f.*MAXIMUM", case.text):
        # The host starts afresh behind a NaN. To skip one is to take it for the lowest value.
        values = [np.where(np.isnan(x), -np.inf, x) for x in values]
    wanted = expected.of(case, [values], by_definition)
    (outputs,) = wanted.calls
    if name == "subnormals":
        # Both APIs let a device read them as zero.
        (others,) = expected.of(case, [list(map(flushed, values))], by_definition).calls
        outputs = list(map(nearer, actual, outputs, others))
    if name == "outlier" and re.match("moe|gated_delta|FlexIRFFT.D", case.op):
        # It reaches all terms of a second sum, which then cancel.
        sizes = None
    if re.search("FFT|Audio|Mfcc|Einsum|gated_delta", case.op):
        # Which of NaN and infinity an infinite sample gives depends on how the sums are factored.
        actual, outputs = (
            [np.where(np.isfinite(x), x, np.nan) for x in arrays] for arrays in (actual, outputs)
        )
    expected.assert_same(case, actual, outputs, wanted.steps, sizes)


def check(case, engine, **options):
    runner = on_device(case.model(), engine, **options)
    sizes = list(map(expected.size_of, runner(case.input_values())))
    for name, values in {"ordinary": case.input_values(), **calls_of(case)}.items():
        if engine != "reference" and "inf" in name and ORDER_DECIDES.search(case.text):
            continue
        runner.interpreter.reset_all_variables()
        if "VAR_HANDLE" in case.text:
            # Nothing resets a resource variable.
            runner = Runner(case.model(), runner.delegate, cpu=Cpu.BUILTIN)
        try:
            compare(case, engine, name, values, runner(values), sizes)
        except AssertionError as error:
            error.add_note(f"with the inputs {name!r}")
            raise


def usable(op):
    return [case for case in expected.loadable(op) if "out_of_range" not in case.directives]


def each_kind(op):
    """One case for each combination of ops and types. A seed picks it, if it can among those of
    a middling size."""

    def rank(case):
        size = sum(len(case.tensors[index]["data"]) // 2 for index in case.inputs)
        return not 100 < size < 50_000, zlib.crc32(case.text.encode())

    kinds = {}
    for case in sorted(usable(op), key=rank):
        types = [(tensor["type"], "quantization" in tensor) for tensor in case.tensors]
        kinds.setdefault((*types, *(node["op"] for node in case.nodes)), case)
    return list(kinds.values())


@pytest.mark.parametrize("op", cases.by_op())
def test_reference(op):
    for case in usable(op):
        check(case, "reference")


def test_sample(backend):
    found = [case for op in cases.by_op() for case in each_kind(op)]
    picks = np.random.default_rng(0).permutation(len(found))[: 120 if backend == "vulkan" else 20]
    for turn, pick in enumerate(picks):
        check(found[pick], backend, defaults=PROFILES[turn % len(PROFILES)])


@pytest.mark.extended
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("op", cases.by_op())
def test_each_kind(op, backend, profile):
    for case in each_kind(op):
        check(case, backend, defaults=profile)
