"""A multiplier's last bits show in few results, so these try every input on many scales."""

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner
from support import dispatches, on_device

WINDOW = {"padding": "VALID", "stride_w": 1, "stride_h": 1}
SUMS = np.arange(16000)
# Scales on which a multiplier worked out in float changes a result.
SENSITIVE = [(0.047875065, 0.046633527, 0.010580125), (0.05719007, 0.016340856, 0.053238913)]
UNARY = ["ABS", "RELU", "LEAKY_RELU", "HARD_SWISH", "QUANTIZE"]
BINARY = ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU"]


def assert_exact(model, result, *values):
    content = model.build(result)
    (expected,) = Runner(content, cpu=Cpu.REFERENCE)(values)
    np.testing.assert_array_equal(on_device(content, "reference")(values)[0], expected)


def scale_of(scale):
    return Quantization([float(scale)])


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *(
            (op, dtype)
            for op in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
            for dtype in ("int8", "uint8")
        ),
        ("BATCH_MATMUL", "int8"),
    ],
)
def test_every_sum(op, dtype):
    # With an input of (127, 1), channel i sums to i.
    count, digits = len(SUMS), np.stack(divmod(SUMS, 127))
    shape, filters = {
        "DEPTHWISE_CONV_2D": ([1, 1, 2, 1], digits[None, None]),
        "FULLY_CONNECTED": ([1, 2], digits.T),
        "BATCH_MATMUL": ([1, 2], digits),
    }.get(op, ([1, 1, 1, 2], digits.T[:, None, None]))
    result_shape = [1] * (len(shape) - 1) + [count]
    options = {"DEPTHWISE_CONV_2D": WINDOW | {"depth_multiplier": count}}.get(
        op, WINDOW if "CONV" in op else {}
    )
    # The first are a published detector's, where a product in float rounds 13,049 down.
    scales = [
        (0.023528477, 0.0053257793),
        *np.random.default_rng(0).uniform([0.01, 0.002], [0.05, 0.008], (30, 2)),
    ]
    for data_scale, weight_scale in scales:
        model = ModelBuilder()
        x = model.input(shape, dtype, scale_of(data_scale))
        weights = model.constant(filters.astype(dtype), scale_of(weight_scale))
        bias = model.constant(np.zeros(count, np.int32), scale_of(data_scale * weight_scale))
        operands = {
            "TRANSPOSE_CONV": [model.constant(result_shape), weights, x, bias],
            "BATCH_MATMUL": [x, weights],
        }.get(op, [x, weights, bias])
        result = model.tensor(result_shape, dtype, scale_of(data_scale))
        model.node(op, operands, [result], **options)
        assert_exact(model, result, np.array([127, 1], dtype).reshape(shape))


def convolution_of_bytes(weights, bias, factors, source=(1.0, 0), weights_zero=0, rows=5):
    """A pointwise one, with a row of `weights`, a bias and perhaps a factor for each channel."""
    model, dtype = ModelBuilder(), weights.dtype.name
    x = model.input([1, 1, rows, weights.shape[1]], dtype, Quantization([source[0]], [source[1]]))
    scales = Quantization(list(factors), [weights_zero] * len(factors))
    operands = [
        model.constant(weights[:, None, None], scales),
        model.constant(np.asarray(bias, np.int32), Quantization(list(factors))),
    ]
    middle = Quantization([1.0], [128 if dtype == "uint8" else 0])
    shape = [1, 1, rows, len(weights)]
    result = model.op(
        "CONV_2D", x, *operands, shape=shape, dtype=dtype, quantization=middle, **WINDOW
    )
    return model.build(result)


def assert_exact_on_device(content, backend, values, **options):
    (expected,) = Runner(content, cpu=Cpu.REFERENCE)([values])
    runner = on_device(content, backend, **options)
    np.testing.assert_array_equal(runner([values])[0], expected)
    assert len(np.unique(expected)) > 4, "the results are saturated"
    return dispatches(runner)


@pytest.mark.parametrize("largest_bias", [0, 2**29 - 2**18, 2**31 - 2**18])
def test_kernels_round_halves_of_either_sign_as_the_host_does(backend, largest_bias):
    """Each channel has every byte as its sum, about a bias that puts its result at a half."""
    random = np.random.default_rng(0)
    factors = np.float32([2.0**-k for k in range(2, 18)] + list(2 ** random.uniform(-22, -2, 47)))
    bias = [*np.round((random.integers(-60, 60, 63) + 0.5) / factors), largest_bias]
    weights = np.tile(np.int8([1, 0, 0, 0]), (64, 1))
    content = convolution_of_bytes(weights, bias, [*factors.tolist(), 2.0**-26], rows=256)
    values = np.arange(-128, 128, dtype=np.int8).repeat(4).reshape(1, 1, 256, 4)
    assert_exact_on_device(content, backend, values)


@pytest.mark.parametrize("profile", ["navi21", "mali-g610"])
@pytest.mark.parametrize(
    ("dtype", "zeros", "depth"),
    [("uint8", (3, 151), 64), ("uint8", (0, 0), 7), ("int8", (-128, 0), 40_000)],
)
def test_sums_of_extreme_bytes_are_exact(profile, dtype, zeros, depth):
    """The bias takes all but the last bits off each sum, which the deepest has past 2^24."""
    random, most = np.random.default_rng(0), np.iinfo(dtype).max
    weights = random.integers(most - 4, most, (12, depth), endpoint=True).astype(dtype)
    values = np.tile(random.integers(most - 4, most, depth, endpoint=True), (5, 1)).astype(dtype)
    values[:, 0] = most - np.arange(5)
    weights[:, 0] = zeros[1] + np.arange(12) % 3
    sums = (weights.astype(np.int64) - zeros[1]) @ (values[0].astype(np.int64) - zeros[0])
    content = convolution_of_bytes(weights, -sums, [1.0], (1.0, zeros[0]), zeros[1])
    ran = assert_exact_on_device(content, "vulkan", values[None, None], defaults=profile)
    assert ("dot=1" in ran[0]["choice"]) == (depth % 4 == 0)
    assert ("floats=1" in ran[0]["choice"]) == (profile == "mali-g610")


@pytest.mark.parametrize("op", UNARY + BINARY)
def test_every_byte(op):
    every = np.arange(-128, 128, dtype=np.int8)
    values = [every] if op in UNARY else np.meshgrid(every, every)
    for *scales, result_scale in [
        *SENSITIVE,
        *np.random.default_rng(0).uniform(0.01, 0.06, (20, 3)),
    ]:
        model = ModelBuilder()
        operands = [
            model.input(value.shape, "int8", scale_of(scale))
            for value, scale in zip(values, scales, strict=False)
        ]
        result = model.tensor(values[0].shape, "int8", scale_of(result_scale))
        model.node(op, operands, [result], **{"alpha": 0.3} if "LEAKY" in op else {})
        assert_exact(model, result, *values)


def every(dtype):
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1).astype(dtype)


def assert_op_exact(op, values, scales, result, *constants, **options):
    """`scales` and `result` are quantisations, and the result has the type of the inputs."""
    model = ModelBuilder()
    operands = [model.input(x.shape, x.dtype, q) for x, q in zip(values, scales, strict=True)]
    dtype = options.pop("dtype", values[0].dtype)
    output = model.op(
        op, *operands, *constants, shape=[-1], dtype=dtype, quantization=result, **options
    )
    assert_exact(model, output, *values)


FIXED_OUTPUT = {
    ("TANH", "int8"): scale_of(2**-7),
    ("TANH", "uint8"): Quantization([2**-7], [128]),
    ("TANH", "int16"): scale_of(2**-15),
    ("LOGISTIC", "int8"): Quantization([2**-8], [-128]),
    ("LOGISTIC", "uint8"): scale_of(2**-8),
    ("LOGISTIC", "int16"): scale_of(2**-15),
    ("SOFTMAX", "int8"): Quantization([2**-8], [-128]),
    ("SOFTMAX", "int16"): scale_of(2**-15),
    ("LOG_SOFTMAX", "int8"): Quantization([2**-4], [127]),
    ("LOG_SOFTMAX", "uint8"): Quantization([2**-4], [255]),
    ("L2_NORMALIZATION", "int8"): scale_of(2**-7),
    ("L2_NORMALIZATION", "uint8"): Quantization([2**-7], [128]),
}


def scale_pairs(dtype, count):
    """Ranges from 1 to 12 on each side of zero."""
    return np.random.default_rng(1).uniform(1, 12, (count, 2)) / 2 ** (np.iinfo(dtype).bits - 1)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *(
            (op, dtype)
            for op in ("TANH", "LOGISTIC", "GELU")
            for dtype in ("int8", "uint8", "int16")
        ),
        *((op, dtype) for op in ("EXP", "LOG", "SQRT", "RSQRT") for dtype in ("int8", "int16")),
        *((op, "int16") for op in ("ABS", "RELU", "RELU6", "LEAKY_RELU", "QUANTIZE")),
        ("ELU", "int8"),
    ],
)
def test_every_value_of_a_function(op, dtype):
    x = np.maximum(every(dtype), 0) if "SQRT" in op else every(dtype)
    for turn, (scale, result_scale) in enumerate(scale_pairs(dtype, 4 if dtype == "int16" else 30)):
        given = Quantization([scale], [100 if dtype == "uint8" else 0])
        result = FIXED_OUTPUT.get((op, dtype), scale_of(result_scale))
        options = {"GELU": {"approximate": turn % 2}, "LEAKY_RELU": {"alpha": 0.3}}.get(op, {})
        assert_op_exact(op, [x], [given], result, **options)


@pytest.mark.parametrize(("op", "dtype"), [key for key in FIXED_OUTPUT if "MA" in key[0]])
def test_norms_of_many_rows(op, dtype):
    random = np.random.default_rng(2)
    for length, (scale, _) in zip([1, 2, 5, 40], scale_pairs(dtype, 4), strict=True):
        x = random.choice(every(dtype), (4000 // length, length))
        options = {"beta": 1.0} if op == "SOFTMAX" else {}
        assert_op_exact(op, [x], [scale_of(scale)], FIXED_OUTPUT[op, dtype], **options)


@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL", "DIV"])
def test_pairs_of_shorts(op):
    random = np.random.default_rng(3)
    for first, second in scale_pairs("int16", 4):
        values = [random.choice(every("int16"), 8000) | 1 for _ in range(2)]
        result = scale_of(first / second / 20000 if op == "DIV" else first * 3)
        assert_op_exact(op, values, [scale_of(first), scale_of(second)], result)


@pytest.mark.parametrize("op", ["CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize("depth", [8, 1500])
def test_sums_of_shorts(op, depth):
    random = np.random.default_rng(4)
    rows, channels = 6000 // depth, 24
    spatial = [1, 1] if op == "CONV_2D" else []
    # With one sign throughout, the deep sums pass 32 bits.
    x = random.integers(0, 32768, (rows, *spatial, depth), np.int16)
    filters = random.integers(0, 128, (channels, *spatial, depth), np.int8)
    scales = random.uniform(0.002, 0.008, channels).tolist()
    model = ModelBuilder()
    data = model.input(x.shape, "int16", scale_of(1e-4))
    weights = model.constant(filters, Quantization(scales))
    bias = model.constant(
        random.integers(-(2**20), 2**20, channels) * depth, Quantization([s * 1e-4 for s in scales])
    )
    result = model.op(
        op,
        data,
        weights,
        bias,
        dtype="int16",
        quantization=scale_of(depth * 5e-5),
        **WINDOW if spatial else {},
    )
    assert_exact(model, result, x)
