"""What follows when a driver refuses a program: a simpler kernel, another device, the CPU."""

import numpy as np
import pytest

from bench import networks
from bench.to_tflite import to_tflite
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import (
    FAULTY,
    assert_right,
    cpu_ops,
    delegate,
    dispatches,
    floats,
    partitions,
    reasons,
    small_convnet,
)

COMPILERS = {"opencl": b"clBuildProgram", "vulkan": b"vkCreateComputePipelines"}


def dense():
    model = ModelBuilder()
    x = model.op("FULLY_CONNECTED", model.input([64, 64]), floats(64, 64), floats(64))
    return model.build(x)


def choices_for(content, backend, **options):
    runner = Runner(content, delegate(backend, FAULTY, **options))
    assert_right(content, runner)
    assert cpu_ops(runner) == []
    return [dispatch["choice"] for dispatch in dispatches(runner)]


def test_a_refused_program_gives_way_and_the_cache_remembers(backend, faults, capfd, tmp_path):
    best = choices_for(dense(), backend)
    faults.litegpu_test_refuse_program(0)
    simpler = choices_for(dense(), backend, cache_dir=str(tmp_path))
    faults.litegpu_test_refuse_program(-1)
    assert choices_for(dense(), backend, cache_dir=str(tmp_path)) == simpler != best
    assert "litegpu:" not in capfd.readouterr().err


def test_a_compiler_that_refuses_all_is_not_remembered(faults, capfd, tmp_path):
    faults.litegpu_test_refuse_all(COMPILERS["vulkan"])
    plugin = delegate("vulkan", FAULTY, fallback="cpu", cache_dir=str(tmp_path))
    runner = Runner(dense(), plugin, cpu=Cpu.BUILTIN)
    values = [floats(64, 64)]
    np.testing.assert_array_equal(runner(values), Runner(dense(), cpu=Cpu.BUILTIN)(values))
    # The nodes were never claimed, so XNNPACK can have them.
    assert cpu_ops(runner) == ["FULLY_CONNECTED"]
    assert "vkCreateComputePipelines" in reasons(runner)[0]
    assert capfd.readouterr().err.count("litegpu:") == 1
    faults.litegpu_test_refuse_all(b"")
    assert choices_for(dense(), "vulkan", cache_dir=str(tmp_path)) == choices_for(dense(), "vulkan")


def test_with_no_simpler_kernel_the_next_device_takes_the_partition(faults, capfd):
    content, plugin = small_convnet(), delegate("auto", FAULTY, fallback="cpu")
    first = Runner(content, plugin)
    (before,) = partitions(first)
    faults.litegpu_test_refuse_all(
        COMPILERS["opencl" if "opencl" in before["device"] else "vulkan"]
    )
    second = Runner(dense(), plugin)
    assert_right(dense(), second)
    assert_right(content, first)
    stayed, moved = (partition["device"] for partition in partitions(first))
    assert before["device"] == stayed != moved is not None
    assert capfd.readouterr().err.count("litegpu:") == 1


@pytest.mark.extended
@pytest.mark.parametrize("profile", ["h100", "mali-g610"])
def test_mobilenet_stays_whole_whichever_program_is_refused(faults, profile):
    content = to_tflite(networks.mobilenet_v2())
    values = [floats(1, 224, 224, 3)]

    def centred_logits(runner):
        logits = np.log(runner(values)[0])
        return logits - logits.mean()

    expected = centred_logits(Runner(content))

    def programs():
        runner = Runner(content, delegate("vulkan", FAULTY, defaults=profile))
        actual = centred_logits(runner)
        assert np.linalg.norm(actual - expected) < 1e-4 * np.linalg.norm(expected)
        assert cpu_ops(runner) == []
        return {dispatch["source"] for dispatch in dispatches(runner, sources=True)}

    best = programs()
    for program in range(faults.litegpu_test_refuse_program(-1)):
        faults.litegpu_test_refuse_program(program)
        # The choices may stay: layers that shared the program each get their own.
        assert best - programs(), program
