"""A small Llama from the benchmark's builder, and the same again in NumPy."""

import dataclasses

import numpy as np

from bench.llama import NORM_EPSILON, Llama, Storage
from bench.llama_tflite import Signature, to_tflite

WORDS, LENGTH = 258, 80
TINY = Llama(WORDS, layers=1, heads=6, key_heads=2, depth=16, hidden=64, storage=Storage.FLOAT32)


class _Repeating(Signature):
    """Each layer computes its own angles and mask, as the decompositions of composites do."""

    cosines_and_sines = property(Signature.cosines_and_sines.func)
    group_mask = property(Signature.group_mask.func)


def build(layers, prefill=12, **changes):
    llama = dataclasses.replace(TINY, layers=layers, **changes)
    return to_tflite(llama, LENGTH, prefill, _Repeating)


def next_logits(tokens, layers, llama=TINY):
    """With no cache, in float64."""
    count, half = len(tokens), llama.depth // 2
    turns = np.exp(1j * np.arange(count)[:, None] * llama.frequencies())

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + NORM_EPSILON) * llama.gain(name)

    def linear(x, name):
        return x @ llama.matrix(name).real().T

    def heads(x):
        split = x.reshape(count, -1, llama.depth).swapaxes(0, 1)
        return split.repeat(llama.heads // len(split), 0)

    def rotate(x):
        turned = (x[..., :half] + 1j * x[..., half:]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    x = llama.matrix("token_embd").real()[tokens].astype(np.float64)
    for block in (f"blk.{layer}" for layer in range(layers)):
        normed = norm(x, f"{block}.attn_norm")
        q, k, v = (heads(linear(normed, f"{block}.attn_{name}")) for name in "qkv")
        shares = np.tril(np.exp(rotate(q) @ rotate(k).mT / np.sqrt(llama.depth)))
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        x = x + linear(mixed.swapaxes(0, 1).reshape(count, -1), f"{block}.attn_output")
        normed = norm(x, f"{block}.ffn_norm")
        gate, up = linear(normed, f"{block}.ffn_gate"), linear(normed, f"{block}.ffn_up")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{block}.ffn_down")
    return linear(norm(x[-1], "output_norm"), "token_embd")
