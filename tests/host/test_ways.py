"""What the other tests' strict options hide: placement, the host's kernels and the fallback.

A result must be right, or else be just what the host's own kernels give without litegpu.
"""

import contextlib
import itertools

import numpy as np
import pytest

import cases
import expected
from litegpu import inputs
from litegpu.comparison import judge
from litegpu.runner import Cpu, Runner, signatures_of
from support import SHARED, WAYS, delegate

# A device that only plans fails at its first run, which forces a late fallback with no compiler.
OPTIONS = {
    "default": WAYS["default"],
    "no device": WAYS["no device"],
    "fallback": WAYS["fallback"] | {"target": "h100"},
}
FOLDERS = ["", "control", "defaults", "fp16", "int16", "ops", "values"]


def results_of_the_host(content, signature, calls):
    for cpu in (Cpu.XNNPACK, Cpu.BUILTIN, Cpu.REFERENCE):
        with contextlib.suppress(RuntimeError, ValueError):
            yield list(map(Runner(content, cpu=cpu, signature=signature), calls))


def run(content, way, calls, signature=None):
    """Gives the results, unless they are the host's own, or it fails alone too."""
    runner = Runner(content, delegate("vulkan", **OPTIONS[way]), signature=signature)
    try:
        results = list(map(runner, calls))
    except RuntimeError:
        with pytest.raises(RuntimeError):
            Runner(content, cpu=Cpu.XNNPACK, signature=signature)(calls[0])
        return None
    for hosts in results_of_the_host(content, signature, calls):
        with contextlib.suppress(AssertionError):
            pairs = zip(itertools.chain(*results), itertools.chain(*hosts), strict=True)
            for ours, theirs in pairs:
                np.testing.assert_array_equal(ours, theirs, strict=True)
            return None
    return results


@pytest.mark.parametrize(
    "way", [pytest.param("default", marks=pytest.mark.extended), "no device", "fallback"]
)
@pytest.mark.parametrize("op", cases.by_op())
def test_op(op, way):
    if (op, way) == ("TFLite_Detection_PostProcess", "no device"):
        pytest.skip(
            "the host runs it alone, and leaves the rows behind the last detection unwritten"
        )
    found = [case for case in expected.loadable(op) if "out_of_range" not in case.directives]
    for case in [case for case in found if case.quick] or found[:1]:
        calls = [case.input_values()] * (3 if case.states else 1)
        if "beyond_host" in case.directives and way != "default":
            continue
        if results := run(case.model(), way, calls):
            wanted = expected.of(case, calls)
            for actual, outputs in zip(results, wanted.calls, strict=True):
                expected.assert_same(case, actual, outputs, wanted.steps)


def shared_files():
    for folder in [*(f"cases/{name}" for name in FOLDERS), "models"]:
        for path, way in itertools.product(sorted((SHARED / folder).glob("*.tflite")), OPTIONS):
            # test_published_models.py has the models on a device.
            if (folder, way) != ("models", "default"):
                yield pytest.param(path, way, id=f"{path.stem}-{way}")


@pytest.mark.extended
@pytest.mark.parametrize(("path", "way"), list(shared_files()))
def test_shared_file(path, way):
    content, stored = path.read_bytes(), path.with_suffix(".npz")
    for signature in [None] if stored.exists() else signatures_of(content):
        plain = Runner(content, signature=signature)
        data = np.load(stored) if stored.exists() else {}
        values = [data[f"in{i}"] for i in range(len(plain.inputs)) if data]
        calls = [values or inputs.random_inputs(plain.inputs, 0)]
        if results := run(content, way, calls, signature):
            wanted = [data[f"out{i}"] for i in range(len(plain.outputs)) if data]
            wanted = wanted or list(results_of_the_host(content, signature, calls))[-1][0]
            for tensor, actual, right in zip(plain.outputs, results[0], wanted, strict=True):
                assert (verdict := judge(tensor, actual, right, "fp32")).right, verdict
