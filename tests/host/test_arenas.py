"""Signatures and interpreters take turns in one arena, and never disturb each other."""

import concurrent.futures
import gc

import numpy as np
import pytest

import litegpu
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner
from support import delegate, dispatches, floats

WEIGHTS = floats(64, 64, seed=9) / 4


def two_layers():
    model = ModelBuilder()
    x = model.input([-1, 64])
    for _ in range(2):
        x = model.op("FULLY_CONNECTED", x, WEIGHTS, None, shape=[-1, 64])
    return model.build(x)


def check(runner, rows, seed=0):
    x = floats(rows, 64, seed=seed)
    np.testing.assert_allclose(runner([x])[0], x @ WEIGHTS.T @ WEIGHTS.T, atol=1e-4)


@pytest.fixture
def shared(backend):
    return delegate(backend)


def arena_rows(shared):
    return litegpu.report(shared)["shared_arena_bytes"] // (64 * 4)


def test_the_arena_follows_the_largest_plan(shared):
    small, large = Runner(two_layers(), shared), Runner(two_layers(), shared)
    for seed in range(2):
        check(small, 500, seed)
        check(large, 2000, seed)
    assert 2000 <= arena_rows(shared) < 2010
    del large
    gc.collect()
    assert all(dispatch["seconds"] > 0 for dispatch in dispatches(small, times=True))
    check(small, 500)
    assert 500 <= arena_rows(shared) < 510


def test_threads_get_their_own_results(shared):
    runners = [Runner(two_layers(), shared) for _ in range(4)]
    for runner in runners:
        check(runner, 2000)
    assert arena_rows(shared) < 2010

    def work(index):
        for call in range(20):
            check(runners[index], 2000, seed=20 * index + call)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
