"""Edge rules that only show across ops, in old files, or in what planning costs."""

import json

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder, Quantization
from support import SHARED, floats, on_device, python, reasons

LARGEST = np.finfo(np.float32).max


def run(model, output, backend, *values):
    return on_device(model.build(output), backend)([np.asarray(x, np.float32) for x in values])[0]


def test_a_cast_saturates(backend):
    model = ModelBuilder()
    cast = model.op("CAST", model.input([6]), dtype="uint8")
    result = run(model, cast, backend, [255.9, 256, 1e10, -1, np.inf, np.nan])
    assert result.tolist() == [255, 255, 255, 0, 255, 255]


def test_a_difference_with_itself_tells_what_is_finite(backend):
    model = ModelBuilder()
    x = model.input([4])
    finite = model.op("EQUAL", model.op("SUB", x, x), 0.0, dtype="bool")
    assert run(model, finite, backend, [1, np.nan, np.inf, LARGEST]).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("defaults", ["auto", "rtx3060"])
def test_a_product_is_rounded_before_it_is_added_to(backend, defaults):
    model = ModelBuilder()
    x, square = model.input([64]), model.input([64])
    rest = model.op("FLOOR", model.op("SUB", model.op("MUL", x, x), square))
    runner = on_device(model.build(rest), backend, defaults=defaults)
    assert not runner([floats(64), floats(64) ** 2])[0].any()


def test_softplus_stays_finite(backend):
    model = ModelBuilder()
    softplus = model.op("LOG", model.op("ADD", model.op("EXP", model.input([2])), 1.0))
    np.testing.assert_allclose(run(model, softplus, backend, [89, 0]), np.log([LARGEST, 2]), 1e-6)


@pytest.mark.parametrize("keys", [4, 70])
def test_attention_is_even_over_a_row_that_is_all_masked(backend, keys):
    model = ModelBuilder()
    q, k, v, mask = floats(1, 2, 16), floats(1, 16, keys), floats(1, keys, 16), floats(1, 2, keys)
    mask[0, 1] = -np.inf
    tensors = [model.input(x.shape) for x in (q, k, v, mask)]
    scores = model.op("ADD", model.op("BATCH_MATMUL", *tensors[:2], shape=mask.shape), tensors[3])
    mixed = model.op("BATCH_MATMUL", model.op("SOFTMAX", scores, beta=1.0), tensors[2])
    result = run(model, mixed, backend, q, k, v, mask)
    np.testing.assert_allclose(result[0, 1], v[0].mean(0), atol=1e-6)


def test_an_infinite_pixel_reaches_only_its_window_of_a_transposed_convolution(backend):
    model = ModelBuilder()
    image, weights = floats(1, 4, 4, 2), np.ones((4, 3, 3, 2), np.float32)
    image[0, 1, 1, 0] = np.inf
    shape, window = [1, 8, 8, 4], {"padding": "SAME", "stride_w": 2, "stride_h": 2}
    spread = model.op(
        "TRANSPOSE_CONV", shape, weights, model.input(image.shape), shape=shape, **window
    )
    reached = np.zeros(shape, bool)
    reached[0, 2:5, 2:5] = True
    np.testing.assert_array_equal(~(np.abs(run(model, spread, backend, image)) < 100), reached)


def test_old_hybrid_weights_are_signed(backend):
    model = ModelBuilder()
    weights = model.constant(np.array([[255, 2]], np.uint8), Quantization([0.5], [7]))
    product = model.op("FULLY_CONNECTED", model.input([1, 2]), weights, None)
    assert run(model, product, backend, [[1, 1]]).tolist() == [[0.5]]


LOOKUP = """
import json, resource, sys
import numpy as np
from litegpu.model_builder import ModelBuilder, Quantization
from support import on_device

rows, cols = 1 << 15, 512
model = ModelBuilder()
table = model.constant(np.full((rows, cols), 3, np.int8), Quantization([0.5] * rows))
if sys.argv[1] == "GATHER":
    row = model.op("GATHER", model.op("DEQUANTIZE", table), [7], shape=[1, cols])
else:
    row = model.op("EMBEDDING_LOOKUP", [7], table, shape=[1, cols])
content = model.build(model.op("ADD", model.input([1, cols]), row))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
(result,) = on_device(content, "reference")([np.ones((1, cols), np.float32)])
growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
print(json.dumps([growth * 1024 / (rows * cols), result.min().item(), result.max().item()]))
"""


@pytest.mark.parametrize("options", [b"", b"\x01\x02\x03", b"\x00\x28\x01"])
def test_options_that_are_no_map_decline_the_node(options):
    model = ModelBuilder()
    content = model.build(
        model.op(
            "TransformTensorBilinear", model.input([1, 2, 2, 1]), floats(1, 4, 4), custom=options
        )
    )
    assert "FlexBuffer map" in reasons(on_device(content, "vulkan", ["TransformTensorBilinear"]))[0]


@pytest.mark.parametrize("op", ["EMBEDDING_LOOKUP", "GATHER"])
def test_folding_a_lookup_does_not_widen_the_table(op):
    done = python("-c", LOOKUP, op)
    assert done.returncode == 0, done.stderr
    growth_in_tables, *extremes = json.loads(done.stdout)
    assert extremes == [2.5, 2.5] and growth_in_tables < 2


@pytest.mark.parametrize(
    "name",
    [
        "audio_spectrogram_mfcc",
        "flex_mixed_float16",
        "int2_fully_connected",
        "mediapipe_attention_crop",
    ],
)
def test_published_options_and_types(name):
    path = SHARED / f"cases/ops/{name}.tflite"
    if not path.exists():
        pytest.skip("../shared is absent")
    runner, data = on_device(path.read_bytes(), "reference"), np.load(path.with_suffix(".npz"))
    limit = 5e-3 if "float16" in name else 1e-4
    for i, actual in enumerate(runner([data[f"in{i}"] for i in range(len(runner.inputs))])):
        np.testing.assert_allclose(actual, data[f"out{i}"], limit, limit)
