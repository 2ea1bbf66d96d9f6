"""What the benchmark's networks cost in dispatches and memory. Planning alone shows it."""

import functools
import itertools
import json
import math

import numpy as np
import pytest

from bench import networks
from bench.to_tflite import to_tflite
from litegpu import comparison, inputs
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu
from support import ROOT, assert_right, dispatches, floats, on_device, partitions


@functools.cache
def mobilenet(int8=False, batch=1):
    return to_tflite(networks.mobilenet_v2(batch), int8)


@functools.cache
def single(network):
    return to_tflite(getattr(networks, network)(1))


def plan(content, backend, **options):
    runner = on_device(content, backend, **options)
    runner.interpreter.allocate_tensors()
    return partitions(runner)[0]["stages"][0]


def memory(stage):
    return stage["arena_bytes"] + stage["weight_bytes"]


def test_mobilenet_is_right_in_few_dispatches_and_a_tight_arena(backend):
    runner = on_device(mobilenet(), backend)
    calls = [inputs.random_inputs(runner.inputs, 0)]
    assert comparison.compare(mobilenet(), runner, None, calls, "fp32", [Cpu.XNNPACK])[0].right
    (stage,) = partitions(runner)[0]["stages"]
    assert len(stage["dispatches"]) <= 56
    assert stage["arena_bytes"] <= 1.15 * stage["peak_live_bytes"]


# A CPU's own plan would not do here. It fuses only the float network's widest tensors away, and
# pads weights to the CPU's vectors, so its ratios depend on the CPU.
@pytest.mark.parametrize("gpu", ["h100", "mali-g610"])
def test_memory_follows_precision_and_batch(backend, gpu):
    def memory_of(content, **options):
        return memory(plan(content, backend, target=gpu, **options))

    full = memory_of(mobilenet())
    assert memory_of(mobilenet(), precision="fp16") <= 0.55 * full
    assert memory_of(mobilenet(int8=True)) <= 0.3 * full
    assert memory_of(mobilenet(batch=10)) <= 11 * full


def test_weights_stay_narrow_on_cpu_drivers(backend):
    full = plan(mobilenet(), backend)["weight_bytes"]
    assert plan(mobilenet(), backend, precision="fp16")["weight_bytes"] <= 0.55 * full
    assert plan(mobilenet(int8=True), backend)["weight_bytes"] <= 0.3 * full


@pytest.mark.parametrize("gpu", ["h100", "rtx3060", "navi21", "navi31", "intel-arc"])
@pytest.mark.parametrize(("network", "most"), [("mobilenet_v2", 39), ("resnet50", 70)])
def test_desktop_gpus_get_few_dispatches_that_fill_them(gpu, network, most):
    profile = json.loads((ROOT / f"data/profiles/{gpu}.json").read_text())
    launches = plan(single(network), "vulkan", target=gpu)["dispatches"]
    assert sum(not one["kernel"].startswith("winograd") for one in launches) <= most
    full = [one for one in launches if math.prod(one["groups"]) >= profile["traits"]["cores"]]
    assert sum(one["flops"] for one in full) >= 0.9 * sum(one["flops"] for one in launches)


@pytest.mark.parametrize(
    ("gpu", "precision", "pays"),
    [
        ("rtx3060", "fp32", True),
        ("adreno-740", "fp16", True),
        ("h100", "fp32", False),
        ("rtx3060", "fp16", False),
    ],
)
def test_winograd_is_chosen_where_it_saves_more_than_its_dispatches(gpu, precision, pays):
    network = networks.Network([1, 28, 28, 128])
    network.convolution(network.convolution(0, 128, 1), 128, 3)
    launches = plan(to_tflite(network), "vulkan", target=gpu, precision=precision)["dispatches"]
    assert any(one["kernel"] == "winograd_input" for one in launches) == pays


def test_an_encoder_layer_takes_at_most_ten_dispatches(backend):
    network = networks.Network([1, 20, 64])
    network.encoder_layer(0, 2)
    runner = on_device(content := to_tflite(network), backend)
    assert_right(content, runner)
    assert len(dispatches(runner)) <= 10


def test_int4_weights_stay_packed(backend):
    model = ModelBuilder()
    weights = model.tensor([4096, 4096], "int4", Quantization([0.1] * 4096), data=bytes(2**23))
    x = model.op("FULLY_CONNECTED", model.input([1, 4096]), weights, None)
    assert memory(plan(model.build(x), backend)) < 11e6


@pytest.mark.parametrize("size", [1, 300])
def test_half_precision_survives_large_squares_and_masks(backend, size):
    model = ModelBuilder()
    x = model.op("FULLY_CONNECTED", model.input([8, 16]), floats(16, 16) * size, None)
    squares = model.op("FULLY_CONNECTED", model.op("SQUARE", x), np.abs(floats(16, 16)), None)
    x = model.op("MUL", x, model.op("RSQRT", squares))
    shares = model.op(
        "SOFTMAX", model.op("ADD", x, np.triu(np.full((8, 16), -1e9, np.float32), 1)), beta=1.0
    )
    content = model.build(model.op("FULLY_CONNECTED", shares, floats(16, 16), None))
    assert_right(content, on_device(content, backend, precision="fp16"), precision="fp16")


def pooled_layers(pixels, *widths):
    """A mean and a product for each further width. With two, they gate the image."""
    model = ModelBuilder()
    image = model.input([1, pixels, pixels, widths[0]])
    x = model.op("MEAN", image, np.array([1, 2], np.int32), shape=[1, widths[0]])
    for depth, cols in itertools.pairwise(widths):
        x = model.op("FULLY_CONNECTED", x, floats(cols, depth) / 8, floats(cols), shape=[1, cols])
        x = model.op("LOGISTIC", x)
    return model.build(model.op("MUL", image, x) if len(widths) == 3 else x)


@pytest.mark.parametrize(
    ("pixels", "widths", "count"),
    [
        (14, [240, 64, 240], 2),
        (7, [1280, 1000], 1),
        # Each group would repeat too much of the mean, or of the first product.
        (28, [480, 32, 480], 3),
        (7, [1152, 288, 1152], 3),
        (7, [2048, 1000], 2),
    ],
)
def test_gates_and_heads_fuse_where_no_group_is_left_with_much(backend, pixels, widths, count):
    content = pooled_layers(pixels, *widths)
    runner = on_device(content, backend, defaults="h100")
    assert_right(content, runner)
    assert len(dispatches(runner)) == count
