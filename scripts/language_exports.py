"""Exports language models with litert-torch, for tests/host/test_language_exports.py.

It needs `pip install litert-torch tensorflow-cpu 'transformers<5.13' 'jax<0.12'`, and not litegpu.
Each model becomes up to four bundles, and a file with the tokens that PyTorch gives for one prompt.
"""

import argparse
import importlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from ai_edge_quantizer import quantizer, recipe
from litert_lm_builder import litertlm_builder
from litert_torch.generative.export_hf import export

PROMPT = "Write a long story about a lighthouse keeper who finds a message in a bottle."
REPLY_TOKENS = 48
_SIZES = {
    "vocab_size": 258,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
    "tie_word_embeddings": True,
    "initializer_range": 0.08,
}


def _gemma3() -> Any:
    return transformers.Gemma3TextConfig(
        **_SIZES,
        head_dim=32,
        query_pre_attn_scalar=32,
        sliding_window=24,
        layer_types=["sliding_attention", "full_attention"],
    )


def _gemma4(**changes: Any) -> Any:
    text = _SIZES | {
        "head_dim": 32,
        "global_head_dim": 64,
        "sliding_window": 24,
        "layer_types": ["sliding_attention", "full_attention"],
        "vocab_size_per_layer_input": _SIZES["vocab_size"],
        "hidden_size_per_layer_input": 32,
    }
    return transformers.Gemma4Config(text_config=text | changes)


# Two layers of each family, with one of each kind where it has two.
SEEDED: dict[str, Callable[[], Any]] = {
    "llama": lambda: transformers.LlamaConfig(**_SIZES),
    "qwen3": lambda: transformers.Qwen3Config(**_SIZES, head_dim=32),
    "gemma3": _gemma3,
    "lfm2": lambda: transformers.Lfm2Config(
        **_SIZES, layer_types=["conv", "full_attention"], block_auto_adjust_ff_dim=False
    ),
    "qwen3_5": lambda: transformers.Qwen3_5TextConfig(
        **_SIZES,
        head_dim=32,
        layer_types=["linear_attention", "full_attention"],
        linear_key_head_dim=32,
        linear_value_head_dim=32,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
    ),
    # The last two layers read the caches of the first two.
    "gemma4": lambda: _gemma4(
        num_hidden_layers=4,
        num_kv_shared_layers=2,
        layer_types=["sliding_attention", "full_attention"] * 2,
    ),
    "gemma4_moe": lambda: _gemma4(
        enable_moe_block=True, num_experts=4, top_k_experts=2, moe_intermediate_size=32
    ),
    "gemma3_ring": _gemma3,
    "llama_fp16": lambda: transformers.LlamaConfig(**_SIZES),
}
# These are exported once, with these options, and bundled with float weights.
OPTIONS: dict[str, dict[str, Any]] = {
    "qwen3_5": {},
    "gemma4": {
        "externalize_embedder": True,
        "single_token_embedder": True,
        "sliding_window_ring_buffer_size": 32,
        "apply_gpu_composites": True,
    },
    "gemma4_moe": {"externalize_embedder": True, "moe_exports_implementation": "litert_moe"},
    "gemma3_ring": {"sliding_window_ring_buffer_size": 32, "apply_gpu_composites": True},
    "llama_fp16": {"experimental_use_fp16": True, "externalize_embedder": True},
}


def _byte_tokenizer() -> Any:
    # The exporter's version of it has another interface than the one that litegpu is checked with.
    tokenizers: Any = importlib.import_module("tokenizers")
    words = ["<s>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    bytewise = tokenizers.Tokenizer(
        tokenizers.models.BPE({word: number for number, word in enumerate(words)}, [])
    )
    bytewise.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bytewise,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="</s>",
        chat_template="{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n"
        "{% endfor %}{% if add_generation_prompt %}assistant: {% endif %}",
    )


def _seeded_checkpoint(family: str, folder: Path) -> str:
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(SEEDED[family]())
    with torch.no_grad():
        # Gemma's scale would make each token's embedding outweigh the layers, and predict itself.
        embedding = model.get_input_embeddings()
        embedding.weight /= getattr(embedding, "embed_scale", 1)
        # Norms start out all alike, which would hide one that stands in another's place.
        for name, weights in model.named_parameters():
            if "norm" in name:
                weights += 0.2 * torch.randn_like(weights)
    model.save_pretrained(folder)
    _byte_tokenizer().save_pretrained(folder)
    return str(folder)


def _pytorchs_reply(checkpoint: str) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": PROMPT}], add_generation_prompt=True, return_tensors="pt"
    )
    (tokens,) = model.generate(**prompt, do_sample=False, max_new_tokens=REPLY_TOKENS).tolist()
    length = prompt["input_ids"].shape[1]
    return {"prompt": PROMPT, "prompt_tokens": tokens[:length], "tokens": tokens[length:]}


def _exported(checkpoint: str, folder: Path, **options: Any) -> Path:
    if not (folder / "model.litertlm").exists():
        export.export(
            checkpoint, str(folder), cache_length=1024, keep_temporary_files=True, **options
        )
    return folder


def _bundle(exported: Path, model: str, destination: Path) -> None:
    builder = litertlm_builder.LitertLmFileBuilder()
    builder.add_llm_metadata(str(exported / "llm_metadata.pb"))
    builder.add_hf_tokenizer(str(exported / "tokenizer.json"))
    builder.add_tflite_model(str(exported / model), litertlm_builder.TfLiteModelType.PREFILL_DECODE)
    builder.add_executor_metadata(str(exported / "executor_metadata.pb"))
    for name in ("embedder", "per_layer_embedder"):
        if (path := exported / f"{name}.tflite").exists():
            builder.add_tflite_model(str(path), litertlm_builder.TfLiteModelType[name.upper()])
    with destination.open("wb") as file:
        builder.build(file)


def _export_all(source: str, folder: Path) -> None:
    name = Path(source).name
    work = folder / name
    checkpoint = _seeded_checkpoint(name, work / "checkpoint") if source in SEEDED else source
    (folder / f"{name}-float.json").write_text(json.dumps(_pytorchs_reply(checkpoint)))
    if source in OPTIONS:
        exported = _exported(checkpoint, work / "plain", prefill_lengths=[32], **OPTIONS[source])
        _bundle(exported, "model.tflite", folder / f"{name}-float.litertlm")
        return

    plain = _exported(checkpoint, work / "plain")
    composite = _exported(
        checkpoint, work / "composite", apply_gpu_composites=True, enable_gpu_dynamic_cache=False
    )
    narrowed = quantizer.Quantizer(str(plain / "model.tflite"), recipe.dynamic_wi4b32_afp32())
    narrowed.quantize().export_model(str(plain / "model_int4.tflite"), overwrite=True)
    _bundle(plain, "model.tflite", folder / f"{name}-float.litertlm")
    _bundle(plain, "model_int4.tflite", folder / f"{name}-int4.litertlm")
    shutil.copy(plain / "model.litertlm", folder / f"{name}-int8.litertlm")
    shutil.copy(composite / "model.litertlm", folder / f"{name}-composite.litertlm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "models",
        nargs="*",
        default=list(SEEDED),
        help=f"checkpoints, or small seeded models of {', '.join(SEEDED)} (default: those)",
    )
    arguments = parser.parse_args()
    # For sliding windows the exporter calls this, which transformers 5.12 lacks.
    transformers.Cache.get_max_length = lambda cache: cache.layers[0].get_max_length()
    for source in arguments.models:
        _export_all(source, arguments.folder)


if __name__ == "__main__":
    main()
