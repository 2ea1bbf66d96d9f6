"""An offset that follows a counter is read on the device, and needs no new plan."""

import numpy as np
import pytest

from litegpu.model_builder import ModelBuilder, Quantization
from support import assert_right, floats, on_device, partitions

INT = {"dtype": "int32"}


def packed(model, *elements):
    return model.op("PACK", *elements, shape=[len(elements)], values_count=len(elements), **INT)


def assert_one_plan_serves(content, backend, calls):
    runner = on_device(content, backend)
    assert_right(content, runner, calls)
    assert [partition["plans_made"] for partition in partitions(runner)] == [1]
    return runner


def row_update(rows, gap=1, **stored):
    """concat(x[:i], rows, x[i + gap:]), as the converter spells it."""
    model = ModelBuilder()
    x, new = model.input([5, 2, 3], **stored), model.input([rows, 2, 3], **stored)
    i = model.input([], "int32")

    def along_first_axis(index, rest):
        index = model.op("RESHAPE", index, [1], shape=[1], **INT)
        return model.op("CONCATENATION", index, [rest, rest], shape=[3], **INT)

    behind = along_first_axis(model.op("ADD", i, np.int32(gap), **INT), 0)
    head = model.op("SLICE", x, [0, 0, 0], along_first_axis(i, -1), shape=[-1, -1, -1], **stored)
    tail = model.op("SLICE", x, behind, [-1, -1, -1], shape=[-1, 2, 3], **stored)
    return model.build(model.op("CONCATENATION", head, new, tail, shape=[-1, 2, 3], **stored))


def row_calls(rows, counters):
    return [[floats(5, 2, 3), floats(rows, 2, 3, seed=1), np.array(i, np.int32)] for i in counters]


@pytest.mark.parametrize("rows", [1, 2])
def test_a_row_of_a_list_is_replaced(backend, rows):
    runner = assert_one_plan_serves(row_update(rows), backend, row_calls(rows, range(5)))
    with pytest.raises(RuntimeError, match="Invalid begin and size"):
        runner(*row_calls(rows, [5]))


def test_a_quantised_list_needs_one_plan_too():
    content = row_update(1, dtype="int8", quantization=Quantization([0.1], [3]))
    calls = [[(x * 99).astype("i1"), (y * 99).astype("i1"), i] for x, y, i in row_calls(1, [0, 4])]
    assert_one_plan_serves(content, "vulkan", calls)


def test_slices_that_leave_another_gap_are_no_row_update():
    content = row_update(1, gap=2)
    assert_right(content, on_device(content, "vulkan"), row_calls(1, range(4)))


def test_one_element_of_an_axis_is_picked(backend):
    model = ModelBuilder()
    x, i = model.input([2, 6, 5]), model.input([], "int32")
    begin = packed(model, np.int32(0), i, np.int32(1))
    end = packed(model, np.int32(0), model.op("ADD", i, np.int32(1), **INT), np.int32(4))
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
    content = model.build(
        model.op("STRIDED_SLICE", x, begin, end, [1, 1, 1], shape=[2, 3], **masks)
    )
    calls = [[floats(2, 6, 5), np.array(i, np.int32)] for i in (0, 3, 5, -1, -6)]
    runner = assert_one_plan_serves(content, backend, calls)
    with pytest.raises(RuntimeError, match="out of range"):
        runner([floats(2, 6, 5), np.array(6, np.int32)])


def test_a_window_moves_while_other_axes_run_to_their_ends(backend):
    model = ModelBuilder()
    x, i = model.input([2, 6, 5]), model.input([], "int32")
    begin = packed(model, np.int32(0), i, np.int32(1))
    content = model.build(model.op("SLICE", x, begin, [-1, 2, -1], shape=[2, 2, 4]))
    calls = [[floats(2, 6, 5), np.array(i, np.int32)] for i in range(5)]
    assert_one_plan_serves(content, backend, calls)
