"""A model's weights are on the device once, and nowhere else in memory."""

import dataclasses
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import litegpu
import tiny_llama
from bench.llama import Storage
from bench.llama_tflite import to_tflite
from litegpu.language.decoder import Decoder
from litegpu.model_builder import ModelBuilder, Quantization
from support import ROOT, SAME, STRICT, delegate, dispatches, floats, on_device, partitions, python

PROFILES = sorted(path.stem for path in (ROOT / "data/profiles").glob("*.json"))
LLAMA = dataclasses.replace(tiny_llama.TINY, words=1024, heads=4, depth=64, hidden=512)
ADRENO_BINDING = 128 << 20


def llama(storage):
    """A second layer gives prefill all kinds of product."""
    sizes = dataclasses.replace(LLAMA, layers=2, storage=storage)
    content = to_tflite(sizes, cache=64, prefill=32)
    matrices = [sizes.matrix(name) for name in sizes.matrix_names()]
    steps, scales = (sum(getattr(m, part).size for m in matrices) for part in ("steps", "scales"))
    stored = {Storage.FLOAT32: 4 * steps, Storage.INT8: steps + 4 * scales}
    return sizes, content, stored.get(storage, steps // 2 + 2 * scales)


def plan_every_signature(interpreter):
    for name in interpreter.get_signature_list():
        host = interpreter._interpreter
        host.AllocateTensors(host.GetSubgraphIndexFromSignature(name))


@pytest.mark.parametrize("storage", Storage)
def test_signatures_and_the_lookup_share_their_weights_on_every_gpu(storage):
    _, content, stored = llama(storage)
    for profile in PROFILES:
        for backend, precision in [("vulkan", "fp32"), ("vulkan", "fp16"), ("opencl", "fp32")]:
            planner = delegate(backend, target=profile, precision=precision)
            interpreter = Interpreter(model_content=content, experimental_delegates=[planner])
            plan_every_signature(interpreter)
            halved = (storage, precision) == (Storage.FLOAT32, "fp16")
            share = litegpu.report(planner)["uploaded_bytes"] / stored * (2 if halved else 1)
            assert 0.98 <= share <= 1.1, (profile, backend, precision)


@pytest.mark.parametrize("storage", Storage)
def test_prefill_and_decoding_are_right_from_one_copy(backend, storage):
    sizes, content, stored = llama(storage)
    environment = litegpu.environment(backend=backend, **STRICT)
    decoder, tokens, rows = Decoder(content, environment), list(range(5, 1000, 50)), []
    decoder.prefill(tokens)
    next(decoder.generate(tokens[-1], lambda row: rows.append(row) or 0))
    np.testing.assert_allclose(rows[0], tiny_llama.next_logits(tokens, 2, sizes), atol=2e-4)
    state = litegpu.report(environment.delegate)
    assert stored <= state["uploaded_bytes"] <= 1.1 * stored
    arenas = [one["stages"][0]["arena_bytes"] for one in partitions(environment)]
    assert len(arenas) == 2 and 0 < state["shared_arena_bytes"] <= max(arenas)


def test_a_table_is_not_rounded_for_a_result_that_needs_its_precision():
    angles = 1000 * floats(64, 64)
    model = ModelBuilder()
    rows = model.op("GATHER", angles, model.input([3], "int32"), shape=[3, 64])
    runner = on_device(model.build(model.op("SIN", rows)), "vulkan", precision="fp16")
    picked = np.array([0, 63, 7], np.int32)
    np.testing.assert_allclose(runner([picked])[0], np.sin(angles[picked]), atol=1e-3)


def tied_table(words, width):
    """Gives a model that looks words up and scores all words against each, and its answer."""
    random = np.random.default_rng(0)
    data = random.bytes(words * width)
    scales = random.uniform(0.001, 0.002, words).astype(np.float32)
    model = ModelBuilder()
    table = model.tensor([words, width], "int8", Quantization(scales.tolist()), data=data)
    rows = model.op("EMBEDDING_LOOKUP", model.input([4], "int32"), table, shape=[4, width])
    logits = model.op("FULLY_CONNECTED", rows, table, None, shape=[4, words])
    steps = np.frombuffer(data, np.int8).reshape(words, width)

    def answer(picked):
        real = steps[picked] * scales[picked, None]
        return real, np.hstack([real @ part.T for part in np.array_split(steps, 64)]) * scales

    return model.build(rows, logits), answer


@pytest.mark.parametrize("profile", PROFILES)
def test_only_a_small_binding_cuts_a_large_table(profile, large_table):
    runner = on_device(large_table[0], "vulkan", target=profile)
    runner.allocate()
    kernels = [dispatch["kernel"] for dispatch in dispatches(runner)]
    assert kernels.count("lookup") == (2 if profile == "adreno-740" else 1)
    assert litegpu.report(runner.delegate)["uploaded_bytes"] <= 1.02 * len(large_table[0])


@pytest.fixture(scope="module")
def large_table():
    content, answer = tied_table(262144, 528)
    assert len(content) > ADRENO_BINDING
    return content, answer


def test_a_table_above_adrenos_binding_is_right(large_table):
    content, answer = large_table
    picked = np.array([0, 131071, 131072, 262143], np.int32)
    results = on_device(content, "vulkan", defaults="adreno-740")([picked])
    for got, wanted in zip(results, answer(picked), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4)


LOADING = """
import sys, support, test_weights as t
from ai_edge_litert.interpreter import Interpreter
backend, *paths = sys.argv[1:]
shared, kept = support.delegate(backend), []
for path in paths:
    open("/proc/self/clear_refs", "w").write("5")  # Resets the peak.
    before = t.memory("VmRSS")
    kept.append(Interpreter(model_path=path, experimental_delegates=[shared]))
    kept[-1].allocate_tensors()
print(t.memory("VmHWM") - before)
"""


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def test_loading_holds_one_copy_of_a_file(backend, tmp_path):
    """The first model has the driver compile the same programs."""
    paths = [tmp_path / "first.tflite", tmp_path / "large.tflite"]
    for path, seed in zip(paths, range(2), strict=True):
        model = ModelBuilder()
        weights = floats(4096, 4096, seed=seed)
        x = model.op("FULLY_CONNECTED", model.input([1, 4096]), weights, None, shape=[1, 4096])
        path.write_bytes(model.build(x))
    result = python("-c", LOADING, backend, *paths)
    assert 0.9 <= int(result.stdout) / paths[1].stat().st_size <= 1.4, result.stderr


def test_an_overwritten_file_gives_no_other_model_its_weights(tmp_path):
    def convolution(seed):
        model, shape = ModelBuilder(), [1, -1, -1, 64]
        operands = [model.input(shape), floats(64, 3, 3, 64, seed=seed), floats(64)]
        return model.build(model.op("CONV_2D", *operands, shape=shape, **SAME))

    def run(interpreter, side):
        interpreter.resize_tensor_input(0, [1, side, side, 64])
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, floats(1, side, side, 64))
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    plugins = [delegate("vulkan", fallback="cpu")]
    (path := tmp_path / "model.tflite").write_bytes(convolution(1))
    overwritten = Interpreter(str(path), experimental_delegates=plugins)
    run(overwritten, 2)
    path.write_bytes(convolution(2))
    run(overwritten, 64)  # This size takes another layout of the weights.
    other = Interpreter(model_content=convolution(1), experimental_delegates=plugins)
    expected = run(Interpreter(model_content=convolution(1)), 64)
    np.testing.assert_allclose(run(other, 64), expected, atol=1e-3)
    fallbacks = [one["fallback"] for one in partitions(SimpleNamespace(delegate=plugins[0]))]
    assert fallbacks == ["the model's weights have changed since it was loaded", None]
