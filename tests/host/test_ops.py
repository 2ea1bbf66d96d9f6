"""Holds the CPU reference, on every conformance case, and both backends to the host's kernels."""

import os

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator

import cases
from definitions import DEFINITIONS
from litegpu import comparison
from litegpu.runner import Cpu, Runner
from support import ORACLES, on_device

# The host's reference kernel leaves out the last channel of each window.
ORACLE_OF = {"LOCAL_RESPONSE_NORMALIZATION": [Cpu.BUILTIN]}
# Their 8-bit forms go through float, in the host or here. All others are exact.
WITHIN_A_STEP = {
    "ELU",
    "EXP",
    "GELU",
    "L2_NORMALIZATION",
    "LOG_SOFTMAX",
    "LOGISTIC",
    "QUANTIZE",
    "RSQRT",
    "TANH",
}


def expected_of(case, content, calls):
    """None if the host has no kernel for these types or ranks."""
    if case.op in DEFINITIONS:
        (node,) = case.nodes
        result = DEFINITIONS[case.op](*map(case.array, node["inputs"]), **node["attributes"])
        results = zip(result if isinstance(result, tuple) else [result], case.outputs, strict=True)
        return [[np.asarray(value, case.tensors[index]["type"]) for value, index in results]]
    try:
        plain = comparison.with_float_weights(content)
        return comparison.cpu_results(plain, None, calls, ORACLE_OF.get(case.op, ORACLES))
    except comparison.NoOracleError:
        return None


def assert_same(case, actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), case.text
    if actual.dtype.kind in "fc":
        limit = 2e-3 if actual.dtype == np.float16 else 1e-5
        size = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(actual, expected, limit, limit * size, err_msg=case.text)
    else:
        quantization = case.tensors[case.outputs[0]].get("quantization")
        through_float = (
            case.op in WITHIN_A_STEP
            or actual.dtype == np.int16
            or "RESIZE_BILINEAR u8" in case.text
        )
        steps = 1 if quantization and through_float else 0
        assert np.abs(actual.astype(np.int64) - expected).max(initial=0) <= steps, case.text


def check(case, engine):
    """Whether there was anything to compare with."""
    content = case.model()
    if "out_of_range" in case.directives:
        for runner in (on_device(content, engine), Runner(content, cpu=Cpu.REFERENCE)):
            with pytest.raises(RuntimeError):
                runner(case.input_values())
        return False
    calls = [case.input_values()] * (3 if case.states else 1)
    expected = expected_of(case, content, calls)
    if expected is not None:
        runner = on_device(content, engine)
        for values, wanted in zip(calls, expected, strict=True):
            for actual, one in zip(runner(values), wanted, strict=True):
                assert_same(case, actual, one)
    return expected is not None


def comparable(op):
    found = [case for case in cases.by_op()[op] if "beyond_host" not in case.directives]
    if not os.environ.get("LITEGPU_HOST", "").startswith("tflite_runtime"):
        return found
    # Its last release cannot read later builtins, nor blockwise scales.
    if getattr(BuiltinOperator, op, 0) > BuiltinOperator.RIGHT_SHIFT:
        pytest.skip("tflite-runtime cannot load a model with this op")
    return [
        case
        for case in found
        if not any((t.get("quantization") or {}).get("block_size") for t in case.tensors)
    ]


@pytest.mark.parametrize("op", cases.by_op())
def test_reference(op):
    assert sum(check(case, "reference") for case in comparable(op)) > 0


@pytest.mark.parametrize("op", cases.by_op())
def test_device(op, backend):
    quick_first = sorted(comparable(op), key=lambda case: not case.quick)
    compared = sum(check(case, backend) for case in quick_first if case.quick)
    assert compared or any(check(case, backend) for case in quick_first)
