"""Attention skips the masked part of a cache, but never at the cost of the host's result."""

import numpy as np
import pytest

from compiled import Compiled, environment, read
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import dispatches, floats, on_device

LENGTH, DEPTH = 300, 16
CACHE = (2, LENGTH, DEPTH)
ROW = (2, 1, DEPTH)
DECODE, PREFILL = 3, 37


def step(count, formula="ADD"):
    """Takes both caches, a row for each, their place, `count` queries and a mask."""
    model = ModelBuilder()
    old = [model.input(CACHE) for _ in "kv"]
    rows = [model.input(ROW) for _ in "kv"]
    place, queries, mask = (
        model.input([3], "int32"),
        model.input([2, count, DEPTH]),
        model.input([count, LENGTH]),
    )
    k, v = (model.op("DYNAMIC_UPDATE_SLICE", *pair, place) for pair in zip(old, rows, strict=True))
    scores = model.op("BATCH_MATMUL", queries, k, adj_y=True, shape=[2, count, LENGTH])
    shares = model.op("SOFTMAX", model.op(formula, scores, mask), beta=1)
    return model.build(k, v, model.op("BATCH_MATMUL", shares, v, shape=[2, count, DEPTH]))


def ordinary(count, position, masked=-np.inf):
    """Each query sees one key more than the one before."""
    seen = np.arange(LENGTH) <= position + np.arange(count)[:, None]
    return {
        "keys": floats(*CACHE),
        "values": floats(*CACHE, seed=1),
        "new_keys": floats(*ROW, seed=2),
        "new_values": floats(*ROW, seed=3),
        "place": np.array([0, position, 0], np.int32),
        "queries": floats(2, count, DEPTH, seed=4),
        "mask": np.where(seen, 0, masked).astype(np.float32),
    }


class InPlace:
    """Keeps the caches of its first call on the device."""

    def __init__(self, content, backend, **options):
        self.compiled = Compiled(content, environment(backend, **options))
        self.compiled.outputs[:2] = self.compiled.inputs[:2]
        self.delegate, self.first = self.compiled.delegate, 0

    def __call__(self, values):
        compiled = self.compiled
        for buffer, value in list(zip(compiled.inputs, values, strict=True))[self.first :]:
            buffer.write(value)
        self.first = 2
        compiled.run()
        return [read(compiled.outputs[2])]


@pytest.fixture(params=[DECODE, PREFILL])
def count(request):
    return request.param


@pytest.fixture(params=[InPlace, on_device])
def make_runner(request, backend, count):
    # lavapipe's own prefill is a product, a softmax and a product.
    defaults = "h100" if (backend, count) == ("vulkan", PREFILL) else "auto"
    return lambda content: request.param(content, backend, defaults=defaults)


def assert_as_on_host(content, runner, given):
    """Gives the new caches."""
    values = list(given.values())
    keys, cached, wanted = Runner(content, cpu=Cpu.REFERENCE)(values)
    np.testing.assert_allclose(runner(values)[-1], wanted, rtol=1e-4, atol=1e-5)
    return {"keys": keys, "values": cached}


def skips(runner):
    return any("#define SKIPS 1" in one["source"] for one in dispatches(runner, sources=True))


@pytest.mark.parametrize("masked", [-np.inf, -1e9])
def test_ordinary_steps_keep_skipping(make_runner, count, masked):
    content = step(count)
    runner, caches = make_runner(content), {}
    for position in (0, 128 - count, 129 - count, 127, 128, LENGTH - count, LENGTH - 1):
        caches = assert_as_on_host(content, runner, ordinary(count, position, masked) | caches)
    assert skips(runner)


@pytest.mark.parametrize("count", [PREFILL])
def test_a_prompt_with_padding_keeps_skipping(make_runner, count):
    content, given = step(count), ordinary(count, 5, masked=-1e30)
    given["mask"][30:] = -1e30
    runner = make_runner(content)
    assert_as_on_host(content, runner, given)
    assert skips(runner)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -3e37])
@pytest.mark.parametrize("cache", ["keys", "values"])
def test_an_odd_value_that_the_application_left_behind_the_mask(make_runner, count, cache, odd):
    content, given = step(count), ordinary(count, 5, masked=-1e9)
    given[cache][1, 290, 3] = odd
    runner = make_runner(content)
    assert_as_on_host(content, runner, given)
    assert not skips(runner)


@pytest.mark.parametrize("rows", ["new_keys", "new_values"])
def test_an_odd_row_that_an_earlier_call_wrote(make_runner, count, rows):
    content, given = step(count), ordinary(count, 5) | {"place": np.array([0, 290, 0], np.int32)}
    given[rows][1, 0, 3] = np.nan
    runner = make_runner(content)
    caches = assert_as_on_host(content, runner, given)
    assert_as_on_host(content, runner, ordinary(count, 6) | caches)


def all_masked(given):
    given["mask"][:] = -1e30


def nan_in_the_mask(given):
    given["mask"][1, 290] = np.nan


def one_query_sees_a_far_key(given):
    given["mask"][1, 290] = 0


def queries_outweigh_the_mask(given):
    given["queries"] *= 1e9
    given["mask"] = np.maximum(given["mask"], -1e6)


def live_scores_are_as_low_as_masked_ones(given):
    # The first key may count, as its mask hides no tame key, but scores below the masked ones.
    given["queries"][:] = 1
    given["keys"][:] = given["new_keys"][:] = 0
    given["keys"][:, 0] = -65_000
    given["mask"][:] = -2.3e6
    given["mask"][:, 0] = -2e6


@pytest.mark.parametrize(
    "change",
    [
        all_masked,
        nan_in_the_mask,
        one_query_sees_a_far_key,
        queries_outweigh_the_mask,
        live_scores_are_as_low_as_masked_ones,
    ],
)
def test_masks_that_do_not_hide(make_runner, count, change):
    content, given = step(count), ordinary(count, 5)
    change(given)
    assert_as_on_host(content, make_runner(content), given)


def test_a_formula_that_may_turn_reads_all_keys():
    runner = on_device(step(DECODE, "SQUARED_DIFFERENCE"), "vulkan")
    assert not skips(runner)
