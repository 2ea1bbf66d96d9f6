"""An axis that many groups share gives the same answer as one loop would."""

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder, type_code
from litegpu.runner import Cpu, Runner
from support import dispatches, floats, on_device

LENGTH = 40_001


def hard_rows():
    """Rows whose parts differ in all the ways that joining them could get wrong."""
    rows = floats(5, LENGTH) * 9
    rows[0, :-9] = -np.inf
    rows[1, 30_000] = np.nan
    rows[2, 20_000:] += 1000
    rows[3, [12_345, 12_346, 39_000]] = 50
    rows[4] = -1e30
    return rows


def both_results(content, backend, *values):
    runner = on_device(content, backend, defaults="h100")
    result = runner(values)[0]
    assert len(dispatches(runner)) > 1
    return result, Runner(content, cpu=Cpu.REFERENCE)(values)[0]


@pytest.mark.parametrize(("op", "options"), [("SOFTMAX", {"beta": 0.5}), ("LOG_SOFTMAX", {})])
def test_softmax_joins_masked_and_distant_parts(backend, op, options):
    model = ModelBuilder()
    content = model.build(model.op(op, model.input([5, LENGTH]), **options))
    np.testing.assert_allclose(*both_results(content, backend, hard_rows()), rtol=1e-3, atol=1e-30)


def test_arg_max_takes_the_first_of_equals_in_different_parts(backend):
    model = ModelBuilder()
    x = model.input([5, LENGTH])
    content = model.build(
        model.op(
            "ARG_MAX", x, np.int32(1), shape=[5], dtype="int32", output_type=type_code("int32")
        )
    )
    np.testing.assert_array_equal(*both_results(content, backend, hard_rows()))


@pytest.mark.parametrize("length", [1, 300])
def test_the_last_of_many_updates_to_a_row_wins(backend, length):
    model = ModelBuilder()
    operands = model.input([LENGTH], "int32"), np.array([length], np.int32), model.input([LENGTH])
    content = model.build(model.op("SPARSE_TO_DENSE", *operands, np.float32(7), shape=[length]))
    rows = np.random.default_rng(0).integers(0, length, LENGTH, np.int32)
    np.testing.assert_array_equal(*both_results(content, backend, rows, floats(LENGTH)))
