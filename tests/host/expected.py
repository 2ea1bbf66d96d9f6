"""What a conformance case should give, and a comparison of each element with that."""

import contextlib
import dataclasses
import os
import re

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator

import cases
import custom_definitions
import definitions
from flex_definitions import TWINS
from litegpu import comparison
from litegpu.runner import Cpu
from support import ORACLES

# The host's reference kernel leaves out the last channel of each window.
_ORACLE_OF = {"LOCAL_RESPONSE_NORMALIZATION": [Cpu.BUILTIN]}
_CUSTOM = definitions.CUSTOM | custom_definitions.CUSTOM
# The host clamps their floats to finite values.
_CLAMPED = re.compile("ADD|SUB|MUL|DIV|.*CONV_.D|FULLY_CONNECTED|MAX_POOL_2D")


@dataclasses.dataclass
class Expected:
    """The outputs of each call. `steps` is how far off a quantised one may be."""

    calls: list
    steps: int = 0


def _real(tensor, stored):
    if given := tensor.get("quantization"):
        return (stored.astype(float) - given["zero_point"]) * given["scales"][0]
    return stored.astype(float) if "float" in tensor["type"] else stored


def _stored(tensor, real, clamped):
    if tensor["type"] == "variant":
        return real
    if clamped and np.dtype(tensor["type"]).kind == "f":
        real = np.clip(real, np.finfo(tensor["type"]).min, np.finfo(tensor["type"]).max)
    if given := tensor.get("quantization"):
        limits = np.iinfo(tensor["type"])
        steps = np.round(real / given["scales"][0]) + given["zero_point"]
        real = np.clip(steps, limits.min, limits.max)
    return np.asarray(real).astype(tensor["type"])


def _by_definition(case, values):
    """The outputs of a case for these inputs. Quantised ops go through float."""
    known = dict(zip(case.inputs, values, strict=True))

    def operand(index):
        return _real(case.tensors[index], known[index] if index in known else case.array(index))

    for node in case.nodes:
        definition = (_CUSTOM | definitions.BUILTIN).get(node["op"])
        assert definition, f"neither the host nor definitions.py has a result for {case.text}"
        operands = [operand(index) if index >= 0 else None for index in node["inputs"]]
        with np.errstate(all="ignore"):
            result = definition(*operands, **node["attributes"])
            parts = result if isinstance(result, tuple) else [result]
            for index, part in zip(node["outputs"], parts, strict=True):
                known[index] = _stored(case.tensors[index], part, _CLAMPED.fullmatch(node["op"]))
    return [known[index] for index in case.outputs]


def of(case, calls, by_definition=False):
    """From the host's reference kernels, the op's definition or XNNPACK. It fails with none."""
    if "beyond_host" not in case.directives:
        nodes = [node | {"op": TWINS.get(node["op"], node["op"])} for node in case.nodes]
        case = dataclasses.replace(case, nodes=nodes)
    ops = {node["op"] for node in case.nodes}
    if not (by_definition or ops & _CUSTOM.keys() or "beyond_host" in case.directives):
        paths = [Cpu.REFERENCE] if ops <= definitions.BUILTIN.keys() else ORACLES
        plain = comparison.with_float_weights(case.model())
        with contextlib.suppress(comparison.NoOracleError):
            results = comparison.cpu_results(plain, None, calls, _ORACLE_OF.get(case.op, paths))
            # A float's last bit can tip the rounding of the next op.
            return Expected(results, steps=int(len(ops) > 1 and "QUANTIZE" in ops))
    return Expected([_by_definition(case, values) for values in calls], steps=1)


def size_of(values):
    """What the error of a float near zero is measured against."""
    return max(1, float(np.abs(values[np.isfinite(values)]).max(initial=0)))


def assert_same(case, actual, wanted, steps, sizes=None):
    """Compares the outputs of one call. NaNs and infinities must be in the same places."""
    sizes = sizes or list(map(size_of, wanted))
    for index, got, want, size in zip(case.outputs, actual, wanted, sizes, strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype), case.text
        if got.dtype.kind in "fc":
            limit = 2e-3 if got.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(got, want, limit, limit * size, err_msg=case.text)
        elif steps and case.tensors[index].get("quantization"):
            np.testing.assert_allclose(got.astype(float), want, 0, steps, err_msg=case.text)
        else:
            np.testing.assert_array_equal(got, want, case.text)


def loadable(op):
    """The op's cases. Where the host is tflite-runtime, it skips what that cannot read."""
    found = cases.by_op()[op]
    if not os.environ.get("LITEGPU_HOST", "").startswith("tflite_runtime"):
        return found
    if getattr(BuiltinOperator, op, 0) > BuiltinOperator.RIGHT_SHIFT:
        pytest.skip("tflite-runtime cannot load a model with this op")
    return [
        case
        for case in found
        if not any((t.get("quantization") or {}).get("block_shape") for t in case.tensors)
    ]
