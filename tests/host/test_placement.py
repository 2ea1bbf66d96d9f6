"""Which pieces `placement=profitable` takes. A profile's costs are fixed, so no time counts."""

import numpy as np
import pytest

import litegpu
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner
from support import FAULTY, SAME, SHARED, delegate, floats, partitions, through_the_cpu


def planned(content, *shapes):
    plugin = litegpu.load_delegate(target="rtx3060", fallback="error")
    runner = Runner(content, plugin)
    runner.allocate([np.zeros(shape, np.float32) for shape in shapes])
    return runner


def graphs(runner):
    return litegpu.report(runner.delegate)["subgraphs"]


def loop_of_products(side, body_first=False):
    """Two loops deep where `body_first`, as the converter then lists the inner one first.

    No device has float64, so the loops stay on the CPU."""
    model = ModelBuilder()
    parts = [ModelBuilder(model) for _ in range(4 if body_first else 2)]
    for condition in parts[::2]:
        counter, _ = condition.input([], "int32"), condition.input([side, side])
        condition.finish(condition.op("LESS", counter, np.int32(10), dtype="bool"))

    def loop(graph, x, condition):
        outputs = [graph.tensor([], "int32"), graph.tensor([side, side])]
        indices = {"cond_subgraph_index": condition, "body_subgraph_index": condition + 1}
        graph.node("WHILE", [np.int32(0), x], outputs, **indices)
        return outputs[1]

    for body in parts[1::2]:
        counter, x = body.input([], "int32"), body.input([side, side])
        inner = body is parts[1]
        x = body.op("FULLY_CONNECTED", x, floats(side, side), None) if inner else loop(body, x, 1)
        counter = body.op("CAST", body.op("CAST", counter, dtype="float64"), dtype="int32")
        body.finish(body.op("ADD", counter, np.int32(1), dtype="int32"), x)
    return model.build(loop(model, model.input([side, side]), len(parts) - 1))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("side", "taken"), [(16, False), (512, True)])
def test_a_loops_body_must_pay_at_each_trip(side, taken, nested):
    _, condition, body, *_ = graphs(planned(loop_of_products(side, nested), (side, side)))
    assert "each trip of its WHILE, its partition is too small" in condition["nodes"][0]["reason"]
    assert len(body["partitions"]) == taken
    reason = (body["partitions"] if taken else body["nodes"])[0]["reason"]
    assert "each trip" in reason and ("large enough" if taken else "too small") in reason


def open_convnet_before_the_cpu():
    """No device has float64, so FILL stays on the CPU, and takes its size from the device."""
    model = ModelBuilder()
    x = model.input([1, -1, -1, 4])
    for channels in (4, 64, 64):
        weights = floats(64, 3, 3, channels) / channels
        x = model.op("CONV_2D", x, weights, floats(64), shape=[1, 1, 1, 64], **SAME)
    x = model.op("SUM", x, [0, 3], shape=[1, 1])
    shape = model.op("SHAPE", x, shape=[2], dtype="int32", out_type=2)
    return model.build(x, model.op("FILL", shape, np.float64(2), shape=[1, 1], dtype="float64"))


def test_open_sizes_are_judged_when_they_are_known():
    runner = planned(open_convnet_before_the_cpu(), (1, 1, 1, 4))
    for side, plans in [(2, 0), (256, 1), (1, 1), (300, 2)]:
        runner.allocate([floats(1, side, side, 4)])
        (partition,) = partitions(runner)
        assert bool(partition["stages"]) == (side > 2) == ("large enough" in partition["reason"])
        assert "present sizes" in partition["reason"] and partition["fallback"] is None
        assert partition["plans_made"] == plans


def assert_right_at(side, content, runner):
    values = [floats(1, side, side, 4)]
    for actual, expected in zip(runner(values), Runner(content)(values), strict=True):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_a_shape_that_the_hosts_kernel_folded_does_not_outlive_it(faults):
    content = open_convnet_before_the_cpu()
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"))
    for side, on_the_cpu in [(2, True), (3, False)]:
        faults.litegpu_test_refuse_all(b"vkCreateComputePipelines" if on_the_cpu else b"")
        assert_right_at(side, content, runner)
        assert bool(partitions(runner)[0]["fallback"]) == on_the_cpu


def test_results_stay_right_as_a_partition_moves_with_its_sizes(capfd):
    content = open_convnet_before_the_cpu()
    runner = Runner(content, delegate("vulkan", placement="profitable"))
    for side in (1, 80, 2):
        assert_right_at(side, content, runner)
    assert "litegpu:" not in capfd.readouterr().err


def test_a_size_that_is_a_value_is_judged_at_inference():
    model = ModelBuilder()
    found = through_the_cpu(model, model.input([8]))
    x = model.op("SLICE", model.input([8]), [0], model.input([1], "int32"), shape=[-1])
    content = model.build(found, model.op("NEG", x, shape=[-1]))
    runner = Runner(content, litegpu.load_delegate(target="rtx3060", fallback="error"))
    for size in (3, 0, 8):
        values = [floats(8), floats(8), np.array([size], np.int32)]
        assert runner(values)[1].tolist() == (-values[1][:size]).tolist()
    assert [partition["plans_made"] for partition in partitions(runner)] == [0]


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
def test_a_reported_network_with_open_sizes_runs_on_the_device():
    content = (SHARED / "cases/growth/profitable_open_shape.tflite").read_bytes()
    (graph,) = graphs(planned(content, (1, 256, 256, 3)))
    assert all(node["partition"] == 0 for node in graph["nodes"] if node["op"] == "CONV_2D")
    assert graph["partitions"][0]["stages"]
