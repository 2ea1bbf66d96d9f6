"""`python -m bench.language`, and the models that it builds."""

import collections
import dataclasses
import json
import shutil

import numpy as np
import pytest

import tiny_llama
from bench import decoding, language
from bench.checks import WrongResultError
from bench.llama import LLAMAS, Storage
from bench.llama_tflite import to_tflite
from litegpu import comparison, model_file
from support import SHARED

TINY = LLAMAS["tiny"]


def logits_on_the_cpu(content, tmp_path):
    (tmp_path / "m.tflite").write_bytes(content)
    return decoding.Engine(tmp_path / "m.tflite", None, threads=1, widened=True).logits()


@pytest.mark.parametrize("storage", Storage)
def test_a_built_model_is_a_llama(storage, tmp_path):
    llama = dataclasses.replace(TINY, storage=storage)
    rows = logits_on_the_cpu(to_tflite(llama, cache=256), tmp_path)
    for row, count in zip(rows, decoding.CHECKED, strict=True):
        wanted = tiny_llama.next_logits(decoding.PROMPT[:count], llama.layers, llama)
        np.testing.assert_allclose(row, wanted, atol=1e-4)


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
def test_a_built_model_decodes_with_the_exporters_ops():
    def steps(content):
        model = model_file.unpack(content)
        graph = model.subgraphs[1]
        return collections.Counter(
            (model_file.op_name(model, node), *graph.tensors[node.outputs[0]].shape)
            for node in graph.operators
        )

    assert steps(to_tflite(TINY)) == steps((SHARED / "llm/tiny_llama_int8.tflite").read_bytes())


def test_the_weights_of_a_token_are_counted_with_their_scales():
    weights = 2 * (2 * 128 + 2 * 64 + 3 * 256) * 128 + 258 * 128
    assert decoding.weight_bytes(to_tflite(TINY)) == weights
    int4 = to_tflite(dataclasses.replace(TINY, storage=Storage.INT4))
    assert decoding.weight_bytes(int4) == weights // 2 + weights // 32 * 2


def test_wrong_logits_are_not_timed(tmp_path):
    right = logits_on_the_cpu(to_tflite(TINY, cache=256), tmp_path)
    shallow = logits_on_the_cpu(to_tflite(dataclasses.replace(TINY, layers=1), cache=256), tmp_path)
    assert language.check(right, right, language.PEER_LIMIT) == 0
    for wrong in (shallow, right[::-1], [*right[:-1], right[-1] * np.nan]):
        with pytest.raises(WrongResultError):
            language.check(wrong, right, language.PEER_LIMIT)
    with pytest.raises(WrongResultError):
        language.check([row * 1.001 for row in right], right, comparison.FLOAT_LIMITS["fp32"])


def run(tmp_path, *words):
    flags = ["--backend=vulkan", "--seconds=0", "--json", str(tmp_path / "rows")]
    status = language.main([*words, *flags])
    return status, {row["engine"]: row for row in json.loads((tmp_path / "rows").read_text())}


def test_a_file_is_checked_timed_and_counted(tmp_path, capfd):
    (tmp_path / "m.tflite").write_bytes(to_tflite(dataclasses.replace(TINY, layers=1), cache=160))
    status, rows = run(tmp_path, str(tmp_path / "m.tflite"))
    assert status == 0 and list(rows) == ["litegpu vulkan", "XNNPACK"]
    assert all(min(row["milliseconds"].values()) > 0 < row["peak_bytes"] for row in rows.values())
    traffic, ours = rows["litegpu vulkan"]["traffic"], rows["litegpu vulkan"]
    assert traffic["cache_crossing"] == 0
    assert traffic["crossing"] >= 4 * (160 + TINY.words)
    assert min(traffic["moved"], traffic["uploaded"]) >= ours["weight_bytes"]
    assert "litegpu vulkan / XNNPACK" in capfd.readouterr().out


@pytest.mark.extended
def test_a_backend_with_no_device_fails_the_benchmark(tmp_path):
    status, rows = run(tmp_path, "tiny:160", "--device=absent")
    assert status == 1 and rows["litegpu vulkan"]["failed"] and not rows["XNNPACK"]["missing"]


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("llama-bench"), reason="llama.cpp is not on the PATH")
@pytest.mark.parametrize("storage", [Storage.INT8, Storage.INT4])
def test_llama_cpp_is_given_the_same_model(storage, tmp_path, monkeypatch):
    monkeypatch.setitem(LLAMAS, "tiny", dataclasses.replace(TINY, storage=storage))
    _, rows = run(tmp_path, "tiny:160")
    assert not rows["llama.cpp"]["missing"]
    assert rows["llama.cpp"]["error"] < 0.05
