"""Sizes that depend on data, which the device carries as counts."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.loops import while_loop
from expected import size_of
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import (
    FAULTY,
    assert_as_on_the_cpu,
    cpu_ops,
    delegate,
    dispatches,
    floats,
    on_device,
    partitions,
    side_by_side,
)

ROWS = 64


class Ops:
    """Adds nodes whose results have open shapes."""

    def __init__(self, model=None):
        self.model = model or ModelBuilder()

    def __call__(self, op, *inputs, dtype="float32", **options):
        return self.model.op(op, *inputs, shape=[-1], dtype=dtype, **options)

    def ints(self, op, *inputs, **options):
        return self(op, *inputs, dtype="int32", **options)

    def several(self, op, inputs, dtypes, **options):
        outputs = [self.model.tensor([-1], dtype) for dtype in dtypes]
        self.model.node(op, inputs, outputs, **options)
        return outputs

    def chosen(self, x, scores):
        """The rows of `x` whose scores are positive."""
        where = self("WHERE", self("GREATER", scores, 0.0, dtype="bool"), dtype="int64")
        return self("GATHER_ND", x, where)

    def chosen_input(self):
        return self.chosen(self.model.input([ROWS, 4]), self.model.input([ROWS]))

    def length(self, x):
        return self.ints("STRIDED_SLICE", self.ints("SHAPE", x, out_type=2), [0], [1], [1])

    def scalar(self, x):
        return self.ints("SQUEEZE", x, squeeze_dims=[0])

    def column(self, x, index):
        return self("STRIDED_SLICE", x, [0, index], [0, 0], [1, 1], end_mask=1, shrink_axis_mask=2)

    def rows(self, x, begin, end, step=1):
        return self("STRIDED_SLICE", x, [begin], end, [step])


def frame(detections):
    scores = -np.ones(ROWS, np.float32)
    found = np.random.default_rng(detections).permutation(ROWS)[:detections]
    scores[found] = 1 + 1e-5 * np.arange(detections)
    return [side_by_side(ROWS), scores]


def detector(padded):
    """The boxes that are left, and the distinct scores of all, as converters spell it."""
    ops = Ops()
    boxes, scores = ops.model.input([ROWS, 4]), ops.model.input([ROWS])
    boxes, scores = ops.chosen(ops("NEG", boxes), scores), ops.chosen(scores, scores)
    limits = [np.int32(60), np.float32(0.5), np.float32(0)]
    picks, count = ops.several("NON_MAX_SUPPRESSION_V4", [boxes, scores, *limits], ["int32"] * 2)
    picks = ops.ints("STRIDED_SLICE", picks, [0], ops.ints("RESHAPE", count, [1]), [1])
    boxes = ops("GATHER", boxes, picks)
    distinct, _ = ops.several("UNIQUE", [scores], ["float32", "int32"], idx_out_type=2)
    if not padded:
        return ops.model.build(boxes, distinct)
    rest = ops.ints("CONCATENATION", [0], ops.ints("SUB", [60], ops.length(boxes)), [0, 0])
    boxes = ops("PAD", boxes, ops.ints("RESHAPE", rest, [2, 2]))
    return ops.model.build(boxes, ops.length(distinct))


@pytest.mark.parametrize(("padded", "precision"), [(False, "fp32"), (True, "fp16")])
def test_frames_with_any_number_of_detections_share_a_plan(backend, padded, precision):
    runner = on_device(content := detector(padded), backend, precision=precision)
    runner.interpreter.allocate_tensors()
    assert (runner.outputs[0]["shape"].tolist() == [60, 4]) == padded
    wanted = assert_as_on_the_cpu(content, runner, [frame(n) for n in (0, 50, 3, 0, 1)])
    assert [boxes.any(axis=1).sum() for boxes, _ in wanted] == [0, 50, 3, 0, 1]
    (partition,) = partitions(runner)
    assert (partition["plans_made"], len(partition["stages"])) == (1, 1)


@pytest.mark.parametrize("padded", [False, True])
def test_the_host_takes_over_a_detector_whose_device_fails(faults, padded):
    content = detector(padded)
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"), cpu=Cpu.BUILTIN)
    assert_as_on_the_cpu(content, runner, [frame(3)])
    faults.litegpu_test_drop_submission(0)
    assert_as_on_the_cpu(content, runner, [frame(n) for n in (50, 0, 3)])
    assert partitions(runner)[0]["fallback"]


def test_an_op_that_carries_no_count_begins_a_stage(backend):
    ops = Ops()
    product = ops("BATCH_MATMUL", ops.chosen_input(), floats(4, 3))
    runner = on_device(content := ops.model.build(product), backend)
    assert_as_on_the_cpu(content, runner, [frame(n) for n in (3, 50, 3)])
    (partition,) = partitions(runner)
    assert (partition["plans_made"], len(partition["stages"])) == (3, 2)


def test_a_result_that_could_be_huge_is_planned_at_its_size():
    ops = Ops()
    x = ops.model.input([5000])
    row = ops.chosen(x, x)
    content = ops.model.build(ops("SUB", ops("RESHAPE", row, [-1, 1]), row))
    runner = on_device(content, "vulkan")
    assert_as_on_the_cpu(content, runner, [[floats(5000) - 0.99]])
    assert max(dispatch["bytes"] for dispatch in dispatches(runner)) < 1e6


def test_an_index_past_the_count_fails_as_on_the_cpu(backend):
    ops = Ops()
    content = ops.model.build(ops("GATHER", ops.chosen_input(), [3]))
    runner = on_device(content, backend)
    with pytest.raises(RuntimeError, match="gather index out of bounds"):
        runner(frame(3))
    assert_as_on_the_cpu(content, runner, [frame(4)])


def test_counts_that_must_agree_are_compared():
    ops = Ops()
    content = ops.model.build(ops("CONCATENATION", ops.chosen_input(), ops.chosen_input(), axis=1))
    runner = on_device(content, "reference")
    assert_as_on_the_cpu(content, runner, [frame(3) + frame(3)])
    with pytest.raises(RuntimeError, match="do not fit each other"):
        runner(frame(3) + frame(4))


def test_unique_takes_nan_for_a_value_of_its_own():
    ops = Ops()
    outputs = ops.several("UNIQUE", [ops.model.input([5])], ["float32", "int32"], idx_out_type=2)
    runner = on_device(ops.model.build(*outputs), "reference")
    values, places = runner([np.float32([-0.0, np.nan, 1, 0, np.nan])])
    np.testing.assert_array_equal(values, [0, np.nan, 1])
    assert places.tolist() == [0, 1, 2, 0, 1]


def test_a_counted_result_does_not_leave_a_composite():
    model = ModelBuilder()
    body = ModelBuilder(model)
    body.finish(body.op("WHERE", body.input([8], name="arg0"), shape=[-1, 1], dtype="int64"))
    found = model.op(
        "STABLEHLO_COMPOSITE",
        model.input([8]),
        shape=[-1, 1],
        dtype="int64",
        name="test.where",
        composite_attributes=[0],
        decomposition_subgraph_index=body.index,
    )
    runner = Runner(model.build(found), delegate("reference"), cpu=Cpu.BUILTIN)
    assert cpu_ops(runner) == ["STABLEHLO_COMPOSITE"]


@pytest.mark.parametrize("grows", [False, True])
def test_counts_within_a_loop(grows):
    """Each trip sums the first rows that it finds, as a map over a batch's images would."""

    def trip(graph, i, total, x, scores, trips):
        ops = Ops(graph)
        found = ops.chosen(x, ops("SUB", scores, ops("CAST", i)))
        end = ops.ints("MINIMUM", ops.length(found), ops.ints("ADD", i, [2]) if grows else [5])
        part = ops("SUM", ops("SLICE", found, [0, 0], ops.ints("CONCATENATION", end, [4])), [0])
        following = graph.op("ADD", i, np.int32(1), dtype="int32")
        return following, graph.op("ADD", total, part), x, scores, trips

    model = ModelBuilder()
    inputs = [
        model.input([4]),
        model.input([ROWS, 4]),
        model.input([ROWS]),
        model.input([], "int32"),
    ]
    state = [model.constant(np.int32(0)), *inputs]
    results = while_loop(
        model, state, lambda g, i, *rest: g.op("LESS", i, rest[-1], dtype="bool"), trip
    )
    content = model.build(results[1])
    runner = Runner(content, delegate("reference"), cpu=Cpu.BUILTIN)
    calls = [
        [floats(4), floats(ROWS, 4), 2.1 * floats(ROWS), np.array(n, np.int32)] for n in (3, 0, 1)
    ]
    assert_as_on_the_cpu(content, runner, calls)
    assert cpu_ops(runner) == []
    # A counter is no count, so shapes that follow one need a plan for each number of trips.
    assert partitions(runner)[0]["plans_made"] == (3 if grows else 1)


def sorted_rows(ops, x, _):
    k = ops.scalar(ops.ints("MINIMUM", ops.length(x), [9]))
    _, order = ops.several("TOPK_V2", [ops.column(x, 0), k], ["float32", "int32"])
    return ops("GATHER", x, order)


def distinct_rows(ops, x, _):
    rounded = ops("ROUND", ops.column(x, 1))
    values, places = ops.several("UNIQUE", [rounded], ["float32", "int32"], idx_out_type=2)
    numbered = ops("ADD", x, ops("EXPAND_DIMS", ops("CAST", places), [1]))
    return ops("CONCATENATION", ops("PACK", *[values] * 4, values_count=4, axis=1), numbered)


def numbered_rows(ops, x, _):
    numbers = ops.ints("RANGE", np.int32(0), ops.scalar(ops.length(x)), np.int32(1))
    numbers = ops.ints("FLOOR_DIV", [50], ops.ints("ADD", numbers, [1]))
    return ops("ADD", x, ops("TILE", ops("RESHAPE", ops("CAST", numbers), [-1, 1]), [1, 4]))


def padded_rows(ops, x, y):
    amounts = ops.ints("CONCATENATION", ops.length(y), [2, 0, 0])
    return ops("PADV2", x, ops.ints("RESHAPE", amounts, [2, 2]), np.float32(0.25))


def shuffled_columns(ops, x, _):
    # The host cannot unpack an empty tensor.
    x = ops("PAD", x, [[0, 1], [0, 0]])
    a, b, c, d = ops.several("UNPACK", [x], ["float32"] * 4, num=4, axis=1)
    return ops("TRANSPOSE", ops("PACK", d, a, c, b, values_count=4), [1, 0])


# Each takes two tensors [count, 4], and gives one.
COUNTED_STEPS = [
    lambda ops, x, _: ops.chosen(x, ops.column(x, 2)),
    lambda ops, x, y: ops("CONCATENATION", x, floats(1, 4), y),
    lambda ops, x, _: ops.rows(x, 1, [20]),
    lambda ops, x, _: ops.rows(x, -2, [-99], -1),
    lambda ops, x, y: ops.rows(x, 0, ops.length(y)),
    lambda ops, x, y: ops("SUB", x, ops("SUM", y, [0])),
    lambda ops, x, y: ops("MAXIMUM", x, ops("REDUCE_MAX", y, [0, 1])),
    lambda ops, x, _: ops("SUB", x, ops("MEAN", x, [0], keep_dims=True)),
    lambda ops, x, _: ops("REVERSE_V2", ops("LOG_SOFTMAX", x), [1]),
    lambda ops, x, _: ops("CUMSUM", x, np.int32(0), reverse=True),
    lambda ops, x, _: ops("RESHAPE", ops("RESHAPE", x, [-1, 2]), ops.ints("SHAPE", x, out_type=2)),
    lambda ops, x, _: ops("MUL", x, ops("FILL", ops.ints("SHAPE", x, out_type=2), np.float32(2))),
    sorted_rows,
    distinct_rows,
    numbered_rows,
    padded_rows,
    shuffled_columns,
]


def check_counted_graph(steps, engine):
    ops = Ops()
    tensors = [ops.chosen_input()]
    for step, other in steps:
        tensors.append(step(ops, tensors[-1], tensors[other % len(tensors)]))
    content = ops.model.build(tensors[-1], ops("TRANSPOSE", tensors[1], [1, 0]))
    runner, host = on_device(content, engine), Runner(content, cpu=Cpu.BUILTIN)
    for count in (3, 0, ROWS, 1, 30):
        values = [3 * floats(ROWS, 4, seed=count), frame(count)[1]]
        for actual, expected in zip(runner(values), host(values), strict=True):
            np.testing.assert_allclose(
                actual, expected, 1e-4, 1e-4 * size_of(expected), strict=True
            )
    return runner


@pytest.mark.parametrize("step", range(len(COUNTED_STEPS)))
def test_each_step_needs_one_plan(step):
    runner = check_counted_graph([(COUNTED_STEPS[1], 0), (COUNTED_STEPS[step], 0)], "reference")
    assert partitions(runner)[0]["plans_made"] == 1


@pytest.mark.parametrize(("engine", "examples"), [("reference", 60), ("vulkan", 3)])
def test_random_graphs_with_counts_match_the_host(engine, examples):
    steps = st.tuples(st.sampled_from(COUNTED_STEPS), st.integers(0, 3))

    @settings(
        max_examples=examples,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(steps, min_size=2, max_size=5))
    def check(steps):
        assert partitions(check_counted_graph(steps, engine))[0]["plans_made"] == 1

    check()
