"""Resource variables, which litegpu holds in the host's place."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import InterpreterWithCustomOps
from ai_edge_litert.pywrap_genai_ops import GenAIOpsRegisterer
from flatbuffers import flexbuffers

import litegpu
from compiled import Compiled, environment
from litegpu.runner import Cpu, Runner
from streams import Stateful, running_sum, streaming_convolution
from support import FAULTY, SAME, delegate, floats, left_by_report, partitions, reasons

MIB_OF_FLOATS = 2**18


def chunk(call):
    return [floats(1, 2, 1, 4, seed=call)]


def assert_same_call(runner, host, values, signature=None):
    if signature:
        runner.select(signature)
        host.select(signature)
    for actual, wanted in zip(runner(values), host(values), strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-5, 1e-5, strict=True)


def assert_same_sums(runner, content, signatures=("add", "add", "set", "add", "set", "add")):
    host = Runner(content, cpu=Cpu.REFERENCE)
    for call, signature in enumerate(signatures):
        assert_same_call(runner, host, [floats(1, seed=call)], signature)


def test_a_stream_is_right_over_100_calls_and_stays_on_the_device(backend):
    content = streaming_convolution()
    runner, host = Runner(content, delegate(backend)), Runner(content, cpu=Cpu.REFERENCE)
    for call in range(100):
        assert_same_call(runner, host, chunk(call))
    assert left_by_report(runner) == ["CALL_ONCE"]
    (main,) = partitions(runner)
    assert main["plans_made"] == 1 and main["stages"]
    assert main["copied_in_bytes"] == chunk(0)[0].nbytes
    assert litegpu.report(runner.delegate)["resident_copied_in_bytes"] == 12 * 4 + 4


def test_interpreters_on_one_delegate_have_their_own(backend):
    content, plugin = streaming_convolution(), delegate(backend)
    pairs = [(Runner(content, plugin), Runner(content, cpu=Cpu.REFERENCE)) for _ in range(2)]
    for call in range(30):
        assert_same_call(*pairs[call % 3 // 2], chunk(call))
        if call == 15:
            del pairs[0]
            pairs.append((Runner(content, plugin), Runner(content, cpu=Cpu.REFERENCE)))


@pytest.mark.parametrize("size", [4, MIB_OF_FLOATS + 1])
def test_signatures_share_them(backend, size):
    content = running_sum(size)
    runner = Runner(content, delegate(backend))
    assert_same_sums(runner, content)
    assert left_by_report(runner) == ["CALL_ONCE"] * 2
    crossing = partitions(runner)[0]["copied_out_bytes"]
    assert crossing == (32 if size == 4 else 16)
    assert litegpu.report(runner.delegate)["resident_copied_out_bytes"] == 0


def test_compiled_models_have_their_own(backend):
    content, shared = running_sum(), environment(backend)
    pairs = [(Compiled(content, shared), Compiled(content)) for _ in range(2)]
    for call, signature in enumerate([0, 0, 0, 1, 0, 0, 1, 1, 0, 0]):
        for model in pairs[call % 2]:
            model.select(signature)
        assert_same_call(*pairs[call % 2], [floats(1, seed=call)])
    assert set(left_by_report(pairs[0][0])) == {"CALL_ONCE"}


def test_a_row_of_a_large_variable_is_written_in_place(backend):
    model, shape = Stateful(), [1025, 256]
    model.initialize(rows=floats(*shape))
    row, starts = model.input([1, 256]), model.input([2], "int32")
    rows = model.op("DYNAMIC_UPDATE_SLICE", model.read("rows", shape), row, starts)
    model.assign("rows", rows)
    content = model.build(model.op("SLICE", rows, [0, 0], [4, 2], shape=[4, 2]))
    runner, host = Runner(content, delegate(backend)), Runner(content, cpu=Cpu.REFERENCE)
    for call in range(4):
        assert_same_call(runner, host, [floats(1, 256, seed=call), np.int32([call, 0])])
    (stage,) = partitions(runner)[0]["stages"]
    assert sum(dispatch["bytes"] for dispatch in stage["dispatches"]) < 4 * 4 * 256


def test_a_node_on_the_cpu_may_stand_between_a_read_and_an_assignment(backend):
    model = Stateful()
    model.initialize(sum=floats(4))
    handle = model.handle("sum")
    old = model.op("ADD", model.op("READ_VARIABLE", handle, shape=[4]), model.input([4]))
    wide = model.op("CAST", model.op("CAST", old, dtype="float64"))
    model.node("ASSIGN_VARIABLE", [handle, model.op("NEG", wide)], [])
    content = model.build(model.op("READ_VARIABLE", handle, shape=[4]))
    runner, host = Runner(content, delegate(backend)), Runner(content, cpu=Cpu.REFERENCE)
    for call in range(4):
        assert_same_call(runner, host, [floats(4, seed=call)])
    assert left_by_report(runner) == ["CALL_ONCE", "CAST", "CAST"]


def read_with_another_shape(model):
    return model.op("ADD", model.read("sum", [2, 2]), model.input([1]))


def read_by_number(model):
    return model.op("ADD", model.op("READ_VARIABLE", np.int32([0]), shape=[4]), model.input([1]))


@pytest.mark.parametrize("user", [read_with_another_shape, read_by_number])
def test_one_user_on_the_cpu_keeps_the_variable_there(user):
    content = running_sum(more=user)
    runner = Runner(content, delegate("vulkan"), cpu=Cpu.BUILTIN)
    assert_same_sums(runner, content, ["add", "third", "set", "third", "add", "third"])
    assert left_by_report(runner).count("ASSIGN_VARIABLE") == 3
    assert "variable 'sum' stays on the CPU" in reasons(runner)[1]


def test_a_variable_that_grows_stays_on_the_cpu():
    model = Stateful()
    model.initialize(seen=np.float32(1))
    flat = model.op("RESHAPE", model.read("seen", []), [-1])
    model.assign("seen", seen := model.op("CONCATENATION", flat, model.input([1]), axis=0))
    content = model.build(seen)
    runner = Runner(content, delegate("vulkan"), cpu=Cpu.BUILTIN)
    host = Runner(content, cpu=Cpu.REFERENCE)
    for call in range(3):
        assert_same_call(runner, host, [floats(1, seed=call)])
    assert "READ_VARIABLE" in left_by_report(runner)


def test_a_read_before_any_assignment_is_an_error():
    model = Stateful()
    content = model.build(model.op("ADD", model.read("late", [4]), model.input([4])))
    with pytest.raises(RuntimeError, match="variable 'late' is read before it is assigned"):
        Runner(content, delegate("vulkan", fallback="cpu"))([floats(4)])


def test_a_variable_that_takes_values_of_open_size_stays_with_the_host():
    model = Stateful()
    model.initialize(last=floats(4))
    before = model.op("NEG", model.read("last", [4]))
    model.assign("last", model.input([-1]))
    content = model.build(before)
    runner, host = Runner(content, delegate("vulkan")), Runner(content, cpu=Cpu.REFERENCE)
    for size in (4, 3, 4):
        np.testing.assert_array_equal(runner([floats(size)]), host([floats(size)]))


def test_a_resize_that_changes_a_variables_fixed_size_is_an_error():
    model = Stateful()
    model.initialize(last=floats(4))
    before = model.op("NEG", model.read("last", [4]))
    model.assign("last", model.input([4]))
    runner = Runner(model.build(before), delegate("vulkan", fallback="cpu"))
    np.testing.assert_array_equal(runner([floats(4, seed=1)]), [-floats(4)])
    with pytest.raises(RuntimeError, match=r"read as \[4\] cannot take \[3\]"):
        runner([floats(3)])
    np.testing.assert_array_equal(runner([floats(4)]), [-floats(4, seed=1)])


def test_state_lasts_through_resizing_and_shapes_that_depend_on_values(backend):
    model = Stateful()
    model.initialize(sum=floats(1), count=np.int32([1]))
    count = model.op("ADD", model.read("count", [1], "int32"), np.int32(1), dtype="int32")
    model.assign("count", count)
    part = model.op("SLICE", model.input([-1]), [0], count, shape=[-1])
    total = model.op("ADD", model.read("sum", [1]), model.op("SUM", part, [0], shape=[]))
    model.assign("sum", total)
    content = model.build(total, part)
    runner, host = Runner(content, delegate(backend)), Runner(content, cpu=Cpu.REFERENCE)
    for size in (8, 8, 9):
        assert_same_call(runner, host, [floats(size)])
    assert len(partitions(runner)[0]["stages"]) == 2


def test_a_call_that_a_guard_repeats_advances_the_state_once():
    model = Stateful()
    model.initialize(sum=floats(4, 32))
    hidden = model.op("FULLY_CONNECTED", model.input([4, 32]), floats(32, 32), None)
    step = model.op("FULLY_CONNECTED", hidden, floats(32, 32, seed=1), None)
    model.assign("sum", total := model.op("ADD", model.read("sum", [4, 32]), step))
    content = model.build(total)
    runner = Runner(content, delegate("vulkan", precision="fp16"))
    host = Runner(content, cpu=Cpu.REFERENCE)
    for scale in (1, 1e6, 1):
        (actual,), (wanted,) = (one([floats(4, 32) * scale]) for one in (runner, host))
        np.testing.assert_allclose(actual, wanted, atol=0.01 * np.abs(wanted).max())
    assert partitions(runner)[0]["plans_made"] > 1


@pytest.mark.parametrize("backend", ["vulkan", "opencl", "auto"])
def test_a_stream_goes_on_after_its_device_fails(backend, faults, capfd):
    content = streaming_convolution()
    runner = Runner(content, delegate(backend, FAULTY, fallback="cpu"))
    host = Runner(content, cpu=Cpu.REFERENCE)
    for call in range(100):
        faults.litegpu_test_drop_submission(0 if call == 50 else -1)
        assert_same_call(runner, host, chunk(call))
    assert capfd.readouterr().err.count("litegpu:") == 1
    assert litegpu.report(runner.delegate)["resident_copied_out_bytes"] == 0
    assert bool(partitions(runner)[0]["fallback"]) == (backend != "auto")


def test_every_failed_call_keeps_the_state(faults):
    content = running_sum()

    def attempt(failing):
        before = faults.litegpu_test_live_objects()
        faults.litegpu_test_fail_call(failing)
        assert_same_sums(Runner(content, delegate("vulkan", FAULTY, fallback="cpu")), content)
        assert faults.litegpu_test_live_objects() == before, f"call {failing}"
        return faults.litegpu_test_fail_call(-1)

    for failing in range(0, attempt(-1), 5):
        attempt(failing)


@pytest.mark.parametrize("size", [MIB_OF_FLOATS, MIB_OF_FLOATS + 1])
def test_a_lost_device_takes_only_large_state_with_it(faults, size):
    content, one = running_sum(size), [np.float32([1])]
    runner = Runner(content, delegate("vulkan", FAULTY, fallback="cpu"))
    runner(one)
    faults.litegpu_test_hang(True)
    if size == MIB_OF_FLOATS:
        np.testing.assert_array_equal(runner(one), [[3] * 4])
        return
    for _ in range(2):
        with pytest.raises(RuntimeError, match="the only copy of a buffer of 1048580 bytes"):
            runner(one)


def test_a_tiny_stream_is_left_to_the_host_whole():
    content = streaming_convolution()
    runner = Runner(content, delegate("vulkan", placement="profitable"))
    host = Runner(content, cpu=Cpu.REFERENCE)
    for call in range(3):
        assert_same_call(runner, host, chunk(call))
    assert not partitions(runner)
    assert "large enough to pay" in reasons(runner)[1]


def test_a_signature_that_does_not_pay_shares_the_variable_of_one_that_does():
    def heavy(model):
        x = model.op("MUL", model.read("sum", [4]), model.input([1]))
        x = model.op("TILE", x, [2**16], shape=[2**18])
        x, shape = model.op("RESHAPE", x, [1, 64, 64, 64], shape=[1, 64, 64, 64]), [1, 64, 64, 512]
        x = model.op("CONV_2D", x, floats(512, 7, 7, 64), floats(512), shape=shape, **SAME)
        return model.op("MEAN", x, [0, 1, 2, 3], shape=[])

    content = running_sum(more=heavy)
    runner = Runner(content, delegate("vulkan", placement="profitable"))
    assert_same_sums(runner, content, ["add", "set", "add"])
    assert "ADD" in left_by_report(runner) and "ASSIGN_VARIABLE" not in left_by_report(runner)
    assert not any(partition["stages"] for partition in partitions(runner))


def loop(model, trips, operands, step):
    """`step(body, counter, *arguments)` gives the next values of `operands`."""
    like = [model.graph.tensors[tensor] for tensor in operands]
    graphs = [Stateful(model) for _ in range(2)]
    ports = [[graph.input([], "int32"), *map(graph.input_like, like)] for graph in graphs]
    condition, body = graphs
    condition.finish(condition.op("LESS", ports[0][0], np.int32(trips), dtype="bool"))
    body.finish(body.op("ADD", ports[1][0], np.int32(1), dtype="int32"), *step(body, *ports[1]))
    results = [model.tensor([], "int32"), *map(model.tensor_like, like)]
    indices = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    model.node("WHILE", [np.int32(0), *operands], results, **indices)
    return results[1:]


def decay(model, handle, x):
    old = model.op("READ_VARIABLE", handle, shape=[4])
    new = model.op("ADD", model.op("MUL", old, np.float32(0.9)), x)
    model.node("ASSIGN_VARIABLE", [handle, new], [])
    return model.op("SUB", old, x)


def named_in_a_loop(model, x):
    return loop(model, 3, [x], lambda body, _, x: [decay(body, body.handle("v"), x)])[0]


def passed_through_nested_loops(model, x):
    def outer(body, _, handle, x):
        return loop(body, 2, [handle, x], lambda inner, _, h, x: [h, decay(inner, h, x)])

    handle, y = loop(model, 2, [model.handle("v"), x], outer)
    return decay(model, handle, y)


def only_read_in_a_long_loop(model, x):
    def step(body, _, x):
        return [body.op("TANH", body.op("ADD", x, body.read("v", [4])))]

    return decay(model, model.handle("v"), loop(model, 40, [x], step)[0])


def assigned_in_one_branch(model, x):
    branches = [Stateful(model) for _ in range(2)]
    for assigns, branch in zip((True, False), branches, strict=True):
        handle, y = branch.input([], "resource"), branch.input([4])
        branch.finish(decay(branch, handle, y) if assigns else branch.op("NEG", y))
    positive = model.op("GREATER", model.op("SUM", x, [0], shape=[]), np.float32(0), dtype="bool")
    indices = {"then_subgraph_index": branches[0].index, "else_subgraph_index": branches[1].index}
    return model.op("IF", positive, model.handle("v"), x, shape=[4], **indices)


def in_a_loop_on_the_cpu(model, x):
    def step(body, _, x):
        x = body.op("CAST", body.op("CAST", x, dtype="float64"))
        return [decay(body, body.handle("v"), x)]

    return loop(model, 3, [x], step)[0]


def swapped_by_a_loop(model, x):
    model.assign("w", x)
    handles = [model.handle(name) for name in "vw"]
    return loop(model, 3, [*handles, x], lambda body, _, v, w, x: [w, v, decay(body, v, x)])[2]


def with_control_flow(user):
    model = Stateful()
    model.initialize(v=floats(4, seed=9))
    y = user(model, model.input([4]))
    return model.build(y, model.op("NEG", model.read("v", [4])))


@pytest.mark.parametrize(
    "user",
    [
        named_in_a_loop,
        passed_through_nested_loops,
        only_read_in_a_long_loop,
        assigned_in_one_branch,
    ],
)
def test_loops_and_branches_carry_them(user, backend, faults):
    content = with_control_flow(user)
    runner = Runner(content, delegate(backend, FAULTY, fallback="cpu"))
    host = Runner(content, cpu=Cpu.REFERENCE)
    for call in range(8):
        if call == 4:
            assert left_by_report(runner) == ["CALL_ONCE"]
            assert [len(partition["stages"]) for partition in partitions(runner)] == [1]
            faults.litegpu_test_drop_submission(0)
        assert_same_call(runner, host, [floats(4, seed=call) + (-1) ** call])
    assert partitions(runner)[0]["fallback"]


@pytest.mark.parametrize(
    ("user", "placement"),
    [(in_a_loop_on_the_cpu, "all"), (swapped_by_a_loop, "all"), (named_in_a_loop, "profitable")],
)
def test_a_loop_on_the_cpu_keeps_its_variable_there(user, placement):
    content = with_control_flow(user)
    runner = Runner(content, delegate("vulkan", placement=placement), cpu=Cpu.BUILTIN)
    host = Runner(content, cpu=Cpu.REFERENCE)
    for call in range(3):
        assert_same_call(runner, host, [floats(4, seed=call)])
    assert left_by_report(runner).count("READ_VARIABLE") == 2


def cached_layers():
    """Two layers, whose caches of six rows a prefill of three positions shares with a decode."""
    model = None
    for signature, count in (("prefill", 3), ("decode", 1)):
        model = Stateful(model)
        inputs = [model.input([count], "int64"), *(model.input([1, count, 2, 4]) for _ in "kv")]
        results = []
        for layer in range(2):
            caches = [model.tensor([1, 6, 2, 4]) for _ in "kv"]
            options = {"kv_cache_max": 6, "num_layers": 2, "layer_index": layer}
            model.node("odml.update_kv_cache", inputs, caches, custom=flexbuffers.Dumps(options))
            results.append(model.op("SUB", *caches))
            inputs[1] = model.op("NEG", inputs[1])
        model.finish(*results, signature=signature)
    return model.build(*results)


@pytest.mark.parametrize("where", ["vulkan", "opencl", "no device"])
def test_the_cache_of_update_kv_cache(where):
    content = cached_layers()
    plugin = litegpu.load_delegate(device="none such") if where == "no device" else delegate(where)
    runner, host = Runner(content, plugin), Runner(content)
    host.interpreter = InterpreterWithCustomOps([GenAIOpsRegisterer], model_content=content)
    for start, count in [(0, 3), (3, 1), (4, 1), (5, 1), (6, 1), (7, 1), (10, 1), (8, 1)]:
        values = [np.arange(start, start + count), *floats(2, 1, count, 2, 4, seed=start)]
        assert_same_call(runner, host, values, "prefill" if count > 1 else "decode")
    with pytest.raises(RuntimeError, match="already left the cache"):
        runner([np.int64([2]), *values[1:]])
    assert where == "no device" or not left_by_report(runner)


def test_update_kv_cache_writes_only_its_rows_until_the_cache_is_full(backend):
    """The cache is too large to be mirrored, and a call that fails must leave it as it was."""
    model, rows = Stateful(), 1100
    inputs = [model.input([3], "int64"), *(model.input([1, 3, 2, 64]) for _ in "kv")]
    caches = [model.tensor([1, rows, 2, 64]) for _ in "kv"]
    options = {"kv_cache_max": rows, "num_layers": 1, "layer_index": 0}
    model.node("odml.update_kv_cache", inputs, caches, custom=flexbuffers.Dumps(options))
    content = model.build(model.op("SUB", *caches), signature="step")
    runner, host = Runner(content, delegate(backend)), Runner(content)
    host.interpreter = InterpreterWithCustomOps([GenAIOpsRegisterer], model_content=content)

    def call(start):
        return [np.arange(start, start + 3), *floats(2, 1, 3, 2, 64, seed=abs(start))]

    for start in (0, 3, rows - 3):
        assert_same_call(runner, host, call(start), "step")
    for start in (-1, 2**32):
        with pytest.raises(RuntimeError, match="negative, or above"):
            runner(call(start))
    assert_same_call(runner, host, call(6), "step")
    (stage,) = partitions(runner)[0]["stages"]
    large = [one for one in stage["dispatches"] if one["bytes"] > 100 * rows]
    assert [one["nodes"] for one in large] == [[1]]
    assert partitions(runner)[0]["copied_in_bytes"] < 100 * rows
    assert_same_call(runner, host, call(rows - 2), "step")
