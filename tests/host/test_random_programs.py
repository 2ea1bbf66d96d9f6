"""Random programs against the plain host, in each way that a user may meet litegpu.

Each batch runs in a process that overwrites freed memory. By hand: `test_random_programs.py 0 500`.
"""

import ctypes
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from compiled import Compiled, Guarded, environment
from litegpu.runner import Cpu, Runner
from programs import MOST_ROWS, ROW_SIZE, program
from support import BUILD, FAULTY, WAYS, delegate, python


def results_through_interpreter(sample, plugin, before_call):
    runner = Runner(sample.content, plugin, cpu=Cpu.XNNPACK if plugin else Cpu.REFERENCE)
    states = {}
    for number, (name, values) in enumerate(sample.calls):
        runner.select(name)
        given = dict(zip(["inputs0", "inputs1"], [*values, states.get(name)], strict=False))
        before_call(number)
        results = runner([given[port] for port in runner.input_names])
        results = [result for _, result in sorted(zip(runner.output_names, results, strict=True))]
        states[name] = results[0]
        yield results


def check_compiled_model(sample, wanted, made, before_call, own_buffers):
    """The state has one buffer as input and output. The application's buffers have canaries."""
    model, buffers, guarded = Compiled(sample.content, made).model, {}, []

    def guard(size):
        guarded.append(Guarded([size]))
        return guarded[-1].buffer

    for number, ((name, values), results) in enumerate(zip(sample.calls, wanted, strict=True)):
        index, size = model.get_signature_index(name), values[0].size
        if sample.dynamic[name] or name not in buffers:
            inputs = [guard(size), guard(size)]
            outputs = [guard(MOST_ROWS * ROW_SIZE) for _ in results]
            if not own_buffers and not sample.dynamic[name]:
                inputs, created = (
                    model.create_input_buffers(index),
                    model.create_output_buffers(index),
                )
                # The model cannot tell the size of a selection.
                outputs = [
                    new if result.ndim > 1 else old
                    for new, old, result in zip(created, outputs, results, strict=True)
                ]
            if not sample.dynamic[name]:
                outputs[0] = inputs[1]
            buffers[name] = inputs, outputs
        inputs, outputs = buffers[name]
        for buffer, value in zip(inputs, values, strict=False):
            buffer.write(value)
        before_call(number)
        model.run_by_index(index, inputs, outputs)
        for buffer, result in zip(outputs, results, strict=True):
            if result.size > 0:
                assert_array_equal(buffer.read(result.size, np.float32), result.ravel())
        assert all(one.intact() for one in guarded)


def check(seed, way, backend="vulkan"):
    sample, faults = program(seed), ctypes.CDLL(str(BUILD / FAULTY))
    wanted = list(results_through_interpreter(sample, None, lambda _: None))

    def before_call(number):
        # Later, a buffer's only copy could be lost with the device, which is an error.
        fails = way == "fallback" and number == 0
        faults.litegpu_test_drop_submission(ctypes.c_int64(seed % 2 if fails else -1))

    plugin = delegate(backend, FAULTY, **WAYS[way])
    for actual, expected in zip(
        results_through_interpreter(sample, plugin, before_call), wanted, strict=True
    ):
        for result, right in zip(actual, expected, strict=True):
            assert_array_equal(result, right, strict=True)
    before_call(-1)
    made = environment(backend, FAULTY, **WAYS[way])
    check_compiled_model(sample, wanted, made, before_call, own_buffers=seed % 3 == 0)
    before_call(-1)


def batches():
    yield from ((first, first + 6) for first in (0, 6))
    for first in range(12, 500, 61):
        yield pytest.param(first, first + 61, marks=pytest.mark.extended)


@pytest.mark.parametrize(("first", "end"), list(batches()))
def test_random_programs_match_the_host(first, end):
    done = python(__file__, first, end, MALLOC_PERTURB_="165")
    assert done.returncode == 0, done.stdout + done.stderr[-4000:]


def main(first, end):
    failures = 0
    for seed in range(first, end):
        for way in WAYS:
            try:
                check(seed, way)
            except (AssertionError, RuntimeError) as error:
                failures += 1
                print(f"program {seed}, {way}: {error}", flush=True)
    print(f"{end - first} programs in {len(WAYS)} ways: {failures} failures")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
