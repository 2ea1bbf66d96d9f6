"""Fails when the installed host has learned an op, a version or a type that litegpu has not seen.

Read what is new in the host's kernel and options, support it or decline it, and only then raise
the op's `max_version` or a figure here.
"""

import re
import subprocess

import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from litegpu.model_builder import ModelBuilder
from support import BUILD

# These stay on the CPU, and delegate/ops/table.cc says why.
LEFT = (
    "CALL_ONCE EMBEDDING_LOOKUP_SPARSE HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_LOOKUP "
    "HASHTABLE_SIZE LSH_PROJECTION MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM SKIP_GRAM "
    "STABLEHLO_CASE STABLEHLO_RNG_BIT_GENERATOR"
)


def host_has(op, version):
    model = ModelBuilder()
    try:
        Interpreter(model_content=model.build(model.op(op, model.input([1]), version=version)))
    except ValueError as error:
        return "Didn't find op" not in str(error)
    return True


def members(enumeration):
    return [name for name in vars(enumeration) if not name.startswith("_")]


def trailing(ours):
    # The host has no version 1 of some ops.
    return [
        f"{op} {version}"
        for op in members(schema.BuiltinOperator)
        for version in range(ours.get(op, 0) + 1, ours.get(op, 0) + 3)
        if op != "CUSTOM" and host_has(op, version)
    ]


@pytest.fixture(name="ours")
def our_versions():
    table = subprocess.run([BUILD / "tests/op_table"], capture_output=True, text=True, check=True)
    rows = re.findall(r"\| (\w+) \| up to (\d+)", table.stdout)
    return dict.fromkeys(LEFT.split(), 1) | {op: int(version) for op, version in rows}


def test_no_op_trails_the_host(ours):
    assert trailing(ours) == []


def test_an_op_that_trails_is_found(ours):
    assert "ADD 6" in trailing(ours | {"ADD": 5})


def test_the_host_has_no_new_type_or_kind_of_quantisation():
    assert len(members(schema.TensorType)) == 23
    assert len(members(schema.QuantizationDetails)) == 4
    assert len(vars(schema.BlockwiseQuantizationT())) == 4
