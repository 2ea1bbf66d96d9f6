import numpy as np
import pytest

import litegpu
from cases import flex_options
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner
from support import (
    SAME,
    assert_right,
    cpu_ops,
    delegate,
    dispatches,
    floats,
    on_device,
    partitions,
    python,
    reasons,
    small_convnet,
    through_the_cpu,
)


def with_a_lookup_in_the_middle():
    model = ModelBuilder()
    x = model.op("ROUND", model.op("MUL", model.input([40]), 3.0))
    return model.build(model.op("ADD", through_the_cpu(model, x), x))


def test_an_unsupported_op_splits_the_graph_and_has_a_reason(backend):
    runner = on_device(content := with_a_lookup_in_the_middle(), backend, left=["HASHTABLE_LOOKUP"])
    assert_right(content, runner)
    assert len(partitions(runner)) == 2
    assert "no kernel" in reasons(runner)[0]


def test_profitable_placement_leaves_small_pieces_but_not_whole_models(backend):
    split = Runner(with_a_lookup_in_the_middle(), delegate(backend, placement="profitable"))
    assert cpu_ops(split) == ["MUL", "ROUND", "HASHTABLE_LOOKUP", "ADD"]
    assert "too small" in reasons(split)[0]
    on_device(small_convnet(), backend, placement="profitable")


def test_half_weights_are_folded_unless_the_cpu_reads_them(backend):
    model = ModelBuilder()
    weights, shared = (
        model.op("DEQUANTIZE", floats(*s).astype(np.float16), shape=s) for s in [(4, 1, 1, 3), (4,)]
    )
    x = model.op("CONV_2D", model.input([1, 2, 2, 3]), weights, shared, shape=[1, 2, 2, 4], **SAME)
    found = through_the_cpu(model, shared)
    runner = on_device(
        content := model.build(x, found), backend, left=["DEQUANTIZE", "HASHTABLE_LOOKUP"]
    )
    assert_right(content, runner)
    assert len(dispatches(runner)) == 1


@pytest.mark.parametrize(
    ("dtype", "quantization", "words"),
    [
        ("float64", None, ["'x'", "float64", "float32", "auto_cast=true"]),
        ("string", None, ["'x'", "string", "supported: float32"]),
    ],
)
def test_a_reason_names_the_tensor_and_what_would_do(backend, dtype, quantization, words):
    model = ModelBuilder()
    x = model.op("SLICE", model.input([4], dtype, quantization, name="x"), [1], [2], dtype=dtype)
    (reason,) = reasons(on_device(model.build(x), backend, left=["SLICE"]))
    assert all(word in reason for word in words), reason


@pytest.mark.parametrize("scale", [0.0, -1.0, float("nan")])
def test_invalid_scales_are_declined(scale):
    model = ModelBuilder()
    x = model.op("DEQUANTIZE", model.input([4], "int8", Quantization([scale])))
    assert "positive and finite" in reasons(on_device(model.build(x), "vulkan", ["DEQUANTIZE"]))[0]


@pytest.mark.parametrize("dtype", ["float64", "uint32", "uint64"])
def test_auto_cast_admits_wide_types(backend, dtype):
    model = ModelBuilder()
    x = model.op("CAST", model.input([5], dtype))
    runner = on_device(model.build(x), backend, auto_cast="true")
    assert runner([np.arange(5, dtype=dtype)])[0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "options",
    [b"\x01\x02\x03", flex_options("FlexErf", {"a": 1}).replace(b"\x18\x01", b"\x18\x81")],
)
def test_a_malformed_flex_op_is_declined(options):
    model = ModelBuilder()
    content = model.build(model.op("FlexErf", model.input([4]), custom=options))
    assert "NodeDef" in reasons(on_device(content, "vulkan", ["FlexErf"]))[0]


def test_a_loop_and_every_signature_are_delegated(backend):
    model = ModelBuilder()
    condition, body, other = (ModelBuilder(model) for _ in range(3))
    x = condition.input([4])
    condition.finish(
        condition.op("LESS", condition.op("SUM", x, [0], shape=[]), 50.0, dtype="bool")
    )
    body.finish(body.op("ADD", body.op("ABS", body.input([4])), 1.5))
    other.finish(other.op("TANH", other.input([4])), signature="other")
    looped = model.op("WHILE", model.input([4]), cond_subgraph_index=1, body_subgraph_index=2)
    content = model.build(looped, signature="main")
    for signature, plans in [("main", [1, 0]), ("other", [0, 1])]:
        runner = on_device(content, backend, signature=signature)
        assert_right(content, runner, signature=signature)
        assert [partition["plans_made"] for partition in partitions(runner)] == plans


def test_a_partition_that_cannot_be_planned_runs_on_the_hosts_kernels(backend, capfd):
    model = ModelBuilder()
    x, pair = model.input([1, -1, 1, 1]), {"shape": [2], "dtype": "int32"}
    shape = model.op("SHAPE", x, shape=[4], dtype="int32", out_type=2)
    x = model.op("RESIZE_NEAREST_NEIGHBOR", x, model.op("SLICE", shape, [1], [2], **pair))
    x = model.op("RESHAPE", model.op("SLICE", x, [0] * 4, [1] * 4), [1, 1, 1], shape=[1, 1, 1])
    state = model.tensor([1, 1], variable=True)
    x = model.op(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        x,
        floats(1, 1),
        floats(1, 1),
        floats(1),
        state,
        time_major=True,
        activation="TANH",
    )
    runner = on_device(content := model.build(x), backend, fallback="cpu")
    host = Runner(content, cpu=Cpu.BUILTIN)
    too_many = 2**22 + 1
    for rows, on_the_cpu in [(2, False), (too_many, True), (3, False)]:
        x = [floats(1, rows, 1, 1)]
        np.testing.assert_allclose(runner(x), host(x), atol=1e-5)
        assert bool(partitions(runner)[0]["fallback"]) == on_the_cpu
    assert capfd.readouterr().err.count("litegpu:") == 1
    with pytest.raises(RuntimeError, match="RESIZE_NEAREST_NEIGHBOR"):
        on_device(content, backend)([floats(1, too_many, 1, 1)])


def test_with_no_driver_the_model_runs_on_the_cpu_with_one_line():
    script = """
import litegpu, support
runner = support.Runner(support.small_convnet(), litegpu.load_delegate())
print(runner([support.floats(1, 8, 8, 3)])[0].shape)"""
    result = python("-c", script, VK_ICD_FILENAMES="/nowhere", OCL_ICD_VENDORS="/nowhere")
    (line,) = (line for line in result.stderr.splitlines() if "litegpu" in line)
    assert result.stdout == "(1, 16)\n"
    assert "Install" in line


def test_the_default_never_picks_a_software_device():
    device = litegpu.report(litegpu.load_delegate())["device"]
    assert device is None or device["kind"] != "software"
    with pytest.raises(litegpu.LitegpuError, match="no device matches"):
        litegpu.load_delegate(device="no such card", fallback="error")


@pytest.mark.parametrize(
    "node",
    [
        "m.op('PAD', x, [[0, 2**31 - 1]] * 2)",
        "m.op('TILE', x, [2**30, 2**30])",
        "m.op('BROADCAST_TO', x, [2**20, 2**20, 2, 2], version=2)",
        "m.op('ADD', x, m.tensor([2**15, 2**15], data=bytes(8)))",
    ],
)
def test_models_past_the_limits_are_refused_under_a_memory_cap(node):
    script = f"""
import resource, support
delegate, m = support.delegate("vulkan"), support.ModelBuilder()
x = m.input([2, 2])
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
support.Runner(m.build({node}), delegate)([support.floats(2, 2)])"""
    last = python("-c", script).stderr.strip().splitlines()[-1]
    assert last.startswith(("RuntimeError", "ValueError")) and "out of memory" not in last
