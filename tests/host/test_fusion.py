"""How few dispatches a GPU's plan has, and that the fused ones are right."""

import contextlib

import numpy as np
import pytest

import litegpu
import tiny_llama
from bench.llama import Storage
from litegpu import profile
from litegpu.language.decoder import Decoder
from litegpu.model_builder import ModelBuilder
from support import ROOT, SHARED, STRICT, assert_right, dispatches, floats, on_device

PROFILES = sorted(path.stem for path in (ROOT / "data/profiles").glob("*.json"))


def planned(content, target="rtx3060"):
    runner = on_device(content, "vulkan", target=target)
    runner.allocate()
    return dispatches(runner)


def siblings(gain=1.0):
    """Three GEMMs of one source, and their results side by side."""
    model = ModelBuilder()
    x = model.op("TANH", model.input([40, 64]))
    parts = [
        model.op("FULLY_CONNECTED", x, floats(n, 64, seed=n) * scale, None, shape=[40, n])
        for n, scale in ((96, 1.0), (32, 1.0), (28, gain))
    ]
    return model.build(*(model.op("CUMSUM", part, np.int32(1)) for part in parts))


@pytest.mark.parametrize("gpu", ["rtx3060", "adreno-740"])
def test_siblings_are_one_dispatch(gpu):
    (products,) = (one for one in planned(siblings(), gpu) if "FULLY_CONNECTED" in one["ops"])
    assert len(products["parts"]) == 3


def test_each_part_of_a_fused_dispatch_has_its_guard(capfd):
    content = siblings(gain=3e4)
    runner = on_device(content, "vulkan", defaults="adreno-740", precision="fp16", log="warning")
    assert_right(content, runner, precision="fp16")
    assert "too large for float16" in capfd.readouterr().err
    assert any("parts" in one for one in dispatches(runner))


def test_fused_dispatches_that_differ_in_constants_share_a_program(backend):
    model = ModelBuilder()
    x = model.input([16, 16])
    for layer in range(3):
        sums = [
            model.op("CUMSUM", model.op("MUL", x, np.float32(gain + layer)), np.int32(axis))
            for axis, gain in ((0, 0.25), (1, -0.5))
        ]
        both = model.op("BATCH_MATMUL", *sums)
        x = model.op("TANH", model.op("MUL", both, np.float32(0.01)))
    content = model.build(x)
    runner = on_device(content, backend, defaults="rtx3060")
    assert_right(content, runner)
    fused = [one["source"] for one in dispatches(runner, sources=True) if "parts" in one]
    assert len(fused) == 3 and len(set(fused)) == 1


def decoding_dispatches(layers, storage):
    environment = litegpu.environment(backend="vulkan", target="rtx3060", **STRICT)
    decoder = Decoder(tiny_llama.build(layers, storage=storage), environment)
    # A target only plans.
    with contextlib.suppress(RuntimeError):
        next(decoder.generate(1, np.argmax))
    found = profile.dispatches(litegpu.report(environment.delegate))
    (decode,) = {one["subgraph"] for one in found if one["kernel"] == "attention_decoding"}
    return sum(one["subgraph"] == decode for one in found)


@pytest.mark.parametrize("storage", list(Storage))
def test_a_llama_layer_decodes_in_five_dispatches(storage):
    assert 0 < decoding_dispatches(3, storage) - decoding_dispatches(2, storage) <= 5


def attention(heads, length, depth, keeps_scores=False):
    model = ModelBuilder()
    q, k, v = (model.input([heads, length, depth]) for _ in range(3))
    scores = model.op("BATCH_MATMUL", q, k, adj_y=True, shape=[heads, length, length])
    shares = model.op("SOFTMAX", model.op("MUL", scores, np.float32(0.1)), beta=1)
    mixed = model.op("BATCH_MATMUL", shares, v, shape=[heads, length, depth])
    if keeps_scores:
        return model.build(mixed, model.op("MEAN", scores, [1, 2], shape=[heads]))
    return model.build(mixed)


@pytest.mark.parametrize("gpu", PROFILES)
def test_scores_above_a_binding_do_not_keep_attention_off_the_device(gpu):
    assert sum(one["bytes"] for one in planned(attention(8, 4096, 40), gpu)) < 100e6


def test_scores_above_a_binding_that_must_be_stored_stay_on_the_cpu():
    left = ["BATCH_MATMUL", "MUL", "SOFTMAX", "BATCH_MATMUL", "MEAN"]
    on_device(attention(8, 4096, 40, keeps_scores=True), "vulkan", left, target="adreno-740")


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
@pytest.mark.parametrize(
    ("model", "most"),
    [
        ("models/mobilenet_v2_224_int8", 50),
        ("models/style_transfer_fp16", 80),
        ("models/yolox_nano_fp16", 85),
        ("cases/plans/groupnorm_silu_320x64x64", 2),
    ],
)
def test_published_models_take_few_dispatches(model, most):
    assert len(planned((SHARED / f"{model}.tflite").read_bytes())) <= most
