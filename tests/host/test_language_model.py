"""`litegpu.LanguageModel`: conversations, and each kind of model that a bundle may hold."""

import dataclasses
import gc
import sys
from pathlib import Path

import litert_lm
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import litegpu
import tiny_llama
from bench.llama_tflite import Signature, finish_with_names, to_tflite
from bundles import LAYERS, NO_DEVICE, greedy, running_sum, sentence_pieces, write_bundle
from litegpu import model_file
from litegpu.check.oracle import with_float_weights
from litegpu.language.bundle import Bundle, Part
from litegpu.language.mapping import MappedBytes
from litegpu.model_builder import ModelBuilder
from support import SHARED, STRICT
from tiny_llama import TINY, WORDS

DEVICE = {"backend": "vulkan"} | STRICT


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(content=None, options=NO_DEVICE, **bundle):
    return litegpu.LanguageModel(write_bundle(content, **bundle), **options)


def finished(reply):
    reply.read()
    return reply


def is_right(reply):
    return reply.tokens == greedy(reply.prompt_tokens, len(reply.tokens))


def copied_out(model):
    """So far. No plan that has run may copy as much as a token's embedding by itself."""
    state = litegpu.report(model.delegate)
    partitions = (one for graph in state["subgraphs"] for one in graph["partitions"])
    assert all(one["copied_out_bytes"] < 4 * TINY.width for one in partitions)
    return state["resident_copied_out_bytes"]


def test_a_turn_feeds_only_its_new_tokens():
    chat = opened().chat("S", max_tokens=5)
    first, second = finished(chat.send("a")), finished(chat.send("b"))
    assert first.cached_tokens == 0 and first.finish == "max_tokens"
    assert second.cached_tokens == len(first.prompt_tokens) + 4
    chat.rewind()
    other = finished(chat.send("c"))
    assert other.cached_tokens == len(first.prompt_tokens) + 5 + len("<user>")
    assert all(map(is_right, (first, second, other)))
    assert [turn.message for turn in chat.turns] == ["a", "c"]
    with pytest.raises(litegpu.LitegpuError, match="cannot rewind 3"):
        chat.rewind(3)


def test_a_message_that_does_not_fit_leaves_the_chat_as_it_was():
    chat = opened().chat(max_tokens=2)
    finished(chat.send("a"))
    with pytest.raises(litegpu.LitegpuError, match="cache holds 80"):
        chat.send("b" * 70)
    assert len(chat.turns) == 1 and is_right(finished(chat.send("b")))


LETTERS = {
    "suppress_tokens": {"ids": [t for t in range(WORDS) if not "a" <= chr(t - 2 & 255) <= "z"]}
}


def test_a_reply_that_is_stopped_goes_into_the_next_turn_as_it_was_shown():
    model = opened(**LETTERS)
    whole = model.chat(temperature=9, seed=0).send("a", max_tokens=9).read()
    chat = model.chat(temperature=9, seed=0)
    first = chat.send("a")
    shown = next(first) + next(first)
    first.stop()
    assert (first.read(), first.finish) == (shown, "cancelled") and shown == whole[:2]
    assert model.tokenizer.decode(chat.send("b").prompt_tokens[1:]) == (
        f"<user>a<model>{shown}<user>b<model>"
    )
    chat.rewind(2)
    first = finished(chat.send("a", stop=whole[4:7]))
    assert (first.text, first.finish) == (whole[:4], "stop")
    assert f"<model>{whole[:4]}<user>b" in model.tokenizer.decode(chat.send("b").prompt_tokens)


def test_thoughts_are_left_out_of_later_turns():
    settings = {"temperature": 9, "seed": 0, "max_tokens": 9}
    whole = opened(**LETTERS).chat(**settings).send("a").read()
    model = opened(channels=[{"start": whole[:2], "end": whole[4:6]}], **LETTERS)
    chat = model.chat(**settings)
    assert finished(chat.send("a")).answer == whole[6:]
    assert model.tokenizer.decode(chat.send("b").prompt_tokens[1:]) == (
        f"<user>a<assistant>{whole[6:]}<user>b<model>"
    )


def test_replies_may_take_turns():
    model = opened()
    replies = [model.complete(text, max_tokens=6) for text in ("one", "other")]
    while not all(reply.finish for reply in replies):
        for reply in replies:
            next(reply, None)
    assert all(len(reply.tokens) == 6 and is_right(reply) for reply in replies)


def test_a_recurrent_state_starts_again_when_it_is_rewound():
    model = opened(running_sum(padding=0))
    replies = [finished(model.complete(text, max_tokens=1)) for text in ("\1\2", "\1\2\3", "\1\4")]
    assert [reply.cached_tokens for reply in replies] == [0, 3, 0]
    assert all(reply.tokens == [sum(reply.prompt_tokens)] for reply in replies)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_a_call_that_fails_after_it_changed_the_state_is_not_counted_twice(failure, monkeypatch):
    model = opened(running_sum(padding=0))
    decode = model._decoder.decode
    finished(model.complete("\1", max_tokens=1))

    def run_and_fail():
        type(decode).run(decode)
        raise failure

    reply = model.complete("\1\2", max_tokens=1)
    with monkeypatch.context() as patch, pytest.raises(failure):
        patch.setattr(decode, "run", run_and_fail)
        reply.read()
    assert finished(reply).tokens == [sum(reply.prompt_tokens)]


def test_the_bundles_sampler_settings_are_defaults():
    given = {"type": "TOP_P", "k": 20, "p": 0.75, "temperature": 8, "seed": 3}
    ours = {"top_k": 20, "top_p": 0.75, "temperature": 8, "seed": 3}
    wanted = finished(opened().complete("a", max_tokens=9, **ours))
    model = opened(sampler_params=given)
    assert finished(model.complete("a", max_tokens=9)).tokens == wanted.tokens
    assert not is_right(wanted)
    assert is_right(finished(model.complete("a", max_tokens=9, temperature=0)))


def test_only_the_candidates_leave_the_device():
    first = int(tiny_llama.next_logits([0, 99], LAYERS).argmax())
    model = opened(options=DEVICE, suppress_tokens={"ids": [first]})
    top = np.argsort(-tiny_llama.next_logits([0, 99], LAYERS))[1:4]
    finished(model.complete("ab" * 9, max_tokens=1))
    for count, settings in [(1, {}), (3, {"temperature": 50, "top_k": 3})]:
        before = copied_out(model)
        replies = [model.complete("a", max_tokens=1, seed=seed, **settings) for seed in range(20)]
        assert {finished(reply).tokens[0] for reply in replies} == set(top[:count])
        assert copied_out(model) - before == 20 * count * 8


@pytest.mark.parametrize("settings", [{}, {"temperature": 1}, {"temperature": 1, "top_k": 3}])
def test_one_logit_that_is_no_number_is_an_error(settings):
    words = np.arange(WORDS, dtype=np.float32)
    spoiled = np.where(words == 200, np.nan, words)
    model = opened(running_sum(0).replace(words.tobytes(), spoiled.tobytes()), DEVICE)
    with pytest.raises(litegpu.LitegpuError, match="not finite"):
        model.complete("a", **settings).read()


def with_inputs(content, names):
    model = model_file.unpack(content)
    for signature in model.signatureDefs:
        for port in (*signature.inputs, *signature.outputs):
            for old, new in names.items():
                port.name = port.name.replace(old, new)
    return model_file.pack(model)


def test_the_older_names_of_inputs():
    names = {b"tokens": b"token_ids", b"input_pos": b"positions", b"mask": b"attn_mask"}
    names |= {b"kv_cache_k": b"k_cache", b"kv_cache_v": b"v_cache"}
    model = opened(with_inputs(tiny_llama.build(LAYERS), names))
    assert is_right(finished(model.complete("a quick brown fox", max_tokens=4)))


class Maskless(Signature):
    def define(self):
        self.graph.inputs.remove(self._mask)
        table = np.triu(np.full((self.cache, self.cache), -np.inf, np.float32), 1)
        rows = self.op("GATHER", table, self._positions, shape=[self.count, self.cache])
        self._mask = self._reshape(rows, 1, 1, self.count, self.cache)
        super().define()


def test_a_model_that_makes_its_own_mask():
    model = opened(to_tflite(TINY, 30, 12, Maskless))
    reply = finished(model.complete("a quick brown fox"))
    assert model.context == 30 and reply.finish == "context" and is_right(reply)


class Embedded(Signature):
    """Its embeddings are the sum of what two embedders give."""

    def op(self, op, *inputs, **options):
        if op != "EMBEDDING_LOOKUP":
            return super().op(op, *inputs, **options)
        self.graph.inputs.remove(self._tokens)
        self.graph.operators.pop()
        first = self.input([1, self.count, TINY.width], name="embeddings")
        second = self.input([1, self.count, 2, TINY.width // 2], name="per_layer_embeddings")
        return self.op("ADD", first, self._reshape(second, 1, self.count, TINY.width))


def embedder(share, width, counts):
    table, first = np.float32(share * TINY.matrix("token_embd").real()), ModelBuilder()
    for count in counts:
        model = first if count == 1 else ModelBuilder(first)
        tokens = model.input([1, count], "int32", name="token_ids")
        rows = model.op("GATHER", table.reshape(-1, *width), tokens, shape=[1, count, *width])
        finish_with_names(model, f"embedder_{count}", {"embeddings": rows})
    return model_file.pack(first.model)


@pytest.mark.parametrize("options", [DEVICE, NO_DEVICE])
def test_embeddings_stay_on_the_device(options):
    content = to_tflite(TINY, 40, 12, Embedded)
    embedders = {
        "EMBEDDER": embedder(0.25, [TINY.width], [1, 12]),
        "PER_LAYER_EMBEDDER": embedder(0.75, [2, TINY.width // 2], [1]),
    }
    model = opened(content, options, embedders=embedders)
    assert is_right(finished(model.complete("a quick brown fox", max_tokens=4)))
    assert copied_out(model) == (4 * 8 if options is DEVICE else 0)
    with pytest.raises(litegpu.LitegpuError, match="per_layer_embeddings, and has no embedder"):
        opened(content, embedders={"EMBEDDER": embedders["EMBEDDER"]})
    embedders["EMBEDDER"] = embedder(1, [1], [1])
    with pytest.raises(litegpu.LitegpuError, match="no result of the embedder fits"):
        opened(content, embedders=embedders)


@pytest.mark.extended
def test_the_exporters_model_with_an_embedder_gives_litert_lms_reply(backend):
    path = SHARED / "llm" / "tiny_llama_external_embedder.litertlm"
    if not path.exists():
        pytest.skip("../shared is absent")
    stored = [bytes(Bundle(path).mapped(part).view) for part in (Part.MODEL, Part.EMBEDDER)]
    common = {"pieces": sentence_pieces(), "stop_tokens": [{"token_str": "</s>"}]}
    # On the CPU, int8 weights would round the activations too.
    content, table = map(with_float_weights, stored)
    widened = write_bundle(content, embedders={"EMBEDDER": table}, **common)
    with (
        litert_lm.Engine(widened, cache_dir=":nocache") as engine,
        engine.create_session(apply_prompt_template=False, max_output_tokens=24) as session,
    ):
        session.run_prefill(["Name three rivers."])
        (wanted,) = session.run_decode().texts
    model = opened(
        stored[0], STRICT | {"backend": backend}, embedders={"EMBEDDER": stored[1]}, **common
    )
    assert model.complete("Name three rivers.", max_tokens=24).read() == wanted


def window_sum(ring):
    """Predicts the sum of the tokens that its local mask shows, which it keeps in a ring."""
    first = ModelBuilder()
    for name, count, model in (("decode", 1, first), ("prefill_4", 4, ModelBuilder(first))):
        tokens = model.op("CAST", model.input([1, count], "int32", name="tokens"))
        positions = model.input([count], "int32", name="input_pos")
        model.input([1, 1, count, 64], name="mask")
        mask = model.input([1, 1, count, ring + count * (count > 1)], "bool", name="local_mask")
        old = model.input([1, ring, 1], name="kv_cache_k_0")
        rows = model.op("FLOOR_MOD", positions, [ring], dtype="int32")
        chosen = model.op("ONE_HOT", rows, np.int32(ring), 1.0, 0.0, axis=-1, shape=[count, ring])
        used = model.op("CAST", model.op("NOT_EQUAL", tokens, 1.0, dtype="bool"))
        written, values = (
            model.op("BATCH_MATMUL", x, chosen, shape=[1, ring])
            for x in (used, model.op("MUL", used, tokens))
        )
        kept = model.op("RESHAPE", old, [1, ring], shape=[1, ring])
        kept = model.op("SUB", kept, model.op("MUL", kept, written))
        new = model.op("ADD", kept, values)
        outputs = {"kv_cache_k_0": model.op("RESHAPE", new, [1, ring, 1], shape=[1, ring, 1])}
        if count == 1:
            seen = model.op("MUL", model.op("CAST", mask), new)
            total = model.op("SUM", seen, [0, 1, 2, 3], shape=[])
            words = np.arange(WORDS, dtype=np.float32)
            distances = model.op("SQUARED_DIFFERENCE", total, words, shape=words.shape)
            outputs["logits"] = model.op("NEG", distances)
        finish_with_names(model, name, outputs)
    return model_file.pack(first.model)


@pytest.mark.parametrize(("ring", "window"), [(8, 5), (3, 3)])
def test_a_sliding_window_over_a_ring_buffer(ring, window):
    model = opened(window_sum(ring), window=window, pad_token={"token_ids": {"ids": [1]}})
    for length in (2, 7, 19, 14):
        reply = finished(model.complete("".join(map(chr, range(length))), max_tokens=1))
        assert reply.tokens == [sum(reply.prompt_tokens[-window:])]
    with pytest.raises(litegpu.LitegpuError, match="gives no window"):
        opened(window_sum(ring))


class Counting(Signature):
    """Masks by a constant that has a value for each position, as exports of Gemma do."""

    def define(self):
        queries = self._reshape(self._positions, self.count, 1, dtype="int32")
        shape = [self.count, self.cache]
        keys = np.arange(self.cache, dtype=np.int32)[None].repeat(self.count, 0)
        is_later = self.op("LESS", queries, keys, shape=shape, dtype="bool")
        self._mask = self.op("ADD", self._mask, self.op("MUL", self.op("CAST", is_later), -1e9))
        self._mask = self._reshape(self._mask, 1, 1, *shape)
        super().define()


@pytest.mark.parametrize(
    ("options", "stated", "wanted"),
    [(DEVICE | {"context": 24}, 32, 24), (NO_DEVICE, 32, 32), (NO_DEVICE, 67, 64)],
)
def test_the_runtime_sets_a_length_that_the_export_leaves_to_it(options, stated, wanted):
    content = to_tflite(TINY, 67, 12, Counting)
    model = opened(content, options, max_num_tokens=stated)
    assert model.context == wanted
    assert wanted in model._decoder.decode.input_details["kv_cache_k_0"]["shape"]
    reply = finished(model.complete("a quick brown fox"))
    assert len(reply.tokens) == wanted - 17 and is_right(reply)
    assert Bundle("m.litertlm").model() == content


@pytest.mark.parametrize("context", [5, 67])
def test_a_context_may_be_shorter_than_a_prefill_or_all_that_was_exported(context):
    model = opened(to_tflite(TINY, 67, 12), NO_DEVICE | {"context": context})
    reply = finished(model.complete("abc"))
    assert len(reply.tokens) == context - 3 and is_right(reply)


def test_an_export_with_open_sizes_is_refused():
    model = ModelBuilder()
    mask = model.input([1, 1, 1, -1], name="mask")
    finish_with_names(model, "decode", {"logits": model.op("NEG", mask)})
    with pytest.raises(litegpu.LitegpuError, match="without --enable_dynamic_shape"):
        opened(model_file.pack(model.model))


def test_weights_whose_size_is_a_multiple_of_the_length_are_never_cut():
    llama = dataclasses.replace(TINY, hidden=2 * 37)
    model = opened(to_tflite(llama, 37, 12), NO_DEVICE | {"context": 20})
    reply = finished(model.complete("a quick brown fox"))
    assert len(reply.tokens) == 3
    assert reply.tokens[0] == tiny_llama.next_logits(reply.prompt_tokens, 1, llama).argmax()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_model_is_mapped_for_as_long_as_anything_refers_to_it(tmp_path):
    def is_mapped(name):
        return str(tmp_path / name) in Path("/proc/self/maps").read_text(encoding="utf-8")

    model = opened()
    reply = model.chat().send("a")
    next(reply)
    del model
    assert is_mapped("m.litertlm")
    del reply
    assert not is_mapped("m.litertlm")
    bundle = Bundle(write_bundle())
    content = bundle.mapped(Part.MODEL).content
    gc.collect()
    assert content == bundle.model() and schema.Model.ModelBufferHasIdentifier(content, 0)


@pytest.mark.parametrize("start", [0, 31, 32, 4097, 4100])
def test_any_part_of_a_file_becomes_bytes(start, tmp_path):
    whole = np.random.default_rng(0).bytes(9000)
    (tmp_path / "file").write_bytes(whole)
    mapped = MappedBytes(tmp_path / "file", range(start, 8192))
    mapped.view[0] = 7
    assert mapped.content == b"\7" + whole[start + 1 : 8192]
    assert (tmp_path / "file").read_bytes() == whole


def test_a_model_whose_file_was_emptied_can_still_be_let_go():
    model = opened(options=DEVICE)
    assert is_right(finished(model.complete("a", max_tokens=1)))
    Path("m.litertlm").write_bytes(b"")
    del model
