"""The benchmark's Llamas in PyTorch, with float16 weights and a static KV cache."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bench import torch_graphs
from bench.llama import NORM_EPSILON, Llama
from bench.llama_tflite import PREFILL_LENGTH
from litegpu.runner import Array


class TorchDecoder:
    """Is called as litegpu's `Decoder` is."""

    def __init__(self, llama: Llama, cache: int, device: str) -> None:
        self.name, dtype = torch_graphs.set_up(device, "fp16")
        self.position = 0
        self._llama = llama

        def placed(array: Array) -> Any:
            return torch.from_numpy(array).to(device, dtype)

        self._weights = {name: placed(llama.matrix(name).real()) for name in llama.matrix_names()}
        self._weights |= {name: placed(llama.gain(name)) for name in llama.gain_names()}
        for layer in range(llama.layers):
            self._join(f"blk.{layer}", "qkv", ["attn_q", "attn_k", "attn_v"])
            self._join(f"blk.{layer}", "gate_up", ["ffn_gate", "ffn_up"])
        angles = np.arange(cache, dtype=np.float32)[:, None] * llama.frequencies()
        self._cosines = placed(np.concatenate([np.cos(angles), np.cos(angles)], 1))
        self._sines = placed(np.concatenate([-np.sin(angles), np.sin(angles)], 1))
        self._masks = placed(np.triu(np.full((cache, cache), -np.inf, np.float32), 1))
        shape = (llama.layers, 2, 1, llama.key_heads, cache, llama.depth)
        self._cache = torch.zeros(shape, dtype=dtype, device=device)
        self._prefill = torch_graphs.Replay(lambda x: self._layers(x)[-1, :1], device)
        self._decode = torch_graphs.Replay(lambda x: self._logits(self._layers(x)), device)

    def prefill(self, tokens: Sequence[int]) -> None:
        taken = tokens[:-1]
        padded = np.pad(taken, (0, PREFILL_LENGTH - len(taken)))
        self._prefill(np.stack([padded, self.position + np.arange(PREFILL_LENGTH)]))
        self.position += len(taken)

    def generate(self, token: int, pick: Callable[[Array], int]) -> Iterator[int]:
        while True:
            logits = self._decode(np.array([[token], [self.position]]))
            self.position += 1
            token = pick(logits)
            yield token

    def _join(self, block: str, name: str, parts: list[str]) -> None:
        joined = torch.cat([self._weights.pop(f"{block}.{part}") for part in parts])
        self._weights[f"{block}.{name}"] = joined

    def _normed_product(self, x: Any, gain: str, matrix: str) -> Any:
        normed = functional.rms_norm(x, x.shape[-1:], self._weights[gain], NORM_EPSILON)
        return functional.linear(normed, self._weights[matrix])

    def _logits(self, x: Any) -> Any:
        return self._normed_product(x, "output_norm", "token_embd")[0].float()

    def _layers(self, tokens_and_positions: Any) -> Any:
        llama, (tokens, positions) = self._llama, tokens_and_positions
        cosines, sines, mask = (t[positions] for t in (self._cosines, self._sines, self._masks))
        x = self._weights["token_embd"][tokens]
        turned = llama.heads + llama.key_heads
        for layer, (keys, values) in enumerate(self._cache):
            block = f"blk.{layer}"
            heads = self._normed_product(x, f"{block}.attn_norm", f"{block}.qkv")
            heads = heads.view(1, len(tokens), -1, llama.depth).transpose(1, 2)
            turning = heads[:, :turned]
            rotated = torch.addcmul(turning * cosines, turning.roll(llama.depth // 2, -1), sines)
            keys.index_copy_(2, positions, rotated[:, llama.heads :])
            values.index_copy_(2, positions, heads[:, turned:])
            mixed = functional.scaled_dot_product_attention(
                rotated[:, : llama.heads], keys, values, mask[None, None], enable_gqa=True
            )
            mixed = mixed.transpose(1, 2).reshape(len(tokens), -1)
            x = torch.addmm(x, mixed, self._weights[f"{block}.attn_output"].T)
            gate, up = self._normed_product(x, f"{block}.ffn_norm", f"{block}.gate_up").chunk(2, -1)
            x = torch.addmm(x, functional.silu(gate) * up, self._weights[f"{block}.ffn_down"].T)
        return x
