"""What becomes of CompiledModel's buffers when the driver fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from compiled import (
    CACHE,
    cache_model,
    environment,
    lines,
    on_cpu,
    read,
    state_model,
    token,
    with_state,
)
from litegpu.model_builder import ModelBuilder
from support import FAULTY, floats, partitions


def test_a_state_that_can_still_be_read_survives_its_device(backend, faults, capfd):
    content, state = state_model(), np.zeros((8, 32), np.float32)
    compiled, x = with_state(content, environment(backend, FAULTY, fallback="cpu")), floats(8, 32)
    compiled.inputs[0].write(x)
    for step in range(6):
        faults.litegpu_test_drop_submission(0 if step == 4 else -1)
        compiled.run()
        state = on_cpu(content, x, state)[1]
    assert_allclose(read(compiled.inputs[1]), state, atol=1e-4)
    assert len(lines(capfd)) == 1


def test_a_cache_that_the_device_failed_to_update_is_an_error(backend, faults, capfd):
    content = cache_model()
    compiled = with_state(content, environment(backend, FAULTY, fallback="cpu"))
    for step in range(2):
        compiled.run(*token(step))
    faults.litegpu_test_drop_submission(0)
    for attempt in (compiled.run, compiled.run, lambda: read(compiled.inputs[2])):
        with pytest.raises(RuntimeError):
            attempt()
        assert "only copy of a buffer of 8192 bytes" in capfd.readouterr().err
    compiled.select(0)
    values = [*token(1), floats(*CACHE)]
    assert_allclose(compiled(values)[1], on_cpu(content, *values)[1], atol=1e-5)


def test_every_failed_call_gives_right_results_or_an_error(backend, faults, capfd, tmp_path):
    model = ModelBuilder()
    row, starts = model.input([1, 4]), model.input([2], "int32")
    content = model.build(model.op("DYNAMIC_UPDATE_SLICE", model.input([3, 4]), row, starts))
    rows = floats(3, 4)

    def decode():
        compiled = with_state(
            content, environment(backend, FAULTY, fallback="cpu", cache_dir=str(tmp_path))
        )
        for step in range(3):
            compiled.run(rows[step], np.array([step, 0], np.int32))
        return read(compiled.outputs[0])

    def attempt(failing):
        before = faults.litegpu_test_live_objects()
        faults.litegpu_test_fail_call(failing)
        try:
            assert_array_equal(decode(), rows, err_msg=f"call {failing}")
            right = True
        except RuntimeError:
            right = False
        printed = capfd.readouterr()
        assert right or "the only copy of a buffer" in printed.err, f"call {failing}"
        assert "Validation Error" not in printed.out, f"call {failing}"
        assert faults.litegpu_test_live_objects() == before, f"call {failing}"
        return faults.litegpu_test_fail_call(-1), right

    # The first run fills the program cache, so the second makes other calls.
    assert attempt(-1)[1]
    calls, _ = attempt(-1)
    assert {attempt(failing)[1] for failing in range(calls)} == {True, False}


def test_a_state_moves_to_the_next_device_and_stays_there(faults, capfd):
    content, state = state_model(), np.zeros((8, 32), np.float32)
    compiled, x = with_state(content, environment("auto", FAULTY, fallback="cpu")), floats(8, 32)
    compiled.inputs[0].write(x)
    devices, copied = [], []
    for step in range(7):
        faults.litegpu_test_drop_submission(0 if step == 4 else -1)
        compiled.run()
        state = on_cpu(content, x, state)[1]
        devices += [partition["device"] for partition in partitions(compiled)]
        copied.append(compiled.copied().tolist())
    assert devices[3] != devices[5] == devices[6] is not None
    assert copied[5] == copied[6]
    assert_allclose(read(compiled.inputs[1]), state, atol=1e-4)
    assert len(lines(capfd)) == 1


def test_a_device_that_hangs_gives_no_stale_cache(faults, capfd):
    compiled = with_state(cache_model(), environment("vulkan", FAULTY, fallback="cpu"))
    compiled.run(*token(1))
    faults.litegpu_test_hang(True)
    for attempt in (lambda: compiled.run(*token(2)), lambda: read(compiled.inputs[2])):
        with pytest.raises(RuntimeError):
            attempt()
        assert "only copy of a buffer" in capfd.readouterr().err


def test_a_refused_program_leaves_the_cache_right(faults):
    content = cache_model()

    def decode(refused):
        faults.litegpu_test_refuse_program(refused)
        compiled = with_state(content, environment("vulkan", FAULTY, fallback="cpu"))
        cache = np.zeros(CACHE, np.float32)
        for step in range(3):
            compiled.run(*token(step))
            cache = on_cpu(content, *token(step), cache)[1]
        assert_allclose(read(compiled.inputs[2]), cache, atol=1e-5, err_msg=f"program {refused}")

    decode(-1)
    programs = faults.litegpu_test_refuse_program(-1)
    assert programs > 1
    for program in range(programs):
        decode(program)


@pytest.mark.parametrize("dropped", range(3))
@pytest.mark.parametrize("call", range(4))
def test_work_that_is_dropped_while_buffers_are_new_is_never_missed(backend, call, dropped, faults):
    content, state = state_model(), np.zeros((8, 32), np.float32)
    compiled = with_state(content, environment(backend, FAULTY, fallback="cpu"))
    for step in range(5):
        x = floats(8, 32, seed=step)
        faults.litegpu_test_drop_submission(dropped if step == call else -1)
        compiled.run(x)
        state = on_cpu(content, x, state)[1]
    assert_allclose(read(compiled.inputs[1]), state, atol=1e-4)
