"""From a model's third input size on, nothing is compiled and nothing is uploaded."""

import numpy as np
import pytest

import litegpu
from bench import resizable, sizes
from bench.networks import Network
from bench.to_tflite import to_tflite
from litegpu.model_builder import ModelBuilder
from support import assert_right, dispatches, floats, on_device, partitions, small_convnet

# The first two are multiples of every tile and vector, and the others are not.
LENGTHS = [32, 64, 37, 2, 5, 130, 8, 16, 3, 11]


def small_network():
    net = Network([1, 32, 32, 3])
    x = net.convolution(0, 16, 3, 2, "RELU6")
    y = net.convolution(net.convolution(net.convolution(x, 32, 1), None, 3, 1, "RELU6"), 16, 1)
    return net.classifier(net.max_pool(net.sum(x, y)), 10)


def model_of(name, lengths):
    if name == "cnn":
        images = [
            (16 + n, 16 + m) for n, m in zip(lengths, [*lengths[:2], *lengths[:1:-1]], strict=True)
        ]
        return resizable.cnn(images, small_network())
    if name == "text":
        return resizable.text_encoder(lengths, layers=1, width=32, heads=2)
    return resizable.vocoder(lengths, channels=16, strides=(4, 3), blocks=1)


def counts(runner):
    state = litegpu.report(runner.delegate)
    return state["programs_compiled"], state["uploaded_bytes"]


MODELS = pytest.mark.parametrize("name", ["cnn", "text", "vocoder"])


@MODELS
@pytest.mark.parametrize(
    "options",
    [
        {"backend": "vulkan"},
        pytest.param({"backend": "opencl"}, marks=pytest.mark.extended),
        pytest.param({"backend": "vulkan", "defaults": "rtx3060"}, marks=pytest.mark.extended),
        pytest.param({"backend": "opencl", "defaults": "mali-g610"}, marks=pytest.mark.extended),
    ],
    ids=lambda options: "-".join(options.values()),
)
def test_later_sizes_are_right_and_compile_nothing(name, options):
    model = model_of(name, LENGTHS)
    runner = on_device(model.content, **options)
    assert_right(model.content, runner, model.calls[:2])
    at_the_second = counts(runner)
    assert_right(model.content, runner, model.calls[2:])
    assert counts(runner) == at_the_second and min(at_the_second) > 0


@pytest.mark.parametrize(
    "options", [{"backend": "opencl"}, {"backend": "vulkan", "defaults": "rtx3060"}]
)
def test_a_convolution_does_so_on_other_kernels(options):
    runner = on_device(content := small_convnet(), **options)
    calls = [[floats(1, side, side + 1, 3)] for side in (16, 24, 9, 41)]
    assert_right(content, runner, calls[:2])
    at_the_second = counts(runner)
    assert_right(content, runner, calls[2:])
    assert counts(runner) == at_the_second


@MODELS
@pytest.mark.parametrize("first", [[32, 64], [5, 6], [201, 100]], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {"target": "rtx3060", "backend": "opencl"},
        {"target": "h100", "precision": "fp16"},
        {"target": "adreno-740"},
    ],
    ids=lambda options: options["target"],
)
def test_no_gpu_compiles_for_a_third_size(name, first, options):
    calls = sizes.measure(model_of(name, [*first, *range(2, 20), *range(20, 200, 13)]), options)
    assert calls[1].programs > 0
    assert {(call.programs, call.uploaded_bytes) for call in calls[2:]} == {(0, 0)}


def test_fixed_sizes_get_programs_of_their_own():
    calls = sizes.measure(model_of("cnn", [200, 300, 400]), {"target": "navi21", "sizes": "fixed"})
    assert all(call.programs > 0 for call in calls)


def test_a_size_that_was_never_run_is_not_the_first():
    def sources(**options):
        runner = on_device(small_convnet(), "vulkan", **options)
        runner.allocate()
        runner([floats(1, 40, 40, 3)])
        return [dispatch["source"] for dispatch in dispatches(runner, sources=True)]

    assert sources() == sources(sizes="fixed")


@pytest.mark.parametrize(("least", "plans"), [(8, 12), (1 << 20, 24)])
def test_plans_are_kept_while_they_take_little_memory(least, plans):
    model = ModelBuilder()
    runner = on_device(model.build(model.op("NEG", model.input([-1]), shape=[-1])), "vulkan")
    for size in [*range(least, least + 12)] * 2:
        assert runner([np.ones(size, np.float32)])[0].tolist()[-1] == -1
    assert partitions(runner)[0]["plans_made"] == plans


def test_layers_that_differ_in_sizes_and_scales_share_programs():
    def programs(int8):
        net = Network([1, 56, 56, 32])
        x = 0
        for channels in (64, 96, 128, 160, 192, 224):
            x = net.convolution(x, channels, 1, 1, "RELU6")
        content = to_tflite(net, int8)
        runner = on_device(content, "vulkan", target="rtx3060")
        runner.allocate()
        return counts(runner)[0], len(dispatches(runner))

    assert all(count < layers for count, layers in (programs(False), programs(True)))


def test_long_layers_that_differ_only_in_scales_share_a_program():
    net = Network([1, 28, 28, 512])
    x = 0
    for _ in range(4):
        x = net.convolution(x, 512, 1)
    runner = on_device(to_tflite(net, True), "vulkan", target="navi21")
    runner.allocate()
    layers = [one for one in dispatches(runner, sources=True) if one["ops"] == ["CONV_2D"]]
    assert len(layers) > 1 and len({one["source"] for one in layers}) == 1
