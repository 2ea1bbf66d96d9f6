"""Ops that the host lacks run on the reference when there is no device, or it has failed."""

import math

import numpy as np
import pytest
from flatbuffers import flexbuffers

import litegpu
from cases import flex_options
from compiled import Compiled, environment
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from streams import Stateful
from support import FAULTY, delegate, floats, left_by_report, partitions, python
from test_loops import running_sums

NO_DEVICE = {"device": "none such", "fallback": "cpu"}
erf = np.vectorize(math.erf)


def flex(model, op, *inputs, **keywords):
    return model.op(op, *inputs, custom=flex_options(op, {}), **keywords)


def erf_between_builtins(size=-1):
    model = ModelBuilder()
    x = model.op("ABS", model.input([size]), shape=[size])
    weights = model.op("DEQUANTIZE", np.float16([0.5]))
    y = flex(model, "FlexErf", flex(model, "FlexMul", x, weights, shape=[size]), shape=[size])
    return model.build(model.op("SUB", y, x, shape=[size]))


def assert_erf(runner, size, seed=0):
    x = floats(size, seed=seed)
    np.testing.assert_allclose(runner([x]), [erf(np.abs(x) / 2) - np.abs(x)], atol=1e-6)


@pytest.mark.parametrize("cpu", [Cpu.XNNPACK, Cpu.BUILTIN])
def test_with_no_device_the_host_keeps_the_other_nodes(cpu, capfd):
    runner = Runner(erf_between_builtins(), delegate("vulkan", **NO_DEVICE), cpu=cpu)
    for size in (1, 5, 3000, 5):
        assert_erf(runner, size)
    assert left_by_report(runner) == ["ABS", "DEQUANTIZE", "SUB"]
    assert capfd.readouterr().err.count("litegpu:") == 1


def test_with_no_device_through_compiled_model():
    assert_erf(Compiled(erf_between_builtins(5), environment("vulkan", **NO_DEVICE)), 5)


def test_after_a_device_fails(backend, faults, capfd):
    plugin = delegate(backend, FAULTY, fallback="cpu")
    runner = Runner(erf_between_builtins(), plugin)
    for call, size in enumerate((5, 5, 5, 3000)):
        faults.litegpu_test_drop_submission(0 if call == 1 else -1)
        assert_erf(runner, size, call)
    assert partitions(runner)[0]["fallback"]
    assert_erf(Runner(erf_between_builtins(), plugin), 5)
    assert capfd.readouterr().err.count("litegpu:") == 1


def test_in_a_forked_child():
    script = """
import os, support, test_fallback_kernels as tests
runner = support.Runner(tests.erf_between_builtins(), support.delegate("vulkan", fallback="cpu"))
tests.assert_erf(runner, 5)
if os.fork() == 0:
    tests.assert_erf(runner, 5, seed=1)
    print("right", flush=True)
    os._exit(0)
os.wait()"""
    result = python("-c", script)
    assert result.stdout == "right\n", result.stderr


def test_a_shape_may_depend_on_a_value():
    model = ModelBuilder()
    size = model.op("ABS", model.input([1], "int32"), dtype="int32", version=5)
    part = flex(model, "FlexSlice", model.input([6]), [1], size, shape=[-1])
    runner = Runner(model.build(model.op("NEG", part, shape=[-1])), delegate("vulkan", **NO_DEVICE))
    for count in (2, 4, 1):
        np.testing.assert_array_equal(
            runner([np.int32([-count]), floats(6)]), [-floats(6)[1 : 1 + count]]
        )


@pytest.mark.parametrize("device", ["failing", "none"])
def test_a_training_step_keeps_its_variable(device, faults):
    model = Stateful()
    model.initialize(weights=(weights := floats(4)))
    old = model.read("weights", [4])
    model.assign(
        "weights", new := model.op("SUB", old, flex(model, "FlexReluGrad", model.input([4]), old))
    )
    options = NO_DEVICE if device == "none" else {"fallback": "cpu"}
    runner = Runner(model.build(new), delegate("vulkan", FAULTY, **options))
    for call in range(5):
        faults.litegpu_test_drop_submission(0 if call == 2 else -1)
        weights = weights - floats(4, seed=call + 1) * (weights > 0)
        np.testing.assert_allclose(runner([floats(4, seed=call + 1)]), [weights], atol=1e-6)


@pytest.mark.parametrize("device", ["failing", "none"])
def test_a_loop_over_lists(device, faults):
    options = NO_DEVICE if device == "none" else {"fallback": "cpu"}
    runner = Runner(running_sums(trips_are_input=False), delegate("vulkan", FAULTY, **options))
    for call, length in enumerate((5, 5, 300)):
        faults.litegpu_test_drop_submission(0 if call == 1 else -1)
        x = (floats(length, 2, seed=call) * 99).astype(np.int32)
        np.testing.assert_array_equal(runner([x]), [np.cumsum(-x, 0)])
    assert not any(partition["stages"] for partition in partitions(runner))


def test_an_op_that_the_device_cannot_hold():
    model = ModelBuilder()
    content = model.build(flex(model, "FlexAbs", model.input([2], "int64"), dtype="int64"))
    runner = Runner(content, delegate("vulkan", defaults="v3d", fallback="cpu"))
    np.testing.assert_array_equal(runner([np.int64([-(2**40), 3])]), [[2**40, 3]])
    assert "int64" in partitions(runner)[0]["fallback"]


@pytest.mark.parametrize("how", ["xnnpack", "builtin", "compiled", "compiled and failed"])
def test_a_mediapipe_layer_is_left_for_xnnpack_and_runs_without_it_too(how, faults):
    model = ModelBuilder()
    operands = [model.input([1, 3, 3, 2]), floats(4, 2, 2, 2), floats(4)]
    options = {"custom": np.int32([1, 2, 2]).tobytes(), "shape": [1, 6, 6, 4]}
    content = model.build(model.op("Convolution2DTransposeBias", *operands, **options))
    if how.startswith("compiled"):
        options = {"fallback": "cpu"} if "failed" in how else NO_DEVICE
        runner = Compiled(content, environment("vulkan", FAULTY, **options))
        faults.litegpu_test_drop_submission(0)
    else:
        runner = Runner(content, delegate("vulkan", **NO_DEVICE), cpu=Cpu[how.upper()])
    values = [floats(1, 3, 3, 2)]
    np.testing.assert_allclose(runner(values), Runner(content)(values), atol=1e-6)
    assert bool(partitions(runner)) == ("failed" in how)
    assert litegpu.report(runner.delegate)["problem"]


@pytest.mark.parametrize("positions", ["float32", "int32"])
@pytest.mark.parametrize("activation", [0, 1])
def test_pooling_and_unpooling_agree_with_no_device(positions, activation):
    model, x = ModelBuilder(), floats(1, 4, 4, 2) + 1
    pooled, places = model.tensor([1, 2, 2, 2]), model.tensor([1, 2, 2, 2], positions)
    window = [2, 2, 2, 2, 2, 0, 0, 0, 0, 0]
    # XNNPACK takes no pooling with an activation, and no int32 positions.
    activated = np.int32([*window[:5], activation, *window[6:]]).tobytes()
    model.node("MaxPoolingWithArgmax2D", [model.input(x.shape)], [pooled, places], custom=activated)
    options = {"custom": np.int32(window).tobytes(), "shape": x.shape}
    content = model.build(model.op("MaxUnpooling2D", pooled, places, **options))
    largest = x.reshape(1, 2, 2, 2, 2, 2).max((2, 4)).repeat(2, 1).repeat(2, 2)
    runner = Runner(content, delegate("vulkan", **NO_DEVICE))
    np.testing.assert_array_equal(runner([x]), [np.where(x == largest, x, 0)])


@pytest.mark.parametrize("op", ["ABS", "RELU", "PRELU"])
def test_a_late_fallback_runs_a_type_that_only_xnnpack_has(op, faults):
    """The host's own kernels refuse float16, some as they prepare and some as they run."""
    model = ModelBuilder()
    half = {"dtype": "float16", "shape": [3, 4000]}
    x = model.op("CAST", model.input([3, 4000]), **half)
    y = model.op(op, x, *([np.full(4000, 0.25, np.float16)] if op == "PRELU" else []), **half)
    content = model.build(model.op("CAST", y, dtype="float32"))
    with pytest.raises(RuntimeError):
        Runner(content, cpu=Cpu.BUILTIN)([floats(3, 4000)])
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"))
    for call in range(3):
        faults.litegpu_test_drop_submission(0 if call == 1 else -1)
        values = np.float32(np.float16(floats(3, 4000, seed=call)))
        slope = {"ABS": -1, "RELU": 0, "PRELU": 0.25}[op]
        wanted = np.float16(np.where(values < 0, slope * values, values))
        np.testing.assert_array_equal(runner([values]), [wanted])
    assert partitions(runner)[0]["fallback"]


def test_a_kv_cache_outlives_resizes():
    """TensorFlow Lite 2.14 frees our kernels at each, once XNNPACK has taken the ADD."""
    model = ModelBuilder()
    operands = [model.input([-1], "int64"), model.input([1, -1, 2, 4]), model.input([1, -1, 2, 4])]
    caches = [model.tensor([1, 6, 2, 4]) for _ in range(2)]
    options = flexbuffers.Dumps({"kv_cache_max": 6, "num_layers": 1, "layer_index": 0})
    model.node("odml.update_kv_cache", operands, caches, custom=options)
    runner = Runner(model.build(model.op("ADD", *caches)), delegate("vulkan", **NO_DEVICE))
    for start, end in [(0, 1), (1, 4), (4, 5), (5, 7), (7, 8)]:
        rows = np.float32(np.arange(start, end)[None, :, None, None] + np.ones((2, 4)))
        kept = np.arange(max(end - 6, 0), end) + 1
        (sums,) = runner([np.arange(start, end), rows, rows])
        np.testing.assert_array_equal(sums[0, : len(kept), 0, 0], 2 * kept)
