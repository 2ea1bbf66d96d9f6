"""Holds the CPU reference, on every conformance case, and both backends to the host's kernels."""

import dataclasses

import pytest

import cases
import expected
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
