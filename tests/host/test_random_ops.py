"""Select TF's random ops, whose streams go on from call to call."""

import numpy as np
import pytest

import cases
from distributions import assert_distribution, normal
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner
from support import WAYS, delegate, on_device

SHAPE = [20, 25]
SHARES = np.array([0.1, 0, 0.6, 0.3])
with np.errstate(divide="ignore"):
    LOGITS = np.float32(np.log([SHARES] * SHAPE[0]) + 1e4 * np.eye(SHAPE[0], 1))
# Each op's inputs, the type of its result, and its cumulative distribution.
OPS = {
    "FlexRandomUniform": ([SHAPE], "float32", lambda x: x),
    "FlexRandomStandardNormal": ([SHAPE], "float32", normal),
    "FlexTruncatedNormal": ([SHAPE], "float32", lambda x: (normal(x) - 0.02275) / 0.9545),
    "FlexRandomUniformInt": ([SHAPE, np.int32(-3), np.int32(7)], "int32", lambda x: (x + 4) / 10),
    "FlexMultinomial": ([LOGITS, np.int32(25)], "int32", lambda x: SHARES.cumsum()[x.astype(int)]),
    "FlexRandomShuffle": ([np.arange(500, dtype=np.int32)], "int32", lambda x: (x + 1) / 500),
}


def draw(model, op, **seeds):
    inputs, dtype, _ = OPS[op]
    return model.op(op, *inputs, shape=SHAPE, dtype=dtype, custom=cases.flex_options(op, seeds))


def model_of(op, **seeds):
    model = ModelBuilder()
    return model.build(draw(model, op, **seeds))


def calls(runner, count=8):
    return np.array([runner([])[0] for _ in range(count)])


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("way", ["strict", "no device"])
def test_distribution(op, way):
    runner = Runner(model_of(op, seed=1, seed2=2), delegate("vulkan", **WAYS[way]))
    assert_distribution(calls(runner), OPS[op][2])


def test_the_check_refuses_wrong_draws():
    right = np.random.default_rng(0).normal(size=(8, 500))
    assert_distribution(right, normal)
    for wrong in (right * 1.3, right[[0, 0, 2, 2, 4, 4, 6, 6]], np.sort(right)):
        with pytest.raises(AssertionError):
            assert_distribution(wrong, normal)


@pytest.mark.parametrize("op", ["Uniform", "StandardNormal"])
def test_a_seed_gives_the_numbers_of_the_hosts_op(op, backend):
    model, seeds = ModelBuilder(), {"seed": 87654321, "seed2": -9}
    builtin = "RANDOM_UNIFORM" if op == "Uniform" else "RANDOM_STANDARD_NORMAL"
    hosts = Runner(model.build(model.op(builtin, SHAPE, shape=SHAPE, **seeds)))([])
    ours = on_device(model_of(f"FlexRandom{op}", **seeds), backend)([])
    np.testing.assert_allclose(ours, hosts, atol=0 if op == "Uniform" else 1e-5)


def test_with_no_seed_nodes_and_interpreters_differ():
    model = ModelBuilder()
    content = model.build(*(draw(model, "FlexRandomUniform") for _ in range(2)))
    draws = [result for _ in range(2) for result in on_device(content, "reference")([])]
    assert_distribution(draws, lambda x: x)


def test_each_iteration_of_a_loop_draws_anew():
    model = ModelBuilder()
    condition, body = ModelBuilder(model), ModelBuilder(model)
    (step, _), (count, total) = (
        [one.input([], "int32"), one.input(SHAPE)] for one in (condition, body)
    )
    condition.finish(condition.op("LESS", step, np.int32(9), dtype="bool"))
    noise = draw(body, "FlexRandomStandardNormal", seed=3)
    body.finish(body.op("ADD", count, np.int32(1), dtype="int32"), body.op("ADD", total, noise))
    results = [model.tensor([], "int32"), model.tensor(SHAPE)]
    bodies = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    model.node("WHILE", [np.int32(0), np.zeros(SHAPE, np.float32)], results, **bodies)
    runner = Runner(model.build(results[1]), delegate("reference"))
    assert_distribution(calls(runner, 3) / 3, normal)
