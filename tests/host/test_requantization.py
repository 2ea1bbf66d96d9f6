"""A multiplier's last bits show in few results, so these try every input on many scales."""

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner
from support import on_device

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
