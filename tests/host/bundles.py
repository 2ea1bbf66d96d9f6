"""Small language models, in bundles that LiteRT-LM's own builder writes."""

import functools
import io
import json
from pathlib import Path

import numpy as np
import sentencepiece
from litert_lm_builder import litertlm_builder
from litert_lm_builder.runtime.proto.executor_metadata_pb2 import ExecutorMetadata
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata

import tiny_llama
from bench.llama_tflite import finish_with_names
from litegpu import model_file
from litegpu.model_builder import ModelBuilder

TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<model>"
LAYERS = 1
NO_DEVICE = {"backend": "vulkan", "device": "absent"}
_llama = functools.cache(lambda: tiny_llama.build(LAYERS))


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


@functools.cache
def sentence_pieces(*words):
    """<unk>, <s>, </s>, `words`, and then letters and others, as many as the model has."""
    letters = "".join(map(chr, range(ord(" "), ord("~"))))
    fillers = [f"<w{i}>" for i in range(tiny_llama.WORDS - 4 - len(words) - len(letters))]
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([letters]),
        model_writer=trained,
        model_type="char",
        vocab_size=tiny_llama.WORDS,
        user_defined_symbols=[*words, "\n", *fillers],
        add_dummy_prefix=False,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
    )
    return trained.getvalue()


def write_bundle(content=None, pieces=None, embedders=None, window=None, **metadata):
    builder, kinds = litertlm_builder.LitertLmFileBuilder(), litertlm_builder.TfLiteModelType
    fields = {"jinja_prompt_template": TEMPLATE, "start_token": {"token_ids": {"ids": [0]}}}
    Path("metadata.pb").write_bytes(LlmMetadata(**fields | metadata).SerializeToString())
    builder.add_llm_metadata("metadata.pb")
    if window:
        settings = {"attention_mask_settings": {"sliding_window_size": window}}
        executor = ExecutorMetadata(llm_executor_metadata=settings)
        Path("executor.pb").write_bytes(executor.SerializeToString())
        builder.add_executor_metadata("executor.pb")
    if pieces:
        Path("pieces.model").write_bytes(pieces)
        builder.add_sentencepiece_tokenizer("pieces.model")
    else:
        Path("tokenizer.json").write_text(byte_tokenizer(), encoding="utf-8")
        builder.add_hf_tokenizer("tokenizer.json")
    Path("llama.tflite").write_bytes(content or _llama())
    builder.add_tflite_model("llama.tflite", kinds.PREFILL_DECODE)
    for kind, embedder in (embedders or {}).items():
        Path(f"{kind}.tflite").write_bytes(embedder)
        builder.add_tflite_model(f"{kind}.tflite", kinds[kind])
    with Path("m.litertlm").open("wb") as file:
        builder.build(file)
    return "m.litertlm"


def greedy(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(tiny_llama.next_logits(tokens, LAYERS).argmax()))
    return tokens[len(prompt) :]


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
