"""What a partition costs when the host's kernels must run it."""

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import FAULTY, SAME, SHARED, delegate, floats, partitions, python

PEAK = r"""
import re, sys, numpy as np, support
peak = lambda: int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
path, size, delegated = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
plugin = support.delegate("vulkan", fallback="cpu") if delegated else None
runner = support.Runner(open(path, "rb").read(), plugin, cpu=support.Cpu.BUILTIN)
values = [np.ones((1, 1440, size, runner.inputs[0]["shape"][3]), np.float32)]
before = peak()
for _ in range(2):
    total = runner(values)[0].sum()
assert not delegated or support.partitions(runner)[0]["fallback"]
print(peak() - before, total)
"""


def assert_peak_is_the_hosts(path, size):
    host, ours = (python("-c", PEAK, path, size, delegated) for delegated in (False, True))
    assert ours.returncode == 0, ours.stderr
    (host_peak, host_total), (our_peak, our_total) = host.stdout.split(), ours.stdout.split()
    assert our_total == host_total
    assert int(our_peak) <= 1.3 * int(host_peak)


def test_the_peak_memory_is_the_hosts(tmp_path):
    model = ModelBuilder()
    # The widened tensors pass lavapipe's bindings of 128 MiB.
    x = model.op("TILE", model.input([1, -1, -1, 1]), [1, 1, 1, 24], shape=[1, -1, -1, 24])
    for _ in range(4):
        x = model.op("REVERSE_V2", x, [1])
        x = model.op("MAX_POOL_2D", x, filter_w=1, filter_h=2, **SAME)
    (path := tmp_path / "model.tflite").write_bytes(
        model.build(model.op("SLICE", x, [0] * 4, [1, 4, 4, 4], shape=[1, 4, 4, 4]))
    )
    assert_peak_is_the_hosts(path, 1000)


@pytest.mark.extended
@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
def test_the_peak_memory_of_a_large_network_is_the_hosts():
    assert_peak_is_the_hosts(SHARED / "cases/growth/fallback_memory.tflite", 1560)


def test_tensors_that_are_read_again_later_keep_their_memory(faults):
    model = ModelBuilder()
    weights = model.op("DEQUANTIZE", floats(4, 3, 3, 4).astype(np.float16), shape=[4, 3, 3, 4])
    early = x = model.op("ABS", model.input([1, -1, -1, 4]))
    for _ in range(3):
        x = model.op("SUB", model.op("CONV_2D", x, weights, floats(4), **SAME), early)
    content = model.build(x)
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"), cpu=Cpu.BUILTIN)
    host = Runner(content, cpu=Cpu.BUILTIN)
    faults.litegpu_test_refuse_all(b"vkCreateComputePipelines")
    for seed, side in enumerate((6, 6, 30, 30)):
        values = [floats(1, side, side, 4, seed=seed)]
        np.testing.assert_array_equal(runner(values), host(values))
    assert partitions(runner)[0]["fallback"]


@pytest.mark.parametrize("reader", ["on the host", "in a later partition"])
def test_a_constant_that_others_read_keeps_its_memory(faults, reader):
    model = ModelBuilder()
    weights = model.op("DEQUANTIZE", floats(4).astype(np.float16), shape=[4])
    total = model.op("ADD", model.input([4]), weights)
    wide = model.op("CAST", weights if reader == "on the host" else total, dtype="float64")
    last = model.op("CAST", wide)
    content = model.build(total, model.op("MUL", last, weights))
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"), cpu=Cpu.BUILTIN)
    for call in range(4):
        faults.litegpu_test_drop_submission(0 if call == 1 else -1)
        values = [floats(4, seed=call)]
        np.testing.assert_allclose(runner(values), Runner(content)(values), atol=1e-6)
    assert partitions(runner)[0]["fallback"]


def test_outputs_are_sized_again_after_the_device_has_had_them():
    model = ModelBuilder()
    x, size = model.input([20000, 1, 1]), model.input([3], "int32")
    x = model.op("SLICE", x, [0, 0, 0], size, shape=[-1, 1, 1])
    inputs = [x, floats(1, 1), floats(1, 1), floats(1), model.tensor([1, 1], variable=True)]
    options = {"time_major": True, "activation": "TANH", "shape": [-1, 1, 1]}
    content = model.build(model.op("UNIDIRECTIONAL_SEQUENCE_RNN", *inputs, **options))
    runner = Runner(content, delegate("vulkan", fallback="cpu"))
    host = Runner(content, cpu=Cpu.BUILTIN)
    # A plan cannot have so many steps.
    for steps, on_the_cpu in [(20000, True), (3, False), (20000, True)]:
        values = [floats(20000, 1, 1), np.array([steps, 1, 1], np.int32)]
        np.testing.assert_allclose(runner(values), host(values), atol=1e-5)
        assert bool(partitions(runner)[0]["fallback"]) == on_the_cpu


MANY_KERNELS = r"""
import sys, numpy as np, support
from litegpu.model_builder import ModelBuilder
model = ModelBuilder()
x = model.input([1, -1, 4, 4])
for layer in range(70):
    if sys.argv[1] == "CONV_2D":
        weights, bias = support.floats(4, 3, 3, 4, seed=layer) / 3, support.floats(4)
        x = model.op("CONV_2D", x, weights, bias, shape=[1, -1, 4, 4], **support.SAME)
    else:
        x = model.op("BATCH_MATMUL", x, support.floats(4, 4, seed=layer), shape=[1, -1, 4, 4])
content = model.build(x, model.op("RANDOM_UNIFORM", np.int32([2]), shape=[2]))
ours = support.Runner(content, support.delegate("vulkan", fallback="cpu", placement="profitable"))
host = support.Runner(content, cpu=support.Cpu.BUILTIN)
for rows in (2, 3):
    values = [support.floats(1, rows, 4, 4)]
    np.testing.assert_array_equal(ours(values)[0], host(values)[0], strict=True)
assert [partition["stages"] for partition in support.partitions(ours)] == [[]]
"""


@pytest.mark.parametrize("op", ["BATCH_MATMUL", "CONV_2D"])
def test_many_kernels_may_add_tensors_as_they_prepare(op):
    result = python("-c", MANY_KERNELS, op, MALLOC_PERTURB_="165")
    assert result.returncode == 0, result.stderr
