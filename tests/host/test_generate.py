"""`litegpu generate`, on bundles that LiteRT-LM's own builder writes."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import tokenizers
from litert_lm_builder import litertlm_builder
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata

import tiny_llama
from bench.llama_tflite import finish_with_names
from litegpu import model_file
from litegpu.language.bundle import Tokenizer
from litegpu.language.chat import Chat
from litegpu.language.sampling import Sampler
from litegpu.model_builder import ModelBuilder
from support import python, small_convnet

TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<model>"
BYTES = Tokenizer(lambda text: list(text.encode()), lambda b: bytes(b).decode(errors="replace"))
STRICT = ["--device", "any", "--fallback", "error", "--placement", "all", "--cache-dir", "none"]
# What concerns only text is quicker to test on the CPU.
NO_DEVICE = ["--backend", "vulkan", "--device", "absent"]
LAYERS = 1


def byte_tokenizer():
    """Two special words, and then one for each byte."""
    words = [
        "<s>",
        "</s>",
        *(chr(byte) if byte < 128 else f"<0x{byte:02X}>" for byte in range(256)),
    ]
    vocabulary = {word: number for number, word in enumerate(words)}
    model = {"type": "BPE", "byte_fallback": True, "vocab": vocabulary, "merges": []}
    return json.dumps({"version": "1.0", "model": model, "decoder": {"type": "ByteFallback"}})


def write_bundle(content=None, pieces=None, **metadata):
    builder = litertlm_builder.LitertLmFileBuilder()
    fields = {"jinja_prompt_template": TEMPLATE, "start_token": {"token_ids": {"ids": [0]}}}
    Path("metadata.pb").write_bytes(LlmMetadata(**fields | metadata).SerializeToString())
    builder.add_llm_metadata("metadata.pb")
    if pieces:
        Path("pieces.model").write_bytes(pieces)
        builder.add_sentencepiece_tokenizer("pieces.model")
    else:
        Path("tokenizer.json").write_text(byte_tokenizer())
        builder.add_hf_tokenizer("tokenizer.json")
    Path("llama.tflite").write_bytes(content or tiny_llama.build(LAYERS))
    builder.add_tflite_model("llama.tflite", litertlm_builder.TfLiteModelType.PREFILL_DECODE)
    with Path("m.litertlm").open("wb") as file:
        builder.build(file)


@pytest.fixture
def generate(litegpu):
    write_bundle()

    def run(prompt, *flags, backend=None, status=0):
        device = ["--backend", backend, *STRICT] if backend else NO_DEVICE
        words = ["m.litertlm", "--prompt", prompt, "--json", *device]
        return litegpu("generate", *words, *flags, status=status)

    return run


def greedy(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(tiny_llama.next_logits(tokens, LAYERS).argmax()))
    return tokens[len(prompt) :]


def test_the_reply_is_that_of_the_model_without_a_cache(generate, backend):
    result = generate("Grüß {{ 1 + 1 }}", "--system", "Hi", "--max-tokens", "20", backend=backend)
    tokenizer = tokenizers.Tokenizer.from_str(byte_tokenizer()).compile()
    prompt = [0, *(byte + 2 for byte in "<system>Hi<user>Grüß {{ 1 + 1 }}<model>".encode())]
    assert result["prompt_tokens"] == prompt
    assert result["tokens"] == greedy(prompt, 20)
    assert re.fullmatch(r"(\d+) of \1 nodes on the device, in 2 partitions", result["placement"])
    assert result["text"] == tokenizer.decode(result["tokens"])


@pytest.mark.parametrize("length", [1, 76, 80])
def test_a_prompt_may_fill_the_cache(generate, length):
    result = generate(("a quick brown fox " * 5)[: length - 1], "--raw")
    assert result["tokens"] == greedy(result["prompt_tokens"], tiny_llama.LENGTH + 1 - length)
    assert result["cache_full"]


def test_a_prompt_past_the_cache_is_refused(generate):
    error = generate("a" * 80, "--raw", status=2)
    assert "the prompt has 81 tokens, and the model's cache holds 80" in error.splitlines()[-1]


def test_a_seed_repeats_the_draws(generate):
    flags = ["--temperature", "5", "--top-k", "50", "--max-tokens", "8", "--seed"]
    first, again, other = (generate("Hi", *flags, seed)["tokens"] for seed in "112")
    assert first == again != other


def test_draws_follow_the_top_logits():
    sample = Sampler(temperature=2, top_k=2, seed=0)
    counts = np.bincount([sample(2 * np.log([0.9, 3, 1e-9, 1])) for _ in range(2000)])
    np.testing.assert_allclose(counts / 2000, [0, 0.75, 0, 0.25], atol=0.03)


def test_plain_output_has_no_control_codes_and_ends_with_the_rate(generate):
    flags = ["--prompt", "Hi", "--temperature", "99", "--seed", "0"]
    result = python("-m", "litegpu", "generate", "m.litertlm", *flags, *NO_DEVICE)
    out, err = result.stdout, result.stderr
    assert result.returncode == 0, err
    assert "\\x" in out and out.replace("\n", "").replace("\t", "").isprintable()
    assert "tokens a second" in err.splitlines()[-1] and "INFO" not in err


@pytest.mark.parametrize(
    ("stops", "wanted"),
    [
        ([{"token_str": "<end>"}, {"token_str": ".<end>"}], "é <e."),
        ([{"token_ids": {"ids": list(b"<en")}}], "é <e."),
        ([{"token_ids": {"ids": list(b" ")}}], "é"),
        ([{"token_str": "more!"}], "é <e.<end>more"),
    ],
)
def test_a_reply_streams_whole_characters_up_to_its_stop(stops, wanted):
    pieces = list(Chat(LlmMetadata(stop_tokens=stops), BYTES).reply("é <e.<end>more".encode()))
    assert pieces[:2] == ["", "é"]
    assert "".join(pieces) == wanted


def test_a_bundle_with_sentencepiece_and_affixes(generate):
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b"]),
        model_writer=trained,
        model_type="char",
        vocab_size=tiny_llama.WORDS,
        user_defined_symbols=[f"w{i}" for i in range(tiny_llama.WORDS - 6)],
        num_threads=1,
        minloglevel=2,
    )
    affixes = {"user": {"prefix": "w1", "suffix": "w2"}, "model": {"prefix": "w3"}}
    write_bundle(pieces=trained.getvalue(), jinja_prompt_template="", prompt_templates=affixes)
    result = generate("ab", "--max-tokens", "4")
    pieces = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    assert result["prompt_tokens"] == [0, *pieces.encode("w1abw2w3")]
    assert result["text"] == pieces.decode(greedy(result["prompt_tokens"], 4))


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ raise_exception('no system role') }}", "no system role"),
        ("{% for %}", "Expected an expression"),
    ],
)
def test_a_template_that_fails_or_leaves_its_sandbox(generate, template, cause):
    write_bundle(jinja_prompt_template=template)
    error = generate("Hi", status=2)
    assert "chat template failed" in error and cause in error


def test_files_that_will_not_do(generate):
    bundle = Path("m.litertlm")
    whole = bundle.read_bytes()
    for content, cause in [
        (small_convnet(), "is not a .litertlm bundle"),
        (whole[:20], "header of 'm.litertlm' cannot be read"),
        (whole[: len(whole) // 2], "is cut short"),
    ]:
        bundle.write_bytes(content)
        assert cause in generate("Hi", status=2)
    write_bundle(small_convnet())
    assert "no signature 'decode'" in generate("Hi", status=2)
    write_bundle(tiny_llama.build(LAYERS).replace(b"tokens", b"embeds"))
    assert "differ in ['embeds', 'tokens']" in generate("Hi", status=2)


def test_a_missing_library_is_named(generate, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "pip install 'litegpu[llm]'" in generate("Hi", status=2)


def test_other_commands_take_a_bundle(generate, litegpu):
    flags = ["--signature", "decode", "--target", "h100"]
    assert litegpu("explain", "m.litertlm", *flags) == litegpu("explain", "llama.tflite", *flags)


def running_sum(padding):
    """Predicts the sum of all tokens, which is its state. Its prefill leaves out `padding`."""
    first = ModelBuilder()
    for name, count, model in (("decode", 1, first), ("prefill_4", 4, ModelBuilder(first))):
        tokens = model.op("CAST", model.input([1, count], "int32", name="tokens"))
        model.input([count], "int32", name="input_pos")
        model.input([1, 1, count, 32], name="mask")
        if count > 1:
            used = model.op("NOT_EQUAL", tokens, float(padding), dtype="bool")
            tokens = model.op("MUL", tokens, model.op("CAST", used))
        state = model.input([1], name="kv_cache_c_0")
        state = model.op("ADD", state, model.op("SUM", tokens, [1], shape=[1]))
        words = np.arange(tiny_llama.WORDS, dtype=np.float32)
        logits = model.op("NEG", model.op("SQUARED_DIFFERENCE", state, words, shape=words.shape))
        finish_with_names(model, name, {"kv_cache_c_0": state, "logits": logits})
    return model_file.pack(first.model)


@pytest.mark.parametrize("metadata", [{"pad_token": {"token_ids": {"ids": [5]}}}, {}])
def test_a_state_takes_in_each_token_of_the_prompt_and_no_padding(generate, metadata):
    write_bundle(running_sum(padding=5), **metadata)
    result = generate("\1\2\3\4\5\6\7\10\11\12\13\14", "--raw", "--max-tokens", "1")
    assert 5 in result["prompt_tokens"]
    assert result["tokens"] == [sum(result["prompt_tokens"])]
