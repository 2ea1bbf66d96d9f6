"""Holds the CPU reference, on every conformance case, and both backends to the host's kernels."""

import dataclasses

import numpy as np
import pytest

import cases
import expected
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import on_device


def check(case, engine):
    content = case.model()
    if "out_of_range" in case.directives:
        with pytest.raises(RuntimeError):
            on_device(content, engine)(case.input_values())
        if "beyond_host" not in case.directives:
            with pytest.raises(RuntimeError):
                Runner(content, cpu=Cpu.REFERENCE)(case.input_values())
        return
    calls = [case.input_values()] * (3 if case.states else 1)
    wanted = expected.of(case, calls)
    runner = on_device(content, engine)
    for values, outputs in zip(calls, wanted.calls, strict=True):
        expected.assert_same(case, runner(values), outputs, wanted.steps)


@pytest.mark.parametrize("op", cases.by_op())
def test_reference(op):
    for case in expected.loadable(op):
        check(case, "reference")


def device_ops():
    """An op with no quick case shares another's lowering."""
    for op, found in cases.by_op().items():
        quick = any(case.quick for case in found)
        yield pytest.param(op, marks=() if quick else pytest.mark.extended)


@pytest.mark.parametrize("op", list(device_ops()))
def test_device(op, backend):
    found = expected.loadable(op)
    for case in [case for case in found if case.quick] or found[:1]:
        check(case, backend)


def test_a_case_with_no_oracle_fails():
    case = dataclasses.replace(cases.by_op()["SIN"][0], directives={"beyond_host": ""})
    with pytest.raises(AssertionError, match="neither the host nor"):
        check(case, "reference")


@pytest.mark.parametrize(("op", "function"), [("SIN", np.sin), ("COS", np.cos)])
def test_angles_of_every_exponent(backend, op, function):
    bits = np.random.default_rng(0).integers(0, 0x7F800000, 1 << 14, np.uint32)
    angles, model = bits.view(np.float32), ModelBuilder()
    runner = on_device(model.build(model.op(op, model.input([angles.size]))), backend)
    np.testing.assert_allclose(runner([angles])[0], function(angles.astype(np.float64)), atol=1e-6)
