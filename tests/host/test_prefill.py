"""The steps of a language model that take many tokens at once."""

import collections
import dataclasses

import numpy as np
import pytest

import tiny_llama
from bench.llama import Storage
from bench.llama_tflite import to_tflite
from litegpu.model_builder import ModelBuilder, Quantization
from support import dispatches, floats, on_device

ROWS, K, COLS = 16, 64, 8
SCALE = 1e-3


def kernels(runner):
    return collections.Counter(dispatch["kernel"] for dispatch in dispatches(runner))


def prefill_plan(layers, **options):
    llama = dataclasses.replace(tiny_llama.TINY, layers=layers, storage=Storage.INT8)
    runner = on_device(to_tflite(llama, 256, 32), "vulkan", signature="prefill_32", **options)
    runner.allocate()
    return [one for one in dispatches(runner, sources=True) if one["subgraph"] == runner.subgraph]


def test_layers_share_the_live_length_and_copy_no_cache():
    one, two = (
        collections.Counter(dispatch["kernel"] for dispatch in prefill_plan(n, target="navi21"))
        for n in (2, 3)
    )
    assert one["live_keys"] == two["live_keys"] == 1
    assert (two - one)["attention_staged"] == 1
    assert two["transpose"] == 0
    # The queries, keys and values share their quantised input, as do the gate and what it gates.
    assert (two - one)["quantise_blocks"] == 4


@pytest.mark.parametrize(("precision", "parts"), [("fp32", 3), ("fp16", 1)])
def test_activations_keep_the_bytes_that_the_precision_needs(precision, parts):
    plan = prefill_plan(2, target="navi21", precision=precision)
    sources = [one["source"] for one in plan if one["kernel"] == "gemm_quantised"]
    assert sources
    assert all(f"#define PARTS {parts}\n" in source for source in sources)


def test_a_float32_cache_reaches_the_tensor_cores():
    plan = prefill_plan(2, target="rtx3060", precision="fp16")
    names = {one["kernel"] for one in plan if one["kernel"].startswith("attention")}
    assert names == {"attention_matrix_unit"}


def test_quantised_activations_are_as_good_as_floats():
    steps = np.random.default_rng(0).integers(-128, 128, (COLS, K), dtype=np.int8)
    model = ModelBuilder()
    weights = model.constant(steps, Quantization([SCALE]))
    content = model.build(
        model.op("FULLY_CONNECTED", model.input([ROWS, K]), weights, None, shape=[ROWS, COLS])
    )
    runner = on_device(content, "vulkan", defaults="navi21")
    x = floats(ROWS, K) * np.logspace(-25, 4, ROWS, dtype=np.float32)[:, None]
    x[3] = 0
    x[4, :32] *= 1e3
    real = steps.T.astype(np.float64) * np.float32(SCALE)
    (got,) = runner([x])
    assert kernels(runner)["gemm_quantised"] == 1
    assert (np.abs(got - x @ real) <= 1e-6 * (np.abs(x) @ np.abs(real))).all()

    # No integer stands for these, so the call is repeated in floats.
    x[5, 7], x[6, 9] = np.inf, np.nan
    (got,) = runner([x])
    assert kernels(runner)["gemm_quantised"] == 0
    # The host clamps the result of this op.
    largest = np.finfo(np.float32).max
    wanted = np.clip(x @ real, -largest, largest)
    np.testing.assert_array_equal(got[5:7], wanted[5:7])
    np.testing.assert_allclose(got[7:], wanted[7:], rtol=1e-3)
