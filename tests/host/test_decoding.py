"""The steps of a language model that make one token."""

import collections

import numpy as np
import pytest
from ai_edge_litert import pywrap_genai_ops
from ai_edge_litert.interpreter import InterpreterWithCustomOps
from flatbuffers import flexbuffers

import litegpu
import tiny_llama
from bench.llama import Storage
from litegpu.check.oracle import with_float_weights
from litegpu.inputs import random_inputs
from litegpu.language.decoder import Decoder
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner
from support import SHARED, STRICT, assert_right, dispatches, floats, on_device, partitions

EXPORTS = ["tiny_llama_int8.tflite", "tiny_llama_composites_int8.tflite"]


def attention(keys_last, values_last, length=200, depth=24):
    """Two heads of three queries. `..._last` says that positions are the last axis in memory."""
    model = ModelBuilder()
    q = model.input([2, 3, depth])
    k, v = (
        model.input([2, depth, length] if last else [2, length, depth])
        for last in (keys_last, values_last)
    )
    mask = model.input([length])
    scores = model.op("BATCH_MATMUL", q, k, adj_y=not keys_last, shape=[2, 3, length])
    shares = model.op("SOFTMAX", model.op("ADD", scores, mask), beta=1)
    return model.build(model.op("BATCH_MATMUL", shares, v, adj_y=values_last, shape=[2, 3, depth]))


def kernels(runner):
    return [dispatch["kernel"] for dispatch in dispatches(runner)]


@pytest.mark.parametrize("defaults", ["auto", "h100"])
@pytest.mark.parametrize("keys_last", [False, True])
@pytest.mark.parametrize("values_last", [False, True])
def test_attention_reads_either_layout_in_place(backend, defaults, keys_last, values_last):
    content = attention(keys_last, values_last)
    runner = on_device(content, backend, defaults=defaults)
    assert_right(content, runner)
    assert set(kernels(runner)) <= {"attention_decoding", "attention_merge"}


@pytest.mark.parametrize("masked", [-np.inf, -1e9])
@pytest.mark.parametrize("tensor", ["queries", "keys", "values"])
@pytest.mark.parametrize("odd", [np.nan, np.inf, 3e37])
def test_odd_values_behind_the_mask_act_as_on_the_host(backend, masked, tensor, odd):
    content = attention(keys_last=False, values_last=True)
    q, k, v = floats(2, 3, 24), floats(2, 200, 24, seed=1), floats(2, 24, 200, seed=2)
    array, place = {
        "queries": (q, (1, 2, 3)),
        "keys": (k, (1, 150, 3)),
        "values": (v, (1, 3, 150)),
    }[tensor]
    array[place] = odd
    values = [q, k, v, np.where(np.arange(200) < 40, 0, masked).astype(np.float32)]
    (wanted,) = Runner(content, cpu=Cpu.REFERENCE)(values)
    (got,) = on_device(content, backend, defaults="h100")(values)
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


def kernels_of_a_token(layers):
    content = tiny_llama.build(layers, storage=Storage.INT8)
    runner = on_device(content, "vulkan", signature="decode", target="h100")
    runner.allocate()
    return collections.Counter(
        dispatch["kernel"]
        for dispatch in dispatches(runner)
        if dispatch["subgraph"] == runner.subgraph
    )


def test_a_layer_takes_few_dispatches():
    # The interpreter's caches are copied, and then written.
    assert kernels_of_a_token(2).total() - kernels_of_a_token(1).total() <= 7


@pytest.mark.parametrize("defaults", ["auto", "h100"])
@pytest.mark.parametrize("gain", [1.0, 1e37, np.inf])
def test_normed_products_scale_their_sums_in_time(backend, defaults, gain):
    model = ModelBuilder()
    x = model.input([1, 64])
    mean = model.op("MEAN", model.op("SQUARE", x), [1], keep_dims=True, shape=[1, 1])
    row = model.op("MUL", model.op("MUL", x, model.op("RSQRT", mean)), model.input([1, 64]))
    steps = np.random.default_rng(0).integers(-127, 128, (2, 48, 64), dtype=np.int8)
    weights = [model.constant(one, Quantization([1e-4])) for one in steps]
    parts = [model.op("FULLY_CONNECTED", row, one, None, shape=[1, 48]) for one in weights]
    content = model.build(model.op("SUB", *parts))
    values = [floats(1, 64), np.ones((1, 64), np.float32)]
    values[1][0, 5] = gain
    (wanted,) = Runner(with_float_weights(content), cpu=Cpu.REFERENCE)(values)
    runner = on_device(content, backend, defaults=defaults)
    np.testing.assert_allclose(runner(values)[0], wanted, rtol=1e-3, atol=1e-6)
    assert set(kernels(runner)) in ({"normed_products"}, {"cpu_gemv"})


def test_a_token_copies_none_of_the_cache():
    environment = litegpu.environment(backend="vulkan", **STRICT)
    steps = Decoder(tiny_llama.build(1), environment).generate(1, np.argmax)

    def copied_after_step():
        next(steps)
        state = litegpu.report(environment.delegate)
        return np.array([state[f"resident_copied_{way}_bytes"] for way in ("in", "out")])

    first = copied_after_step()
    # In go the mask, the token and its position, and out come the logits.
    wanted = [4 * (tiny_llama.LENGTH + 2), 4 * tiny_llama.WORDS]
    assert (copied_after_step() - first).tolist() == wanted


@pytest.mark.parametrize("positions", [[35, 36, 39], [2, 2, 0]])
def test_the_older_custom_ops_agree_with_the_hosts_optional_kernels(positions):
    model = ModelBuilder()
    old, new = ([model.input([1, count, 2, 8]) for _ in "kv"] for count in (40, 3))
    caches = [model.tensor([1, 40, 2, 8]) for _ in "kv"]
    queries, mask = model.input([1, 3, 4, 8]), model.input([1, 1, 3, 40])
    places = model.input([3], "int32")
    model.node("odml.update_external_kv_cache", [*old, places, *new], caches, custom=b"")
    # XNNPACK takes the attention, and needs a scale that is stored as a float32.
    scale = bytes(flexbuffers.Dumps({"scale": 0.75}))
    mixed = model.op("odml.scaled_dot_product_attention", queries, *caches, mask, custom=scale)
    content = model.build(mixed, *caches)
    runner, host = on_device(content, "vulkan"), Runner(content)
    host.interpreter = InterpreterWithCustomOps(
        [pywrap_genai_ops.GenAIOpsRegisterer], model_content=content
    )
    values = [*random_inputs(runner.inputs, 0)[:-1], np.array(positions, np.int32)]
    for got, wanted in zip(runner(values), host(values), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.extended
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_whole_and_right(backend, name):
    path = SHARED / "llm" / name
    if not path.exists():
        pytest.skip("../shared is absent")
    content = path.read_bytes()
    tokens = np.random.default_rng(0).integers(258, size=140).tolist()

    def logits(decoder):
        seen = []
        decoder.prefill(tokens)
        steps = decoder.generate(tokens[-1], lambda row: seen.append(row) or tokens[len(seen)])
        for _ in range(3):
            next(steps)
        return seen

    assert len(partitions(on_device(content, backend))) == 2
    no_device = litegpu.environment(backend=backend, device="absent")
    wanted = logits(Decoder(with_float_weights(content), no_device))
    environment = litegpu.environment(backend=backend, **STRICT)
    np.testing.assert_allclose(logits(Decoder(content, environment)), wanted, atol=1e-4)
    assert len(partitions(environment)) == 2
