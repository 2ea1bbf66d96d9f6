"""The bundles that scripts/language_exports.py has put in the folder that LITEGPU_EXPORTS names."""

import json
import os
import re
from pathlib import Path

import litert_lm
import numpy as np
import pytest

import litegpu
from compiled import environment
from litegpu import comparison, inputs, model_file
from litegpu.check.oracle import with_float_weights
from litegpu.language.bundle import Bundle
from litegpu.language.decoder import Decoder
from litegpu.runner import Cpu, Runner, signatures_of
from support import STRICT, delegate

FOLDER = os.environ.get("LITEGPU_EXPORTS")
pytestmark = [
    pytest.mark.skipif(not FOLDER, reason="LITEGPU_EXPORTS names no folder"),
    pytest.mark.extended,
]
# The pad token of no model is among them.
TOKENS = np.random.default_rng(0).integers(10, 258, 140).tolist()
STEPS = 3
# These take tokens, and have a float32 cache with a row for each position.
PLAIN = [f"{family}-*" for family in ("llama", "qwen3", "gemma3", "lfm2", "SmolLM2*")]


def bundles(*patterns):
    found = (path for one in patterns for path in Path(FOLDER).resolve().glob(f"{one}.litertlm"))
    paths = sorted(found) if FOLDER else [Path("none")]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def assert_one_partition_a_signature(plugin, content):
    graphs = litegpu.report(plugin)["subgraphs"]
    count = len(signatures_of(content))
    assert [len(graph["partitions"]) for graph in graphs[:count]] == [1] * count
    assert not any(graph["partitions"] for graph in graphs[count:])
    assert all(node["partition"] is not None for g in graphs[:count] for node in g["nodes"])


def halfway_call(runner):
    """A cache of noise, which the call goes on from. Random masks and positions would not agree."""
    values = dict(zip(runner.input_names, inputs.random_inputs(runner.inputs, 0), strict=True))
    start, count, mask = 40, values["input_pos"].size, values["mask"]
    positions = np.arange(start, start + count)
    seen = np.arange(mask.shape[-1]) <= positions[:, None]
    given = {
        "tokens": np.array(TOKENS[:count]),
        "input_pos": positions,
        "mask": seen if mask.dtype == bool else np.where(seen, 0, -np.inf),
        "param_tensor": np.array([start, start + count, start + count, 0, 0, 0, 0]),
    }
    return [given.get(name, x).astype(x.dtype).reshape(x.shape) for name, x in values.items()]


@bundles(*PLAIN)
def test_through_the_interpreter(path, backend):
    content = model_file.read(path)
    runner = Runner(content, delegate(backend))
    host = Runner(with_float_weights(content), cpu=Cpu.XNNPACK)
    for signature in signatures_of(content):
        runner.select(signature)
        host.select(signature)
        values = halfway_call(runner)
        for output in zip(runner.outputs, runner(values), host(values), strict=True):
            verdict = comparison.judge(*output, "fp32")
            assert verdict.right, verdict
    assert_one_partition_a_signature(runner.delegate, content)


def logits_after_a_prompt(decoder, padding):
    rows = []
    decoder.prefill(TOKENS, padding)
    steps = decoder.generate(TOKENS[-1], lambda row: rows.append(row) or TOKENS[len(rows)])
    for _ in range(STEPS):
        next(steps)
    return rows


@bundles(*PLAIN)
def test_through_compiled_model(path, backend):
    content = model_file.read(path)
    bundle = Bundle(path)
    (padding,) = bundle.tokenizer().tokens_of(bundle.metadata().pad_token)
    wanted = logits_after_a_prompt(Decoder(with_float_weights(content), None), padding)
    ours = environment(backend)
    decoder = Decoder(content, ours)
    for got, row in zip(logits_after_a_prompt(decoder, padding), wanted, strict=True):
        assert comparison.relative_l2(got, row) <= comparison.FLOAT_LIMITS["fp32"]
    assert_one_partition_a_signature(ours.delegate, content)


@pytest.fixture
def generate(litegpu, backend):
    def run(path, prompt, count, *more):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in STRICT.items()]
        flags += [f"--backend={backend}", f"--max-tokens={count}", "--json"]
        result = litegpu("generate", str(path), "--prompt", prompt, *flags, *more)
        assert re.match(r"(\d+) of \1 nodes", result["placement"])
        return result

    return run


@bundles("*-float")
def test_generate_gives_pytorchs_tokens(path, generate):
    wanted = json.loads(path.with_suffix(".json").read_text())
    result = generate(path, wanted["prompt"], len(wanted["tokens"]))
    assert result["prompt_tokens"] == wanted["prompt_tokens"]
    assert result["tokens"] == wanted["tokens"]


@bundles("gemma4*-float", "qwen3_5-float")
@pytest.mark.parametrize("context", [None, 160])
def test_a_reply_is_litert_lms_from_one_partition_a_signature(path, context, backend):
    model = litegpu.LanguageModel(path, context=context, backend=backend, **STRICT)
    wanted = json.loads(path.with_suffix(".json").read_text())
    reply = model.chat().send(wanted["prompt"], max_tokens=48)
    assert reply.prompt_tokens == wanted["prompt_tokens"]
    with (
        litert_lm.Engine(str(path), cache_dir=":nocache") as engine,
        engine.create_session(apply_prompt_template=False, max_output_tokens=48) as session,
    ):
        session.run_prefill([model.tokenizer.decode(reply.prompt_tokens[1:])])
        # It holds back a character's first bytes at the end.
        assert reply.read().rstrip("\ufffd") == session.run_decode().texts[0].rstrip("\ufffd")
    graphs = [graph for graph in litegpu.report(model.delegate)["subgraphs"] if graph["partitions"]]
    assert len(graphs) >= 3 and all(len(graph["partitions"]) == 1 for graph in graphs)
    assert all(node["partition"] is not None for graph in graphs for node in graph["nodes"])


@bundles("*-composite")
def test_generate_gives_the_same_tokens_with_composites(path, generate):
    plain = path.with_name(path.name.replace("-composite", "-int8"))
    first, second = (generate(one, "Name three rivers.", 8)["tokens"] for one in (path, plain))
    assert first == second
