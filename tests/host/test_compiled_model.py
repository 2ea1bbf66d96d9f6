"""The accelerator, and the tensors that it keeps on the device."""

import ctypes
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import litegpu
from compiled import (
    CACHE,
    Compiled,
    Guarded,
    cache_model,
    environment,
    lines,
    on_cpu,
    read,
    state_model,
    token,
    with_state,
)
from litegpu.model_builder import ModelBuilder
from support import BUILD, FAULTY, STRICT, dispatches, floats, partitions, python, small_convnet

IMAGE = (1, 8, 8, 3)
WHERE = {"shape": [-1, 1], "dtype": "int64"}


def plans_made(compiled):
    return sum(partition["plans_made"] for partition in partitions(compiled))


def test_buffers_are_copied_only_when_they_are_written_or_read(backend):
    content, image = small_convnet(), floats(*IMAGE)
    compiled = Compiled(content, litegpu.environment(backend=backend, **STRICT))
    assert compiled.model.is_fully_accelerated()
    compiled.run(image)
    compiled.run()
    assert compiled.copied().tolist() == [image.nbytes, 0]
    for _ in range(2):
        assert_allclose(read(compiled.outputs[0]), on_cpu(content, image)[0], atol=1e-5)
    assert compiled.copied().tolist() == [image.nbytes, 64]
    (partition,) = partitions(compiled)
    assert partition["copied_in_bytes"] == partition["copied_out_bytes"] == 0


def test_host_buffers_and_resident_ones_may_take_turns(backend):
    content = small_convnet()
    compiled, host = Compiled(content, environment(backend)), Compiled(content)
    inputs, outputs = [host.inputs, compiled.inputs], [host.outputs, compiled.outputs]
    for call in range(8):
        compiled.inputs, compiled.outputs = inputs[call % 2], outputs[call // 2 % 2]
        image = floats(*IMAGE, seed=call)
        assert_allclose(compiled([image])[0], on_cpu(content, image)[0], atol=1e-5)


def test_a_ring_of_frames_makes_no_plan(backend):
    content = small_convnet()
    compiled = Compiled(content, environment(backend))
    compiled.run()
    plans = plans_made(compiled)
    ring = [compiled.model.create_input_buffers(0) for _ in range(18)]
    for call, slot in enumerate([0, 1, 0, 1, *range(18), 0]):
        compiled.inputs, image = ring[slot], floats(*IMAGE, seed=call)
        assert_allclose(compiled([image])[0], on_cpu(content, image)[0], atol=1e-5)
    assert plans_made(compiled) == plans


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("binding", ["in place", "in turn", "reads the old"])
def test_a_cache_never_leaves_the_device(backend, axis, binding):
    content = cache_model(axis, "the old cache" if binding == "reads the old" else "the new cache")
    compiled = (Compiled if binding == "in turn" else with_state)(content, environment(backend))
    cache = floats(*CACHE)
    compiled.inputs[2].write(cache)
    for step in range(5):
        compiled.run(*token(step, axis))
        sums, cache = on_cpu(content, *token(step, axis), cache)
        assert_allclose(read(compiled.outputs[0]), sums, atol=1e-4)
        compiled.inputs[2], compiled.outputs[1] = compiled.outputs[1], compiled.inputs[2]
        if step == 0:
            plans, copied = plans_made(compiled), compiled.copied()
    assert plans_made(compiled) == plans
    assert (compiled.copied() - copied).tolist() == [4 * (256 + 12), 4 * 256]
    # Timing runs the launches again, on inputs that have changed.
    compiled.inputs[0].write(floats(2, 1, 32, seed=9))
    writers = [x for x in dispatches(compiled, times=True) if x["kernel"] in ("map", "overwrite")]
    assert writers and (sum(x["bytes"] for x in writers) < cache.nbytes) == (binding == "in place")
    assert_allclose(read(compiled.inputs[2]), cache, atol=1e-5)


@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_a_narrow_cache_is_updated_in_place(backend, dtype):
    """Its new elements share words with each other and with old ones."""
    model, shape = ModelBuilder(), (2, 5, 23)
    ports = [model.input((2, 5, 3), dtype), model.input([3], "int32"), model.input(shape, dtype)]
    updated = model.op("DYNAMIC_UPDATE_SLICE", ports[2], *ports[:2], dtype=dtype)
    compiled = Compiled(model.build(updated), environment(backend))
    compiled.outputs[0] = compiled.inputs[2]
    cache = (30 * floats(*shape)).astype(dtype)
    compiled.inputs[2].write(cache)
    for start in (0, 3, 10, 20, 9):
        cache[..., start : start + 3] = new = (30 * floats(2, 5, 3, seed=start)).astype(dtype)
        compiled.run(new, np.int32([0, 0, start]))
    assert compiled.outputs[0].read(cache.size, dtype).tolist() == cache.ravel().tolist()
    (dispatch,) = dispatches(compiled)
    assert dispatch["bytes"] < cache.nbytes


@pytest.mark.parametrize("memory", ["resident", "host"])
def test_any_state_may_share_its_buffer(backend, memory):
    content, state = state_model(), floats(8, 32)
    compiled, host = with_state(content, environment(backend)), Compiled(content)
    if memory == "host":
        compiled.inputs[1] = compiled.outputs[1] = host.inputs[1]
        compiled.outputs[0] = host.outputs[0]
    compiled.inputs[1].write(state)
    for step in range(4):
        compiled.run(floats(8, 32, seed=step))
        old, state = on_cpu(content, floats(8, 32, seed=step), state)
        assert_allclose(read(compiled.outputs[0]), old, atol=1e-4)
    assert_allclose(read(compiled.inputs[1]), state, atol=1e-4)


@pytest.mark.parametrize("kind", ["cache", "state"])
def test_a_call_that_a_guard_repeats_advances_once(backend, kind, capfd):
    content = cache_model() if kind == "cache" else state_model()
    compiled = with_state(content, environment(backend, precision="fp16"))
    state = read(compiled.inputs[-1])
    for step, scale in enumerate([1, 1, 1e6, 1]):
        x, *rest = token(step) if kind == "cache" else [floats(8, 32, seed=step)]
        compiled.run(x * np.float32(scale), *rest)
        state = on_cpu(content, x * np.float32(scale), *rest, state)[-1]
    assert "too large" in lines(capfd)[0]
    error = np.abs(read(compiled.inputs[-1]) - state).max(axis=-1)
    assert (error <= 1e-2 * np.abs(state).max(axis=-1)).all()


def state_and_cpu_nodes(layout):
    """(x, state) -> (x minus the old state, state + x), of which the second is computed first."""
    model = ModelBuilder()
    x, state = model.input([256]), model.input([256])

    def on_the_cpu(tensor):
        return model.op("CAST", model.op("CAST", tensor, dtype="float64"))

    new = model.op("ADD", state, x)
    if layout == "the cpu writes":
        new = on_the_cpu(new)
    later = model.op("SUB", on_the_cpu(new) if layout == "a later partition reads" else new, state)
    old = on_the_cpu(state) if layout == "the cpu reads" else state
    return model.build(model.op("SUB", later, old), new)


@pytest.mark.parametrize("memory", ["the model's", "the application's"])
@pytest.mark.parametrize("device", ["any", "failing", "none such"])
@pytest.mark.parametrize(
    "layout", ["whole", "the cpu writes", "the cpu reads", "a later partition reads"]
)
def test_a_shared_state_is_right_wherever_its_nodes_run(layout, device, memory, faults):
    options = {"device": device.replace("failing", "any"), "fallback": "cpu"}
    compiled = with_state(state_and_cpu_nodes(layout), environment("vulkan", FAULTY, **options))
    if memory == "the application's":
        compiled.inputs[1] = compiled.outputs[1] = (guarded := Guarded([256])).buffer
    state = floats(256)
    compiled.inputs[1].write(state)
    for call in range(3):
        faults.litegpu_test_drop_submission(0 if device == "failing" and call == 0 else -1)
        compiled.run(x := floats(256, seed=call + 1))
        assert_allclose(read(compiled.outputs[0]), x - state, atol=1e-5)
        state = state + x
    assert_allclose(read(compiled.inputs[1]), state, atol=1e-5)
    assert memory == "the model's" or guarded.intact()


@pytest.mark.parametrize("last_written_by", ["the application", "the device"])
def test_a_larger_output_buffer_keeps_its_tail(last_written_by):
    def negation(size):
        model = ModelBuilder()
        return Compiled(model.build(model.op("NEG", model.input([size]))), environment("vulkan"))

    small, large = negation(4), negation(256)
    large.run(floats(256))
    if last_written_by == "the application":
        large.outputs[0].write(-floats(256))
    small.outputs = large.outputs
    small.run(floats(4, seed=1))
    assert_array_equal(read(large.outputs[0]), -np.r_[floats(4, seed=1), floats(256)[4:]])


def test_a_part_that_is_written_leaves_the_rest(backend):
    content = small_convnet()
    compiled, image = Compiled(content, environment(backend)), floats(*IMAGE)
    compiled.run(image)
    compiled.outputs[0].write(np.full(3, 7, np.float32))
    (expected,) = on_cpu(content, image)
    expected[0, :3] = 7
    assert_allclose(read(compiled.outputs[0]), expected, atol=1e-5)


def test_two_environments_keep_their_options_and_pass_buffers():
    model = ModelBuilder()
    content, x = model.build(model.op("ADD", model.input([4]), [1.0])), floats(4)
    first, second = (Compiled(content, environment(name)) for name in ("vulkan", "opencl"))
    on_the_cpu = Compiled(content)
    second.inputs, on_the_cpu.inputs = first.outputs, second.outputs
    first.run(x)
    second.run()
    assert_allclose(on_the_cpu([])[0], x + 3, atol=1e-6)
    backends = [litegpu.report(one.delegate)["device"]["backend"] for one in (first, second)]
    assert backends == ["vulkan", "opencl"]


def test_a_model_with_a_node_on_the_cpu_and_an_open_size(backend):
    model = ModelBuilder()
    x, y = model.input([-1, 4]), model.input([1, 4])
    total = model.op("ADD", x, model.op("ABS", y), shape=[-1, 4])
    content = model.build(total, model.op("RANDOM_UNIFORM", np.array([2], np.int32), shape=[2]))
    compiled = Compiled(content, environment(backend))
    for rows in (1, 3):
        compiled.model.resize_input_tensor(0, [rows, 4])
        compiled.select(0)
        x, y = floats(rows, 4), floats(1, 4, seed=1)
        assert_allclose(compiled([x, y])[0], x + np.abs(y), atol=1e-6)


def test_an_output_whose_size_is_a_value_never_overruns_its_buffer(backend, capfd):
    model = ModelBuilder()
    x, size = model.input([8]), model.input([1], "int32")
    content = model.build(model.op("SLICE", model.op("NEG", x), [0], size, shape=[4]))
    compiled = Compiled(content, environment(backend))
    assert_array_equal(compiled([floats(8), np.array([4], np.int32)])[0], -floats(8)[:4])
    with pytest.raises(RuntimeError):
        compiled.run(floats(8), np.array([8], np.int32))
    assert "the tensor needs 32" in capfd.readouterr().err


def positives(size, read_on_the_cpu=False):
    model = ModelBuilder()
    x = model.input([size])
    places = model.op("WHERE", model.op("GREATER", x, [0.0], dtype="bool"), **WHERE)
    kept = model.op("GATHER_ND", x, places, shape=[-1])
    wide = [model.op("CAST", kept, shape=[-1], dtype="float64")] if read_on_the_cpu else []
    return model.build(kept, *wide)


@pytest.mark.parametrize("size", [1024, -1])
@pytest.mark.parametrize("where", ["device", "device or cpu", "fallback", "also read on the cpu"])
def test_a_result_of_any_size_fits_its_buffer_or_is_an_error(where, size, faults):
    options = {} if where == "device" else {"fallback": "cpu"}
    content = positives(size, read_on_the_cpu=where == "also read on the cpu")
    if where == "fallback":
        faults.litegpu_test_drop_submission(0)
    compiled = Compiled(content, environment("vulkan", FAULTY, **options))
    source, wide = Guarded([1024]), Guarded([1024], np.int64)
    for room, count in [(16, 3), (16, 16), (1024, 1024), (1024, 5), (16, 17)]:
        source.values[:] = np.where(np.arange(1024) < count, np.arange(1, 1025), 0)
        result = Guarded([room])
        compiled.inputs = [source.buffer]
        compiled.outputs = [result.buffer, wide.buffer][: len(compiled.outputs)]
        if count <= room:
            compiled.run()
            assert_array_equal(result.values[:count], np.arange(1, count + 1))
        else:
            with pytest.raises(RuntimeError):
                compiled.run()
        assert result.intact() and wide.intact()
    assert bool(partitions(compiled)[0]["fallback"]) == (where == "fallback")


def test_an_output_that_the_hosts_kernels_fold_may_be_a_buffer():
    model = ModelBuilder()
    shape = model.op("SHAPE", model.input([-1]), shape=[1], dtype="int32", out_type=2)
    filled = model.op("FILL", shape, 7.0, shape=[-1])
    content = model.build(shape, filled, model.op("CAST", shape, dtype="float64"))
    compiled = Compiled(content, environment("vulkan", fallback="cpu", target="h100"))
    for size in (4, 2000, 8, 3000):
        guarded = [Guarded([size]), Guarded([1], np.int32), Guarded([3000]), Guarded([1], np.int64)]
        source, *compiled.outputs = (one.buffer for one in guarded)
        compiled.inputs = [source]
        compiled.run()
        assert guarded[1].values[0] == size and (guarded[2].values[:size] == 7).all()
        assert all(one.intact() for one in guarded)


def test_a_buffer_outlives_its_model(backend):
    content, image = small_convnet(), floats(*IMAGE)
    compiled = Compiled(content, environment(backend))
    compiled.run(image)
    (output,) = compiled.outputs
    del compiled.model.environment.delegate, compiled
    assert_allclose(read(output), on_cpu(content, image)[0], atol=1e-5)


def test_a_buffer_outlives_its_closed_environment():
    script = """
import compiled, litegpu, support
environment, image = litegpu.environment(device="any"), support.floats(1, 8, 8, 3)
model = compiled.Compiled(support.small_convnet(), environment)
(expected,) = model([image])
model.run()
model.model.close()
environment.close()
assert (compiled.read(model.outputs[0]) == expected).all()"""
    result = python("-c", script, MALLOC_PERTURB_="165")
    assert result.returncode == 0, result.stderr


def test_with_no_device_the_cpu_runs_the_model(capfd):
    content, image = small_convnet(), floats(*IMAGE)
    compiled = Compiled(content, litegpu.environment(device="no such device"))
    assert_allclose(compiled([image])[0], on_cpu(content, image)[0], atol=1e-5)
    (line,) = lines(capfd)
    assert "run on the CPU" in line


@pytest.mark.parametrize(("size", "major"), [(424, 2), (424, 0), (8, 1)])
def test_an_unknown_runtime_is_refused(size, major, capfd):
    table = (ctypes.c_void_p * 25).in_dll(
        ctypes.CDLL(str(BUILD / "liblitegpu.so")), "LiteRtAcceleratorImpl"
    )
    create_delegate = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5)(table[5])
    runtime = ctypes.create_string_buffer(struct.pack("4H", size, major, 7, 0), size)
    assert create_delegate(runtime, None, None, None, None) == 8
    assert f"has version {major}.7 of the accelerator interface" in lines(capfd)[0]


def test_litert_benchmark_loads_the_accelerator(tmp_path):
    (tmp_path / "m.tflite").write_bytes(small_convnet())
    result = python(
        *("-m", "ai_edge_litert.tools.benchmark_litert_model", "--model", tmp_path / "m.tflite"),
        *("--use_gpu", "--require_full_delegation", "--runtime_path", BUILD),
        LITEGPU_OPTIONS="device=any backend=vulkan log=info",
    )
    assert result.returncode == 0, result.stderr
    assert "litegpu: 3 of 3 nodes run on the device" in result.stderr
