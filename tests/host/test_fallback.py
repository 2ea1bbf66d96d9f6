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
    x = model.op("TILE", model.input([1024]), model.input([1], "int32"), shape=[-1])
    content = model.build(model.op("STRIDED_SLICE", x, [0], [2**30], [1023], shape=[-1]))
    runner = Runner(content, delegate("vulkan", fallback="cpu"))
    host = Runner(content, cpu=Cpu.BUILTIN)
    # So many copies pass lavapipe's bindings of 128 MiB.
    for copies, on_the_cpu in [(33000, True), (3, False), (33000, True)]:
        values = [floats(1024), np.int32([copies])]
        np.testing.assert_array_equal(runner(values), host(values))
        assert bool(partitions(runner)[0]["fallback"]) == on_the_cpu
