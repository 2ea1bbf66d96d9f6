"""WHILE, IF and lists on the device. The conformance cases have the plainer forms."""

import contextlib
import os
import signal
import threading

import numpy as np
import pytest

import litegpu
from bench.loops import call, lstm, while_loop, with_row
from cases import flex_options
from compiled import CompiledRunner, environment
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import (
    FAULTY,
    SHARED,
    delegate,
    dispatches,
    floats,
    left_by_report,
    on_device,
    partitions,
    python,
    reasons,
)

INT = {"dtype": "int32"}
ZERO = np.int32(0)


def below(limit):
    return lambda graph, i, *_: graph.op("LESS", i, np.int32(limit), dtype="bool")


def below_the_last(graph, i, *state):
    return graph.op("LESS", i, state[-1], dtype="bool")


def plus(graph, i, amount=1):
    return graph.op("ADD", i, np.int32(amount), **INT)


def packed(graph, *elements):
    elements = [np.int32(0) if x is None else x for x in elements]
    return graph.op("PACK", *elements, shape=[len(elements)], values_count=len(elements), **INT)


def assert_as_the_host(content, runner, *calls, limit=1e-5):
    host = Runner(content, cpu=Cpu.REFERENCE)
    for values in calls:
        for actual, wanted in zip(runner(values), host(values), strict=True):
            np.testing.assert_allclose(actual, wanted, limit, limit, strict=True)


def plans_made(runner):
    return [partition["plans_made"] for partition in partitions(runner)]


def planned(content, **options):
    runner = Runner(content, litegpu.load_delegate(target="rtx3060", fallback="error", **options))
    runner.allocate()
    return runner


def test_a_step_of_an_lstm_is_one_dispatch_and_a_warm_call_makes_no_plan(backend):
    content = lstm(100, 2, 5, 8)
    runner = on_device(content, backend)
    assert_as_the_host(content, runner, *([floats(100, 2, 5, seed=seed)] for seed in range(2)))
    assert plans_made(runner) == [1]
    assert len(dispatches(runner)) <= 100 + 5


def test_a_long_lstm_is_right(backend):
    content = lstm(1234, 1, 3, 4)
    assert_as_the_host(content, on_device(content, backend), [floats(1234, 1, 3)])


def builtin_lstm(steps):
    """Both directions, with state that lasts from call to call."""
    model = ModelBuilder()
    x, outputs = model.input([2, steps, 3]), [model.tensor([2, steps, 4]) for _ in range(2)]
    shapes = [*[(4, 3)] * 4, *[(4, 4)] * 4, *[None] * 3, *[(4,)] * 4, None, None] * 2
    weights = [shape and floats(*shape, seed=seed) / 2 for seed, shape in enumerate(shapes)]
    operands = [x, *weights, *(model.tensor([2, 4], variable=True) for _ in range(4)), *[None] * 9]
    options = {"activation": "TANH", "time_major": False}
    model.node("BIDIRECTIONAL_SEQUENCE_LSTM", operands, outputs, **options)
    return model.build(*outputs)


@pytest.mark.parametrize("engine", ["vulkan", "reference"])
def test_a_long_builtin_lstm_is_right(engine):
    content, calls = builtin_lstm(777), ([floats(2, 777, 3, seed=seed)] for seed in range(2))
    assert_as_the_host(content, on_device(content, engine), *calls)


def test_a_builtin_lstms_plan_does_not_grow_with_its_steps():
    assert len(dispatches(planned(builtin_lstm(100_000), placement="all"))) < 500


def test_a_plan_does_not_grow_with_the_trips():
    short, long = (planned(lstm(steps, 1, 4, 4), placement="all") for steps in (1000, 100_000))
    assert len(dispatches(short)) < 200 and len(dispatches(long)) < 200


@pytest.mark.parametrize("steps", [7, 900])
@pytest.mark.parametrize("trips_are_input", [False, True])
def test_a_loop_may_run_backwards_over_part_of_another_axis(steps, trips_are_input):
    def body(graph, i, out, x, end):
        bounds = packed(graph, None, i), packed(graph, None, plus(graph, i))
        masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
        row = graph.op("STRIDED_SLICE", x, *bounds, [1, 1], shape=[2, 3], **masks)
        row = graph.op("BATCH_MATMUL", row, floats(3, 4), shape=[2, 4])
        row = graph.op("RESHAPE", row, [2, 1, 4], shape=[2, 1, 4])
        start = packed(graph, None, plus(graph, i, -1), None)
        return plus(graph, i, -1), graph.op("DYNAMIC_UPDATE_SLICE", out, row, start), x, end

    def condition(graph, i, *state):
        return graph.op("GREATER", i, state[-1], dtype="bool")

    model = ModelBuilder()
    state = [np.int32(steps - 1), model.input([2, steps, 4]), model.input([2, steps, 3])]
    end = model.input([], "int32") if trips_are_input else np.int32(2)
    content = model.build(*while_loop(model, [*state, end], condition, body)[:2])
    values = [floats(2, steps, 4), floats(2, steps, 3), np.array(2, np.int32)]
    assert_as_the_host(content, on_device(content, "vulkan"), values[: 2 + trips_are_input])


def test_a_number_of_trips_that_is_an_input_needs_one_plan(backend):
    def body(graph, i, rows, x, trips):
        x = graph.op("ADD", graph.op("MUL", x, 0.9), floats(2, 4))
        return plus(graph, i), with_row(graph, rows, i, x), x, trips

    model = ModelBuilder()
    state = [ZERO, floats(80, 2, 4), model.input([2, 4]), model.input([], "int32")]
    content = model.build(*while_loop(model, state, below_the_last, body)[:3])
    runner = on_device(content, backend)
    calls = [[floats(2, 4), np.array(trips, np.int32)] for trips in (3, 80, 0, 73, -5)]
    assert_as_the_host(content, runner, *calls)
    assert plans_made(runner) == [1]
    with pytest.raises(RuntimeError, match="Invalid begin and size"):
        runner([floats(2, 4), np.array(81, np.int32)])


def test_carried_tensors_may_trade_places(backend):
    def rotate(graph, i, a, b, c, trips):
        return plus(graph, i), c, a, b, trips

    model = ModelBuilder()
    state = [ZERO, *(model.input([5]) for _ in range(3)), model.input([], "int32")]
    content = model.build(*while_loop(model, state, below_the_last, rotate)[1:4])
    rows, runner = floats(3, 5), on_device(content, backend)
    for trips in (1, 8):
        actual = runner([*rows, np.array(trips, np.int32)])
        np.testing.assert_array_equal(actual, np.roll(rows, trips, 0))


def window(graph, x, begin, length):
    bounds = packed(graph, begin), packed(graph, plus(graph, begin, length))
    return graph.op("STRIDED_SLICE", x, *bounds, [1], shape=[-1, 2])


def test_a_window_moves_with_one_plan_and_is_cut_short_at_the_ends(backend):
    model = ModelBuilder()
    content = model.build(window(model, model.input([9, 2]), model.input([], "int32"), 3))
    runner = on_device(content, backend)
    # Those at the ends take one plan for their bounds, and one each.
    for starts, plans in [(range(7), 1), ([7, -4], 4), ([1, 7, 5], 4)]:
        assert_as_the_host(
            content, runner, *([floats(9, 2), np.array(i, np.int32)] for i in starts)
        )
        assert plans_made(runner) == [plans]


@pytest.mark.parametrize("length", [18, 2402])
def test_a_loop_over_windows_of_which_the_last_is_short(length):
    def body(graph, i, total, x):
        rows = window(graph, x, graph.op("MUL", i, np.int32(4), **INT), 4)
        return plus(graph, i), graph.op("ADD", total, graph.op("MEAN", rows, [0], shape=[2])), x

    model = ModelBuilder()
    state = [ZERO, floats(2), model.input([length, 2])]
    content = model.build(while_loop(model, state, below(length // 4 + 1), body)[1])
    runner = on_device(content, "vulkan")
    assert_as_the_host(content, runner, *[[floats(length, 2)]] * 2, limit=1e-4)
    assert plans_made(runner) == [1]


def until_large(model, x, grow):
    def condition(graph, x):
        return graph.op("LESS", graph.op("SUM", x, [0], shape=[]), 50.0, dtype="bool")

    return while_loop(model, [x], condition, grow)[0]


def test_a_shape_that_grows_until_a_value_stops_it_stays_with_the_host():
    model = ModelBuilder()
    content = model.build(
        until_large(
            model,
            model.input([-1]),
            lambda graph, x: graph.op("CONCATENATION", x, [7.0], shape=[-1]),
        )
    )
    runner = on_device(content, "vulkan", ["WHILE"])
    assert "as values decide" in reasons(runner)[0]
    assert_as_the_host(content, runner, [floats(3)], [floats(2) + 20])


def test_a_shape_that_grows_for_too_many_trips_moves_to_the_hosts_kernels():
    def body(graph, i, x, trips):
        return plus(graph, i), graph.op("CONCATENATION", x, [7.0], shape=[-1]), trips

    model = ModelBuilder()
    state = [ZERO, model.input([-1]), model.input([], "int32")]
    content = model.build(while_loop(model, state, below_the_last, body)[1])
    runner = Runner(content, delegate("vulkan", fallback="cpu"))
    for trips, on_the_cpu in [(3, False), (5000, True), (5, False)]:
        assert_as_the_host(content, runner, [floats(2), np.array(trips, np.int32)])
        assert bool(partitions(runner)[0]["fallback"]) == on_the_cpu


def test_compiled_model_runs_loops_on_its_own_buffers(backend):
    model = ModelBuilder()
    content = model.build(until_large(model, model.input([4]), lambda g, x: g.op("MUL", x, 1.5)))
    runner = CompiledRunner(content, environment(backend), None)
    assert_as_the_host(content, runner, *([np.full(4, x, np.float32)] for x in (1, 99, 0.01)))
    assert left_by_report(runner) == [] and partitions(runner)[0]["stages"]


def test_an_op_of_the_cpu_keeps_its_loop_there_and_the_rest_of_the_body_is_delegated():
    def body(graph, x):
        wide = graph.op("CAST", graph.op("ABS", x), dtype="float64")
        return graph.op("ADD", graph.op("CAST", wide), 1.5)

    model = ModelBuilder()
    content = model.build(until_large(model, model.input([4]), body))
    runner = on_device(content, "vulkan", ["WHILE"])
    assert "in its subgraph, node 1 (CAST)" in reasons(runner)[0]
    assert left_by_report(runner) == ["WHILE", "CAST", "CAST"]
    assert_as_the_host(content, runner, [floats(4)])


def test_a_branch_in_a_loop_and_a_loop_in_a_branch(backend):
    def grown(graph, x):
        return until_large(graph, x, lambda inner, y: inner.op("ADD", inner.op("ABS", y), 1.5))

    def body(graph, i, x):
        negative = graph.op("LESS", graph.op("REDUCE_MIN", x, [0], shape=[]), 0.0, dtype="bool")
        shrunk = call(graph, lambda inner, y: inner.op("SUB", y, floats(4) + 9), [x])
        sides = {"then_subgraph_index": call(graph, grown, [x]), "else_subgraph_index": shrunk}
        return plus(graph, i), graph.op("IF", negative, x, shape=[4], **sides)

    model = ModelBuilder()
    state = [ZERO, model.input([4]), model.input([], "int32")]
    last = while_loop(model, state, below_the_last, lambda g, i, x, n: (*body(g, i, x), n))
    content = model.build(last[1])
    runner = on_device(content, backend)
    assert_as_the_host(content, runner, *([floats(4), np.array(n, np.int32)] for n in (1, 2, 7)))
    assert plans_made(runner) == [1]
    assert all(step["seconds"] >= 0 for step in dispatches(runner, times=True))


def test_an_overflow_in_float16_before_a_loop_does_not_make_it_endless(capfd):
    def condition(graph, _, x):
        return graph.op("GREATER", graph.op("REDUCE_MAX", x, [0, 1], shape=[]), 1.0, dtype="bool")

    model = ModelBuilder()
    x = model.input([32, 32])
    for scale in (1e4, 1):
        x = model.op("FULLY_CONNECTED", x, np.abs(floats(32, 32)) * scale, None)
    trips, _ = while_loop(
        model, [ZERO, x], condition, lambda graph, i, x: (plus(graph, i), graph.op("SUB", x, 2e6))
    )
    content = model.build(trips)
    runner = on_device(content, "vulkan", precision="fp16")
    assert_as_the_host(content, runner, [np.abs(floats(32, 32)) + 1])
    assert "too large for float16" in capfd.readouterr().err


def interrupt_an_endless_loop(engine):
    model = ModelBuilder()
    content = model.build(until_large(model, model.input([4]), lambda g, x: g.op("MUL", x, 2.0)))
    runner = on_device(content, engine)
    assert_as_the_host(content, runner, [np.ones(4, np.float32)])
    # A background job starts out ignoring the signal, and notebooks set a handler for each cell.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    # The call fails, and Python acts on the signal as soon as it has.
    with pytest.raises(KeyboardInterrupt), contextlib.suppress(RuntimeError):
        runner([np.zeros(4, np.float32)])
    assert_as_the_host(content, runner, [np.ones(4, np.float32)])


@pytest.mark.parametrize("engine", ["vulkan", "opencl", "reference"])
def test_ctrl_c_ends_a_loop_that_never_does(engine):
    done = python("-c", f"import test_loops; test_loops.interrupt_an_endless_loop({engine!r})")
    assert done.returncode == 0, done.stderr


def cancel_from_a_handler_that_does_not_raise():
    model = ModelBuilder()
    content = model.build(until_large(model, model.input([4]), lambda g, x: g.op("MUL", x, 2.0)))
    runner = on_device(content, "vulkan")
    assert_as_the_host(content, runner, [np.ones(4, np.float32)])
    handled, cancelled = threading.Event(), threading.Event()
    signal.signal(signal.SIGINT, lambda *_: handled.set())

    def signal_twice_and_cancel():
        for _ in range(2):
            os.kill(os.getpid(), signal.SIGINT)
            handled.wait()
            handled.clear()
        cancelled.set()
        while cancelled.is_set():
            litegpu.cancel(runner.delegate)

    (thread := threading.Timer(0.3, signal_twice_and_cancel)).start()
    with pytest.raises(RuntimeError, match="interrupted"):
        runner([np.zeros(4, np.float32)])
    assert cancelled.is_set()
    cancelled.clear()
    thread.join()
    assert_as_the_host(content, runner, [np.ones(4, np.float32)])


def test_a_loop_outlasts_a_graceful_handler_until_it_is_cancelled():
    done = python("-c", "import test_loops as t; t.cancel_from_a_handler_that_does_not_raise()")
    assert done.returncode == 0, done.stderr


def passing_on():
    """A loop gives back one of its inputs as it is, and a later node reads that."""
    model = ModelBuilder()
    x = model.op("ABS", model.input([-1, 40]), shape=[-1, 40])
    state = [ZERO, model.op("NEG", x, shape=[-1, 40]), x, model.input([], "int32")]
    _, total, same, _ = while_loop(
        model, state, below_the_last, lambda g, i, y, x, n: (plus(g, i), g.op("ADD", y, x), x, n)
    )
    return model.build(model.op("MUL", total, same, shape=[-1, 40]))


def passing_calls():
    return [[floats(rows, 40), np.array(n, np.int32)] for rows, n in [(2, 3), (90, 5), (90, 0)]]


def test_the_hosts_kernels_can_run_a_partition_with_a_loop(faults):
    runner = Runner(passing_on(), delegate("vulkan", FAULTY, fallback="cpu"))
    faults.litegpu_test_refuse_all(b"vkCreateComputePipelines")
    assert_as_the_host(passing_on(), runner, *passing_calls())
    assert partitions(runner)[0]["fallback"]


def test_a_submission_that_is_dropped_within_a_loop_does_no_harm(faults, capfd):
    runner = Runner(passing_on(), delegate("vulkan", FAULTY, fallback="cpu"))
    assert_as_the_host(passing_on(), runner, passing_calls()[1])
    faults.litegpu_test_drop_submission(3)
    assert_as_the_host(passing_on(), runner, *passing_calls()[1:])
    assert capfd.readouterr().err.count("litegpu:") == 1


def list_op(graph, op, *inputs, shape=(), dtype="variant", **attributes):
    options = flex_options(f"FlexTensorList{op}", attributes)
    return graph.op(f"FlexTensorList{op}", *inputs, shape=shape, dtype=dtype, custom=options)


def running_sums(trips_are_input):
    """Reads one list and writes another, whose length is an input and whose shape is open."""

    def body(graph, i, sums, rows, total, trips):
        row = list_op(graph, "GetItem", rows, i, [-1], shape=[2], **INT)
        total = graph.op("ADD", total, row, **INT)
        return plus(graph, i), list_op(graph, "SetItem", sums, i, total), rows, total, trips

    model, element = ModelBuilder(), {"element_dtype": "int32"}
    x = model.input([-1, 2], "int32")
    shape = model.op("SHAPE", x, shape=[2], out_type=2, **INT)
    length = model.op("GATHER", shape, ZERO, shape=[], **INT)
    sums = list_op(model, "Reserve", [-1], length, **element)
    rows = list_op(model, "FromTensor", model.op("NEG", x, shape=[-1, 2], **INT), [2], **element)
    trips = model.input([], "int32") if trips_are_input else length
    state = [ZERO, sums, rows, np.zeros(2, np.int32), trips]
    sums = while_loop(model, state, below_the_last, body)[1]
    return model.build(list_op(model, "Stack", sums, [-1], shape=[-1, 2], **INT))


@pytest.mark.parametrize("trips_are_input", [False, True])
def test_a_loop_reads_and_writes_lists(backend, trips_are_input):
    runner = on_device(running_sums(trips_are_input), backend)
    for length in (5, 1500):
        x = (floats(length, 2) * 99).astype(np.int32)
        wanted = np.cumsum(-x, 0, np.int32)
        if trips_are_input:
            wanted[-2:] = 0
        (actual,) = runner([x, np.array(length - 2, np.int32)][: 1 + trips_are_input])
        np.testing.assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize(("sizes", "taken"), [((4, 1, 4, 4), False), ((100, 1, 16, 32), True)])
def test_a_signature_with_a_loop_must_pay(sizes, taken):
    runner = planned(lstm(*sizes))
    assert len(partitions(runner)) == taken
    assert taken or "its partition is too small" in reasons(runner)[0]


def test_a_small_loop_that_reads_its_condition_does_not_keep_its_neighbours_from_the_device():
    model = ModelBuilder()
    x = model.op("FULLY_CONNECTED", model.input([512, 512]), floats(512, 512), None)
    x = model.op("SUM", x, [0], shape=[512])
    runner = planned(model.build(until_large(model, x, lambda graph, x: graph.op("ADD", x, 1.0))))
    assert left_by_report(runner) == ["WHILE"] and len(partitions(runner)) == 1
    assert "over all its trips, it is too small" in reasons(runner)[0]


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
@pytest.mark.parametrize(
    "name",
    [
        "flex_tensorlist_lstm",
        "keras_gru_while",
        "keras_lstm_replans",
        pytest.param("nms_padded_nested_while", marks=pytest.mark.extended),
    ],
)
def test_a_converted_model_is_one_partition_with_one_plan(name, backend):
    path = SHARED / "cases/control" / name
    runner = on_device(path.with_suffix(".tflite").read_bytes(), backend)
    with np.load(path.with_suffix(".npz")) as case:
        for _ in range(2):
            outputs = runner([case[f"in{i}"] for i in range(len(runner.inputs))])
            for i, actual in enumerate(outputs):
                np.testing.assert_allclose(actual, case[f"out{i}"], atol=1e-5, strict=True)
    assert plans_made(runner) == [1] and left_by_report(runner) == []
