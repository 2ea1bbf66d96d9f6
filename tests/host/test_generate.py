"""`litegpu generate` and `litegpu chat`, on bundles that LiteRT-LM's own builder writes."""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata

import tiny_llama
from bundles import LAYERS, byte_tokenizer, greedy, running_sum, write_bundle
from litegpu.cli import replies
from litegpu.language.sampling import Settings
from litegpu.language.stops import Stops
from litegpu.language.tokenizer import HuggingFace
from support import python, small_convnet

BYTES = HuggingFace(byte_tokenizer())
STRICT = ["--device", "any", "--fallback", "error", "--placement", "all", "--cache-dir", "none"]
# What concerns only text is quicker to test on the CPU.
NO_DEVICE = ["--backend", "vulkan", "--device", "absent"]


@pytest.fixture
def generate(litegpu):
    write_bundle()

    def run(prompt, *flags, backend=None, status=0):
        device = ["--backend", backend, *STRICT] if backend else NO_DEVICE
        words = ["m.litertlm", "--prompt", prompt, "--json", *device]
        return litegpu("generate", *words, *flags, status=status)

    return run


def test_the_reply_is_that_of_the_model_without_a_cache(generate, backend):
    result = generate("Grüß {{ 1 + 1 }}", "--system", "Hi", "--max-tokens", "20", backend=backend)
    tokenizer = tokenizers.Tokenizer.from_str(byte_tokenizer()).compile()
    prompt = [0, *(byte + 2 for byte in "<system>Hi<user>Grüß {{ 1 + 1 }}<model>".encode())]
    assert result["prompt_tokens"] == prompt
    assert result["tokens"] == greedy(prompt, 20)
    assert re.fullmatch(r"(\d+) of \1 nodes on the device, in 3 partitions", result["placement"])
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


@pytest.mark.parametrize(
    ("top_p", "wanted"),
    [(1, [0.1, 0.6, 0, 0.3]), (0.61, [0, 2 / 3, 0, 1 / 3]), (0.59, [0, 1, 0, 0])],
)
def test_draws_follow_the_logits(top_p, wanted):
    settings, random = Settings(temperature=2, top_p=top_p), np.random.default_rng(0)
    draws = [settings.draw(2 * np.log([1, 6, 1e-9, 3]), random) for _ in range(2000)]
    np.testing.assert_allclose(np.bincount(draws, minlength=4) / 2000, wanted, atol=0.03)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--temperature", "nan"], "temperature must be"),
        (["--top-p", "0"], "top_p must be"),
        (["--top-k", "-1"], "top_k must be"),
        (["--seed", "-1"], "seed must be"),
        (["--stop", ""], "stop must be"),
        (["--raw", "--system", "Hi"], "--raw leaves out"),
        (["--context", "81"], "above the 80 that the model was exported for"),
        (["--system", "\udcff"], "not valid Unicode"),
    ],
)
def test_a_bad_setting_is_named(generate, flags, cause):
    assert cause in generate("Hi", *flags, status=2)


def test_plain_output_is_the_reply_and_ends_with_the_rate(generate):
    flags = ["--temperature", "99", "--seed", "0", "--max-tokens", "30"]
    result = python("-m", "litegpu", "generate", "m.litertlm", "--prompt=Hi", *flags, *NO_DEVICE)
    assert result.returncode == 0, result.stderr
    text = generate("Hi", *flags)["text"]
    assert not text.isprintable() and result.stdout == re.sub("\r\n?", "\n", text) + "\n"
    assert "tokens a second" in result.stderr.splitlines()[-1] and "INFO" not in result.stderr


def test_standard_error_is_never_turned_off(generate):
    script = """
import atexit, os, sys
from litegpu import cli
atexit.register(os.write, 2, b"last words")
end = os._exit
os._exit = lambda status: (atexit._run_exitfuncs(), end(status))
sys.exit(cli.main())"""
    result = python("-c", script, "generate", "m.litertlm", "--prompt=Hi", *NO_DEVICE)
    assert result.returncode == 0 and result.stderr.endswith("last words")


def test_a_terminal_gets_all_but_control_codes(capfd, monkeypatch):
    kept = "\U0001f469\u200d\U0001f4bb \u0645\u06cc\u200c\u0631 \xa0\u3000\t\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    replies.show([kept, "\x1b[2J\x9b\r"])
    assert capfd.readouterr().out == kept + "\\x1b[2J\\x9b\\r\n"


@pytest.fixture
def pipe(monkeypatch):
    return lambda content: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


def test_a_prompt_may_come_from_standard_input(generate, litegpu, pipe):
    words = ["generate", "m.litertlm", "--json", "--max-tokens=1", *NO_DEVICE]
    pipe("\ufeffé\r\nb\r\n".encode())
    assert litegpu(*words)["prompt_tokens"] == generate("é\nb")["prompt_tokens"]
    for content, cause in [(b"", "give --prompt"), (b"\xff", "is not UTF-8")]:
        pipe(content)
        assert cause in litegpu(*words, status=2)


def test_chat_takes_a_message_a_line(generate, litegpu, pipe):
    pipe(b"x\n/clear\n/undo\na\n\nb\n/undo\nc\n/exit\nd\n")
    first, second = litegpu("chat", "m.litertlm", "--json", "--max-tokens=3", *NO_DEVICE)["turns"]
    assert (first["message"], second["message"]) == ("a", "c")
    assert first["tokens"] == generate("a", "--max-tokens=3")["tokens"]
    earlier = first["prompt_tokens"] + first["tokens"]
    assert second["prompt_tokens"] == earlier + BYTES.encode("<user>c<model>")
    assert second["tokens"] == greedy(second["prompt_tokens"], 3)


@pytest.mark.parametrize(
    ("stops", "wanted"),
    [
        ([{"token_str": "<end>"}, {"token_str": ".<end>"}], "é <e."),
        ([{"token_ids": {"ids": BYTES.encode("<en")}}], "é <e."),
        ([{"token_ids": {"ids": BYTES.encode(" ")}}], "é"),
        ([{"token_str": "more!"}], "é <e.<end>more"),
    ],
)
def test_a_reply_streams_whole_characters_up_to_its_stop(stops, wanted):
    text, tokens = Stops(LlmMetadata(stop_tokens=stops), BYTES), BYTES.encode("é <e.<end>more")
    pieces = [text.add(token) for token in tokens if not text.reached]
    assert pieces[:2] == ["", "é"]
    assert "".join(pieces) + text.rest() == wanted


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
        (small_convnet(), "is not a .litertlm or .task bundle"),
        (whole[:20], "header of 'm.litertlm' cannot be read"),
        (whole[: len(whole) // 2], "is cut short"),
        (b"", "is not a .litertlm or .task bundle"),
        (b"PK\3\4 and no more", "header of 'm.litertlm' cannot be read"),
        (whole.replace(b"TFL3", b"TFL9"), "language model of 'm.litertlm' is not a TFLite model"),
        (whole.replace(b"prefill_decode", b"vision_encoder"), "has no language model"),
    ]:
        bundle.write_bytes(content)
        (line,) = generate("Hi", status=2).splitlines()
        assert cause in line
    write_bundle(small_convnet()[:-100])
    assert "INFO" not in (error := generate("Hi", status=2)) and "'m.litertlm'" in error
    write_bundle(small_convnet())
    assert "no signature 'decode'" in generate("Hi", status=2)
    write_bundle(tiny_llama.build(LAYERS).replace(b"tokens", b"embeds"))
    assert "inputs that are not known: ['embeds']" in generate("Hi", status=2)


def test_a_missing_library_is_named(generate, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "pip install 'litegpu[llm]'" in generate("Hi", status=2)


def test_other_commands_take_a_bundle(generate, litegpu):
    flags = ["--signature", "decode", "--target", "h100"]
    assert litegpu("explain", "m.litertlm", *flags) == litegpu("explain", "llama.tflite", *flags)


@pytest.mark.parametrize("metadata", [{"pad_token": {"token_ids": {"ids": [5]}}}, {}])
def test_a_state_takes_in_each_token_of_the_prompt_and_no_padding(generate, metadata):
    write_bundle(running_sum(padding=5), **metadata)
    result = generate("\1\2\3\4\5\6\7\10\11\12\13\14", "--raw", "--max-tokens", "1")
    assert 5 in result["prompt_tokens"]
    assert result["tokens"] == [sum(result["prompt_tokens"])]
