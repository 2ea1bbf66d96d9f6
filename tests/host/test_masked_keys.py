"""Attention skips the masked part of a cache, but never at the cost of the host's result."""

import numpy as np
import pytest

from compiled import Compiled, environment
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import dispatches, floats, on_device

LENGTH, DEPTH = 300, 16
CACHE = (2, LENGTH, DEPTH)
ROW = (2, 1, DEPTH)


def step(formula="ADD"):
    """Takes both caches, a row for each, their place, queries and a mask."""
    model = ModelBuilder()
    old = [model.input(CACHE) for _ in "kv"]
    rows = [model.input(ROW) for _ in "kv"]
    place, queries, mask = (
        model.input([3], "int32"),
        model.input([2, 3, DEPTH]),
        model.input([LENGTH]),
    )
    k, v = (model.op("DYNAMIC_UPDATE_SLICE", *pair, place) for pair in zip(old, rows, strict=True))
    scores = model.op("BATCH_MATMUL", queries, k, adj_y=True, shape=[2, 3, LENGTH])
    shares = model.op("SOFTMAX", model.op(formula, scores, mask), beta=1)
    return model.build(k, v, model.op("BATCH_MATMUL", shares, v, shape=[2, 3, DEPTH]))


def ordinary(position, masked=-np.inf):
    return {
        "keys": floats(*CACHE),
        "values": floats(*CACHE, seed=1),
        "new_keys": floats(*ROW, seed=2),
        "new_values": floats(*ROW, seed=3),
        "place": np.array([0, position, 0], np.int32),
        "queries": floats(2, 3, DEPTH, seed=4),
        "mask": np.where(np.arange(LENGTH) <= position, 0, masked).astype(np.float32),
    }


class InPlace:
    """Keeps the caches of its first call on the device."""

    def __init__(self, content, backend):
        self.compiled = Compiled(content, environment(backend))
        self.compiled.outputs[:2] = self.compiled.inputs[:2]
        self.delegate, self.first = self.compiled.delegate, 0

    def __call__(self, values):
        compiled = self.compiled
        for buffer, value in list(zip(compiled.inputs, values, strict=True))[self.first :]:
            buffer.write(value)
        self.first = 2
        compiled.run()
        return [compiled.outputs[2].read(2 * 3 * DEPTH, np.float32).reshape(2, 3, DEPTH)]


@pytest.fixture(params=[InPlace, on_device])
def make_runner(request, backend):
    return lambda content: request.param(content, backend)


def assert_as_on_host(content, runner, given):
    """Gives the new caches."""
    values = list(given.values())
    keys, cached, wanted = Runner(content, cpu=Cpu.REFERENCE)(values)
    np.testing.assert_allclose(runner(values)[-1], wanted, rtol=1e-4, atol=1e-5)
    return {"keys": keys, "values": cached}


def skips(runner):
    return any("#define SKIPS 1" in one["source"] for one in dispatches(runner, sources=True))


@pytest.mark.parametrize("masked", [-np.inf, -1e9])
def test_ordinary_steps_keep_skipping(make_runner, masked):
    content = step()
    runner, caches = make_runner(content), {}
    for position in (0, 127, 128, LENGTH - 1):
        caches = assert_as_on_host(content, runner, ordinary(position, masked) | caches)
    assert skips(runner)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -3e37])
@pytest.mark.parametrize("cache", ["keys", "values"])
def test_an_odd_value_that_the_application_left_behind_the_mask(make_runner, cache, odd):
    content, given = step(), ordinary(5, masked=-1e9)
    given[cache][1, 290, 3] = odd
    runner = make_runner(content)
    assert_as_on_host(content, runner, given)
    assert not skips(runner)


@pytest.mark.parametrize("rows", ["new_keys", "new_values"])
def test_an_odd_row_that_an_earlier_call_wrote(make_runner, rows):
    content, given = step(), ordinary(5) | {"place": np.array([0, 290, 0], np.int32)}
    given[rows][1, 0, 3] = np.nan
    runner = make_runner(content)
    caches = assert_as_on_host(content, runner, given)
    assert_as_on_host(content, runner, ordinary(6) | caches)


@pytest.mark.parametrize(
    "change",
    [
        {"mask": np.full(LENGTH, -1e30, np.float32)},
        {"mask": np.where(np.arange(LENGTH) == 290, np.nan, ordinary(5)["mask"])},
        {"queries": floats(2, 3, DEPTH) * 1e9, "mask": ordinary(5, masked=-1e6)["mask"]},
    ],
    ids=["all masked", "nan in the mask", "queries that outweigh the mask"],
)
def test_masks_that_do_not_hide(make_runner, change):
    content = step()
    assert_as_on_host(content, make_runner(content), ordinary(5) | change)


def test_a_formula_that_may_turn_reads_all_keys():
    runner = on_device(step("SQUARED_DIFFERENCE"), "vulkan")
    assert not skips(runner)
