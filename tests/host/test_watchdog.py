"""Long work is cut into submissions that end before a driver would reset the GPU."""

import collections

import pytest

import litegpu
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner
from support import SAME, dispatches, floats


def submission_seconds(content, **options):
    runner = Runner(content, litegpu.load_delegate(target="mali-g610", fallback="error", **options))
    runner.interpreter.allocate_tensors()
    seconds = collections.Counter()
    for dispatch in dispatches(runner):
        seconds[dispatch["submission"]] += dispatch["planned_seconds"]
    return list(seconds.values())


@pytest.mark.parametrize(("layers", "taps"), [(1, 5), (25, 1)])
def test_54_gflop_go_to_a_mali_in_short_submissions(backend, layers, taps):
    model = ModelBuilder()
    x = model.input([1, 256, 256, 128])
    for _ in range(layers):
        x = model.op("CONV_2D", x, floats(128, taps, taps, 128), floats(128), **SAME)
    seconds = submission_seconds(model.build(x), backend=backend)
    assert max(seconds) <= 0.2 < sum(seconds)
