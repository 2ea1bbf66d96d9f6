"""Fails each driver call in turn, in a copy of the library that wraps the drivers."""

import re

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import FAULTY, delegate, floats, partitions


def recurrent_model():
    model = ModelBuilder()
    x = model.op("ABS", model.input([-1, 1, 4]))
    state = model.tensor([1, 4], variable=True)
    weights = [floats(4, 4), floats(4, 4, seed=1), floats(4)]
    return model.build(
        model.op(
            "UNIDIRECTIONAL_SEQUENCE_RNN", x, *weights, state, time_major=True, activation="RELU"
        )
    )


def load_run_and_resize(runner):
    return np.concatenate([runner([floats(steps, 1, 4)])[0] for steps in (1, 1, 1, 2, 2)])


def test_every_failed_call_leaves_right_results_and_no_leak(backend, faults, capfd, tmp_path):
    content = recurrent_model()
    expected = load_run_and_resize(Runner(content, cpu=Cpu.BUILTIN))

    def attempt(failing):
        before = faults.litegpu_test_live_objects()
        faults.litegpu_test_fail_call(failing)
        plugin = delegate(backend, FAULTY, fallback="cpu", cache_dir=str(tmp_path), log="info")
        actual = load_run_and_resize(Runner(content, plugin, cpu=Cpu.BUILTIN))
        del plugin
        np.testing.assert_allclose(actual, expected, atol=1e-5, err_msg=f"call {failing}")
        assert faults.litegpu_test_live_objects() == before, f"call {failing}"
        printed = capfd.readouterr()
        assert "Validation Error" not in printed.out, f"call {failing}"
        noticed = re.findall(r"litegpu: (?!using |\d+ of \d+ )(.*)", printed.err)
        assert sum(not line.startswith("trying a simpler kernel") for line in noticed) <= 1
        return faults.litegpu_test_fail_call(-1), bool(noticed)

    # The first run fills the program cache, so the second makes other calls.
    assert not attempt(-1)[1]
    calls, _ = attempt(-1)
    assert sum(attempt(failing)[1] for failing in range(calls)) > calls / 2 > 20


def test_a_wait_that_times_out_keeps_the_state(faults, capfd):
    content, values = recurrent_model(), [floats(1, 1, 4)]
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"))
    host = Runner(content, cpu=Cpu.BUILTIN)
    for hanging in (False, True, True):
        faults.litegpu_test_hang(hanging)
        np.testing.assert_allclose(runner(values), host(values), atol=1e-5)
    assert capfd.readouterr().err.count("did not answer") == 1


def test_a_submission_that_is_silently_dropped_costs_one_warning(backend, faults, capfd):
    content = recurrent_model()
    runner = Runner(content, delegate(backend, FAULTY, fallback="cpu"))
    host = Runner(content, cpu=Cpu.BUILTIN)
    for call in range(4):
        faults.litegpu_test_drop_submission(0 if call == 2 else -1)
        values = [floats(1, 1, 4, seed=call)]
        np.testing.assert_allclose(runner(values), host(values), atol=1e-5)
    assert capfd.readouterr().err.count("litegpu:") == 1


def test_a_failed_device_hands_all_models_to_the_next(faults, capfd):
    content, plugin = recurrent_model(), delegate("auto", FAULTY, fallback="cpu")
    runners = [Runner(content, plugin) for _ in range(2)]
    hosts = [Runner(content, cpu=Cpu.BUILTIN) for _ in runners]
    devices = []
    for call in range(4):
        faults.litegpu_test_drop_submission(0 if call == 2 else -1)
        for runner, host in zip(runners, hosts, strict=True):
            values = [floats(1, 1, 4, seed=call)]
            np.testing.assert_allclose(runner(values), host(values), atol=1e-5)
        (device,) = {partition["device"] for partition in partitions(runners[0])}
        devices.append(device)
    _, first, second, third = devices
    assert first != second == third is not None
    (warning,) = (line for line in capfd.readouterr().err.splitlines() if "litegpu:" in line)
    assert f"models move to {second}: {first} failed" in warning


def test_with_fallback_error_a_failure_is_a_clear_error(backend, faults):
    model = ModelBuilder()
    runner = Runner(model.build(model.op("ABS", model.input([4]))), delegate(backend, FAULTY))
    runner([floats(4)])
    faults.litegpu_test_fail_call(0)
    with pytest.raises(RuntimeError, match="litegpu"):
        runner([floats(4)])
