"""Feeds tokens to a model's `prefill` and `decode` signatures, and keeps its cache."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from litegpu._library import LitegpuError
from litegpu.runner import Array, Details, Runner

_CACHE = re.compile(r"kv_cache_[kv]_\d+")
_NEEDED = {"tokens", "input_pos", "mask"}
_RANGE = "param_tensor"


class Decoder:
    def __init__(self, content: bytes, delegate: Any) -> None:
        interpreter = Runner(content, delegate).interpreter
        names = [name for name in interpreter.get_signature_list() if name.startswith("prefill")]
        if "decode" not in interpreter.get_signature_list():
            raise LitegpuError("the model has no signature 'decode'")
        self._signatures = {n: interpreter.get_signature_runner(n) for n in [*names, "decode"]}
        self._inputs = {name: run.get_input_details() for name, run in self._signatures.items()}
        self.capacity = _capacity_of(self._inputs["decode"])
        self._sizes = {
            name: int(ports["tokens"]["shape"][-1]) for name, ports in self._inputs.items()
        }
        self._cache = {
            name: np.zeros(port["shape"], port["dtype"])
            for name, port in self._inputs["decode"].items()
            if _CACHE.fullmatch(name)
        }
        self.position = 0

    def prefill(self, tokens: Sequence[int]) -> None:
        """Takes in all of a prompt but its last token, which starts `generate`."""
        if not tokens:
            raise LitegpuError("the prompt has no tokens")
        if self.position + len(tokens) > self.capacity:
            raise LitegpuError(
                f"the prompt has {len(tokens)} tokens, and the model's cache holds {self.capacity}"
            )
        rest = tokens[:-1]
        while rest:
            # A signature writes all its rows, padding included, so all must fit in the cache.
            room = self.capacity - self.position
            fitting = sorted((size, name) for name, size in self._sizes.items() if size <= room)
            size, name = next((one for one in fitting if one[0] >= len(rest)), fitting[-1])
            self._step(name, rest[:size])
            rest = rest[size:]

    def generate(self, token: int, pick: Callable[[Array], int]) -> Iterator[int]:
        """The tokens that follow `token`, until the cache is full."""
        while self.position < self.capacity:
            token = pick(self._step("decode", [token])["logits"].ravel())
            yield token

    def _step(self, signature: str, tokens: Sequence[int]) -> dict[str, Array]:
        ports, size = self._inputs[signature], self._sizes[signature]
        start, end = self.position, self.position + len(tokens)
        positions = np.arange(start, start + size)
        mask = np.arange(self.capacity) <= positions[:, None]
        values = {
            "tokens": np.pad(tokens, (0, size - len(tokens))),
            "input_pos": positions,
            "mask": mask if ports["mask"]["dtype"] == np.bool_ else np.where(mask, 0, -np.inf),
            _RANGE: np.array([start, end, end, 0, 0, 0, 0]),
        }
        inputs = {
            name: value.astype(ports[name]["dtype"]).reshape(ports[name]["shape"])
            for name, value in values.items()
            if name in ports
        }
        outputs: dict[str, Array] = self._signatures[signature](**inputs, **self._cache)
        self._cache = {name: outputs[name] for name in self._cache}
        self.position = end
        return outputs


def _capacity_of(ports: dict[str, Details]) -> int:
    """The length of the cache. Refuses a model that needs more than this file provides."""
    caches = {name for name in ports if _CACHE.fullmatch(name)}
    if odd := sorted((ports.keys() - caches - {_RANGE}) ^ _NEEDED):
        raise LitegpuError(
            f"the inputs must be tokens, input_pos, mask and a cache; they differ in {odd}"
        )
    capacity = int(ports["mask"]["shape"][-1])
    if short := sorted(name for name in caches if capacity not in ports[name]["shape"]):
        raise LitegpuError(f"{short[0]} is not as long as the mask; ring buffers are not supported")
    return capacity
