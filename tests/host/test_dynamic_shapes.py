import numpy as np
import pytest

import litegpu
from litegpu.model_builder import ModelBuilder
from support import assert_right, dispatches, floats, on_device, partitions, small_convnet


def test_resizing_plans_once_for_each_size_and_uploads_nothing(backend):
    runner = on_device(content := small_convnet(), backend)
    shapes = [(1, 8, 8, 3), (3, 11, 9, 3), (1, 8, 8, 3), (3, 11, 9, 3)]
    runner([floats(*shapes[0])])
    uploaded = litegpu.report(runner.delegate)["uploaded_bytes"]
    assert_right(content, runner, [[floats(*shape)] for shape in shapes])
    assert partitions(runner)[0]["plans_made"] == 2
    assert litegpu.report(runner.delegate)["uploaded_bytes"] == uploaded > 0


def test_shape_driven_reshapes_fold(backend):
    model = ModelBuilder()
    x = model.input([-1, 2, 8])
    batch = model.op(
        "SLICE",
        model.op("SHAPE", x, shape=[3], dtype="int32", out_type=2),
        [0],
        [1],
        shape=[1],
        dtype="int32",
    )
    shape = model.op("CONCATENATION", batch, [-1], shape=[2], dtype="int32")
    content = model.build(model.op("ABS", model.op("RESHAPE", x, shape, shape=[-1, -1])))
    runner = on_device(content, backend)
    assert_right(content, runner, [[floats(n, 2, 8)] for n in (3, 5)])
    assert len(dispatches(runner)) == 1


def test_a_size_computed_on_the_device(backend):
    model = ModelBuilder()
    x = model.input([1, 16])
    size = model.op("ARG_MAX", x, np.int32(1), shape=[1], dtype="int32", output_type=2)
    part = model.op("SLICE", model.op("RESHAPE", x, [16], shape=[16]), [0], size, shape=[-1])
    runner = on_device(content := model.build(model.op("NEG", part, shape=[-1])), backend)
    assert_right(content, runner, [[floats(1, 16, seed=seed)] for seed in range(5)])
    assert len(partitions(runner)[0]["stages"]) == 2


def test_a_moving_slice_needs_no_new_plan_and_gives_the_cpus_error(backend):
    model = ModelBuilder()
    x = model.op("SLICE", model.input([9, 16]), model.input([2], "int32"), [2, 16], shape=[2, 16])
    runner = on_device(content := model.build(x), backend)
    with pytest.raises(RuntimeError, match="Invalid begin and size"):
        runner([floats(9, 16), np.array([8, 0], np.int32)])
    assert_right(content, runner, [[floats(9, 16), np.array([i, 0], np.int32)] for i in range(8)])
    assert partitions(runner)[0]["plans_made"] == 1


def test_paddings_given_at_run_time(backend):
    model = ModelBuilder()
    x = model.op("PAD", model.input([2, 3]), model.input([2, 2], "int32"), shape=[-1, -1])
    runner = on_device(content := model.build(x), backend)
    with pytest.raises(RuntimeError, match="greater than equal to 0"):
        runner([floats(2, 3), np.full((2, 2), -1, np.int32)])
    assert_right(content, runner, [[floats(2, 3), np.full((2, 2), n, np.int32)] for n in (1, 2, 1)])


def test_state_carries_over_and_obeys_a_reset(backend):
    model = ModelBuilder()
    state = model.tensor([1, 4], variable=True)
    x = model.op(
        "RNN", model.input([1, 4]), floats(4, 4), floats(4, 4), floats(4), state, activation="TANH"
    )
    runner, values = on_device(model.build(x), backend), [floats(1, 4)]
    first = runner(values)
    assert not np.array_equal(runner(values), first)
    runner.interpreter.reset_all_variables()
    np.testing.assert_array_equal(runner(values), first)


def test_an_empty_output_can_be_read_between_others(backend):
    model = ModelBuilder()
    x = model.op("SLICE", model.input([6]), [0], model.input([1], "int32"), shape=[-1])
    runner, values = on_device(model.build(model.op("NEG", x, shape=[-1])), backend), floats(6)
    for size in (0, 3, 0, 0, 6, 0):
        (result,) = runner([values, np.array([size], np.int32)])
        assert result.tolist() == (-values[:size]).tolist()


def test_the_report_counts_the_bytes_that_a_call_copies():
    runner = on_device(small_convnet(), "vulkan")
    runner([floats(2, 5, 7, 3)])
    (partition,) = partitions(runner)
    assert (partition["copied_in_bytes"], partition["copied_out_bytes"]) == (
        2 * 105 * 4,
        2 * 16 * 4,
    )
