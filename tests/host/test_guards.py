"""Shortcuts that hold only for ordinary values: float16, Winograd's method, and rewrites."""

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import SAME, assert_right, dispatches, floats, on_device, partitions

LIMITS = {"fp32": 1e-4, "fp16": 2e-2}
# With 32 by 32 weights, enough for sums in float16 to pay, and for their source to be stored.
HALF_ROWS = 8192
PROFILES = ["auto", pytest.param("h100", marks=pytest.mark.extended), "mali-g610"]


class Pair:
    """A model on the device, beside the same on the host's reference kernels."""

    def __init__(self, content, backend, precision="fp32", **options):
        self.device = on_device(content, backend, precision=precision, **options)
        self.host = Runner(content, cpu=Cpu.REFERENCE)
        self.limit = LIMITS[precision]

    def agree_on(self, *values):
        """Each element may be off by a share of itself, or of a typical one."""
        values = [np.asarray(value, np.float32) for value in values]
        for actual, expected in zip(self.device(values), self.host(values), strict=True):
            sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
            typical = np.median(sizes) if sizes.size else 0
            np.testing.assert_allclose(actual, expected, self.limit, self.limit * typical)

    def plans_made(self):
        return partitions(self.device)[0]["plans_made"]

    def kernels(self):
        return [dispatch["kernel"] for dispatch in dispatches(self.device)]


def warnings(capfd):
    return [line for line in capfd.readouterr().err.splitlines() if line.startswith("litegpu:")]


def dense(model, x, weights, name=None, **options):
    y = model.tensor([*model.shape(x)[:-1], len(weights)], name=name)
    model.node("FULLY_CONNECTED", [x, weights.astype(np.float32), None], [y], **options)
    return y


# With so many rows the layers are not fused, and the hidden tensor is stored.
def two_layers(width=32, first=1, second=1):
    model = ModelBuilder()
    x = dense(model, model.input([12, 32]), floats(width, 32) * first, name="hidden")
    return model.build(dense(model, x, floats(8, width, seed=1) * second))


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("size", "fault"), [(1e6, "too large"), (1e-7, "too small")])
def test_a_tensor_out_of_range_is_widened_for_good(backend, profile, size, fault, capfd):
    pair = Pair(two_layers(), backend, "fp16", defaults=profile)
    pair.agree_on(floats(12, 32))
    pair.agree_on(np.zeros((12, 32)))
    assert (warnings(capfd), pair.plans_made()) == ([], 1)
    for scale in (size, 1, size):
        pair.agree_on(floats(12, 32) * scale)
    assert pair.plans_made() == 2
    pair.agree_on(floats(24, 32) * size)
    assert pair.plans_made() == 3
    (warning,) = warnings(capfd)
    assert f"'hidden' is {fault}" in warning


@pytest.mark.parametrize("width", [7, 37])
@pytest.mark.parametrize(("size", "trips"), [(65000, 0), (66000, 1), (-66000, 1)])
def test_one_element_in_the_last_lane_is_seen(backend, width, size, trips, capfd):
    model = ModelBuilder()
    x = model.op("NEG", model.input([50, width]))
    pair = Pair(model.build(dense(model, x, floats(8, width))), backend, "fp16")
    values = floats(50, width)
    values[-1, -1] = size
    pair.agree_on(values)
    assert len(warnings(capfd)) == trips


def test_elements_beside_a_slice_do_not_trip_its_guard(backend, capfd):
    model = ModelBuilder()
    x = model.op("SLICE", model.input([8, 48]), [0, 0], [8, 35], shape=[8, 35])
    pair = Pair(model.build(dense(model, model.op("NEG", x), floats(8, 35))), backend, "fp16")
    values = floats(8, 48)
    values[:, 35:] = 1e9
    pair.agree_on(values)
    assert warnings(capfd) == []


def test_a_residual_stream_takes_few_plans_and_one_warning(backend, capfd):
    model = ModelBuilder()
    x = model.input([8, 32])
    for layer in range(8):
        x = model.op("ADD", x, dense(model, x, floats(32, 32, seed=layer) / 8))
    pair = Pair(model.build(x), backend, "fp16")
    pair.agree_on(floats(8, 32) * 1e6)
    assert len(warnings(capfd)) == 1
    assert pair.plans_made() <= 4


def test_a_repeated_call_advances_state_once(backend, capfd):
    model = ModelBuilder()
    x = dense(model, model.input([4, 16]), floats(16, 16))
    state = model.tensor([4, 16], variable=True)
    weights = [floats(16, 16, seed=1), floats(16, 16, seed=2) / 2, floats(16)]
    pair = Pair(model.build(model.op("RNN", x, *weights, state)), backend, "fp16")
    for size in (1, 1e6, 1):
        pair.agree_on(floats(4, 16) * size)
    assert len(warnings(capfd)) == 1


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_weights_out_of_range_stay_float32(backend, profile, size, capfd):
    pair = Pair(two_layers(first=size, second=size), backend, "fp16", defaults=profile)
    pair.agree_on(floats(12, 32) / size)
    assert warnings(capfd) == []


@pytest.mark.parametrize(
    ("size", "weight", "fault"), [(3e4, 8, "too large"), (5e-3, 2e-3, "too small")]
)
def test_half_sums_are_watched_before_the_epilogue(size, weight, fault, capfd):
    """Their scale and a clamp bring the stored results back into range."""
    model = ModelBuilder()
    x = dense(model, model.op("NEG", model.input([HALF_ROWS, 32])), floats(32, 32) * weight)
    x = model.op("MUL", x, np.float32(1 / size / weight), activation="RELU6")
    content = model.build(dense(model, x, np.abs(floats(8, 32))))
    pair = Pair(content, "vulkan", "fp16", defaults="adreno-740")
    pair.agree_on(np.zeros((HALF_ROWS, 32)))
    assert "gemm_half" in pair.kernels() and warnings(capfd) == []
    pair.agree_on(np.tile(floats(16, 32), (HALF_ROWS // 16, 1)) * size)
    (warning,) = warnings(capfd)
    assert fault in warning and "gemm_half" not in pair.kernels()


@pytest.mark.parametrize("offset", [0, 1.7])
def test_sums_that_a_bias_cancels_are_in_float32(offset):
    model, weights = ModelBuilder(), np.abs(floats(32, 32))
    weights /= weights.sum(1, keepdims=True)
    x = model.op("ABS", model.input([HALF_ROWS, 32]))
    x = model.op("FULLY_CONNECTED", x, weights, np.full(32, -offset, np.float32))
    pair = Pair(model.build(dense(model, x, np.eye(32))), "vulkan", "fp16", defaults="adreno-740")
    pair.agree_on(offset + np.abs(floats(HALF_ROWS, 32)) / 8)
    assert ("gemm_half" in pair.kernels()) == (offset == 0)


def test_a_depthwise_filter_finds_a_faint_signal_on_an_offset_that_its_bias_cancels(backend):
    model, weights = ModelBuilder(), np.abs(floats(1, 3, 3, 32))
    x = model.op("ABS", model.input([1, 8, 8, 32]))
    valid = SAME | {"padding": "VALID", "depth_multiplier": 1, "shape": [1, 6, 6, 32]}
    x = model.op("DEPTHWISE_CONV_2D", x, weights, -60 * weights.sum((0, 1, 2)), **valid)
    Pair(model.build(x), backend, "fp16").agree_on(60 + np.abs(floats(1, 8, 8, 32)) / 8)


def faint_layer(axis, dead):
    """One input or one output of its weights is faint, and a scale makes it count as the others."""
    model, weights, gains = ModelBuilder(), floats(48, 32), np.ones(48 - 16 * axis, np.float32)
    gains[5] = 3e3 if axis else 1e12
    weights /= gains if axis else gains[:, None]
    weights[:, 9] *= 1e-12 if dead else 1
    x = model.op("MUL", model.input([4096, 32]), gains if axis else np.float32(2))
    x = dense(model, x, weights)
    return model.build(model.op("MUL", x, np.float32(2) if axis else gains))


@pytest.mark.parametrize(("axis", "dead"), [(0, False), (1, False), (1, True)])
def test_a_faint_row_or_column_keeps_its_precision_and_the_tensor_cores(backend, axis, dead, capfd):
    content = faint_layer(axis, dead)
    pair = Pair(content, backend, "fp16")
    pair.agree_on(np.tile(np.eye(32), (128, 1)))
    assert warnings(capfd) == []
    planned = on_device(content, "vulkan", target="navi31", precision="fp16")
    planned.allocate()
    product = dispatches(planned)[-1]
    assert (product["kernel"], product["why_float32"]) == (
        "gemm_matrix_unit",
        ["the result is an output"],
    )


def test_explain_says_why_tensors_stay_float32(litegpu, tmp_path):
    model, weights = ModelBuilder(), floats(32, 32)
    weights[:, 3] *= 1e-12
    x = dense(model, model.op("NEG", model.input([12, 32])), weights)
    (tmp_path / "m").write_bytes(model.build(model.op("SOFTMAX", x, beta=1.0)))
    flags = ["explain", "m", "--target=navi21"]
    assert "Float32" not in litegpu(*flags)
    text = litegpu(*flags, "--precision=fp16")
    assert "FULLY_CONNECTED#1): the result is read by a softmax" in text
    assert "the weights have a row or column beyond float16's range" in text


def test_rows_of_tiny_exponentials_can_be_normalised(backend):
    model = ModelBuilder()
    x = model.op("EXP", model.input([8, 32]))
    x = model.op("DIV", x, model.op("SUM", x, [1], shape=[8, 1], keep_dims=True))
    values = floats(8, 32)
    values[3] -= 30
    Pair(model.build(x), backend, "fp16").agree_on(values)


def convolution(weights=None):
    model = ModelBuilder()
    weights = floats(64, 3, 3, 64) if weights is None else weights
    return model.build(
        model.op("CONV_2D", model.input([1, 24, 24, 64]), weights, floats(64), **SAME)
    )


@pytest.mark.parametrize("profile", ["auto", pytest.param("mali-g610", marks=pytest.mark.extended)])
@pytest.mark.parametrize(
    ("outlier", "rest"), [(np.nan, 1), (np.inf, 1), (-1e30, 1), (1e4, 1), (1e4, 0)]
)
def test_no_pixel_spoils_the_results_beside_it(backend, profile, outlier, rest, capfd):
    pair = Pair(convolution(), backend, defaults=profile)
    image = floats(1, 24, 24, 64) * rest
    pair.agree_on(image)
    assert "winograd_input" in pair.kernels()
    image[0, 13, 10, 63] = outlier
    pair.agree_on(image)
    assert "winograd_input" not in pair.kernels()
    assert (warnings(capfd), pair.plans_made()) == ([], 2)


def test_winograd_is_right_up_to_where_its_guard_trips(backend):
    pair = Pair(convolution(), backend)
    image = floats(1, 24, 24, 64)
    for size in (60, 120, 250):
        image[0, 13, 10] = floats(64) * size
        assert_right(convolution(), pair.device, [[image]])
        assert size > 128 or pair.plans_made() == 1
    assert pair.plans_made() == 2


def test_winograd_stays_for_sparse_images_of_any_scale(backend):
    pair = Pair(convolution(), backend)
    image = np.maximum(floats(1, 24, 24, 64) - 0.9, 0) * (np.arange(64) % 2)
    for size in (1e-20, 1, 1e20):
        pair.agree_on(image * size)
    assert pair.plans_made() == 1


def test_winograd_gives_way_where_only_its_transform_would_overflow(backend):
    pair = Pair(convolution(floats(64, 3, 3, 64) / 1e3), backend)
    pair.agree_on(floats(1, 24, 24, 64) * 1e38)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_a_scale_need_not_fit_in_the_weights(backend, profile, size):
    model = ModelBuilder()
    x = dense(model, model.input([8, 32]), floats(32, 32) * size)
    pair = Pair(model.build(model.op("MUL", x, floats(32) * size)), backend, defaults=profile)
    pair.agree_on(floats(12, 32) / size)


def test_written_padding_meets_an_infinite_weight(backend):
    model = ModelBuilder()
    x = model.op(
        "PAD", model.input([1, 6, 6, 8]), [[0, 0], [1, 1], [1, 1], [0, 0]], shape=[1, 8, 8, 8]
    )
    weights = floats(1, 3, 3, 8)
    weights[0, 0, 0, 0] = np.inf
    valid = SAME | {"padding": "VALID", "depth_multiplier": 1}
    x = model.op("DEPTHWISE_CONV_2D", x, weights, floats(8), shape=[1, 6, 6, 8], **valid)
    Pair(model.build(x), backend).agree_on(floats(1, 6, 6, 8))


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("beta", "mask", "size"), [(1, 0, 1e38), (3, -3e38, 1)])
def test_attention_survives_large_values_and_masks(backend, profile, beta, mask, size):
    model = ModelBuilder()
    queries, keys, values = (model.input(shape) for shape in ([1, 8, 16], [1, 16, 64], [1, 64, 16]))
    x = model.op("BATCH_MATMUL", queries, keys, shape=[1, 8, 64])
    x = model.op("SOFTMAX", model.op("ADD", x, np.full([8, 64], mask, np.float32)), beta=beta)
    content = model.build(model.op("BATCH_MATMUL", x, values, shape=[1, 8, 16]))
    pair = Pair(content, backend, defaults=profile)
    pair.agree_on(floats(1, 8, 16) / 9, floats(1, 16, 64), np.abs(floats(1, 64, 16)) * size)
