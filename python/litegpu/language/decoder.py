"""Feeds tokens to a model's `prefill` and `decode` signatures, whose cache stays on the device."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import CpuOptions, Options

from litegpu._library import LitegpuError
from litegpu.runner import Array, Details

_CACHE = re.compile(r"kv_cache_[kvc]_\d+")
# Keys and values have a row for each position. The rest is a convolution's state.
_BY_POSITION = re.compile(r"kv_cache_[kv]_\d+")
_NEEDED = {"tokens", "input_pos", "mask"}
_RANGE = "param_tensor"


class _Signature:
    """One signature with its buffers. Those of the cache are both inputs and outputs."""

    def __init__(self, model: Any, name: str, cache: dict[str, Any]) -> None:
        self._model, self._name = model, name
        self._ports = model.get_input_tensor_details(name)
        self._results = model.get_output_tensor_details(name)
        self._inputs = cache | {
            port: model.create_input_buffer_by_name(name, port)
            for port in self._ports.keys() - cache.keys()
        }
        self._outputs = cache | {
            port: model.create_output_buffer_by_name(name, port)
            for port in self._results.keys() - cache.keys()
        }
        self.size = int(self._ports["tokens"]["shape"][-1])

    def run(self, tokens: Sequence[int], start: int, padding: int = 0) -> None:
        end = start + len(tokens)
        positions = np.arange(start, start + self.size)
        mask = np.arange(self._ports["mask"]["shape"][-1]) <= positions[:, None]
        is_boolean = np.dtype(self._ports["mask"]["dtype"]) == np.bool_
        values = {
            "tokens": np.pad(tokens, (0, self.size - len(tokens)), constant_values=padding),
            "input_pos": positions,
            "mask": mask if is_boolean else np.where(mask, 0, -np.inf),
            _RANGE: np.array([start, end, end, 0, 0, 0, 0]),
        }
        for port in values.keys() & self._ports.keys():
            self._inputs[port].write(values[port].astype(self._ports[port]["dtype"]))
        self._model.run_by_name(self._name, self._inputs, self._outputs)

    def logits(self) -> Array:
        port = self._results["logits"]
        logits: Array = self._outputs["logits"].read(
            port["shape"][-1], np.dtype(port["dtype"]).type
        )
        return logits


class Decoder:
    def __init__(self, source: bytes | Path, environment: Any, *, threads: int = 0) -> None:
        """`environment` comes from `litegpu.environment`; with None, the CPU runs the model.

        A file is mapped, so its weights leave the host's memory once they are on the device.
        """
        hardware = HardwareAccelerator.CPU
        if environment:
            hardware |= HardwareAccelerator.GPU
        options = Options(hardware, cpu_options=CpuOptions(num_threads=threads))
        if isinstance(source, Path):
            model = CompiledModel.from_file(str(source), environment=environment, options=options)
        else:
            model = CompiledModel.from_buffer(source, environment=environment, options=options)
        names = model.get_signature_list()
        if "logits" not in names.get("decode", {}).get("outputs", []):
            raise LitegpuError("the model has no signature 'decode' that gives logits")
        ports = model.get_input_tensor_details("decode")
        self.capacity = _capacity_of(ports)
        cache = {}
        for port in filter(_CACHE.fullmatch, ports):
            cache[port] = model.create_input_buffer_by_name("decode", port)
            cache[port].write(np.zeros(ports[port]["shape"], ports[port]["dtype"]))
        self._decode = _Signature(model, "decode", cache)
        prefills = [_Signature(model, name, cache) for name in names if name.startswith("prefill")]
        self._by_size = sorted([self._decode, *prefills], key=lambda signature: signature.size)
        self._has_state = not all(map(_BY_POSITION.fullmatch, cache))
        self.position = 0

    def prefill(self, tokens: Sequence[int], padding: int | None = None) -> None:
        """Takes in all of a prompt but its last token, which starts `generate`.

        `padding` is the token that the model's prefill ignores, if that is known.
        """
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
            fitting = [signature for signature in self._by_size if signature.size <= room]
            count = min(self._together(rest, padding), fitting[-1].size)
            signature = next(one for one in fitting if one.size >= count)
            signature.run(rest[:count], self.position, padding or 0)
            rest = rest[count:]
            self.position += count

    def _together(self, tokens: Sequence[int], padding: int | None) -> int:
        """How many of these one call can take. A state would miss a token that is the padding."""
        if not self._has_state:
            return len(tokens)
        return 1 if padding is None else max([*tokens, padding].index(padding), 1)

    def generate(self, token: int, pick: Callable[[Array], int]) -> Iterator[int]:
        """The tokens that follow `token`, until the cache is full."""
        while self.position < self.capacity:
            self._decode.run([token], self.position)
            self.position += 1
            token = pick(self._decode.logits())
            yield token


def _capacity_of(ports: dict[str, Details]) -> int:
    """The length of the cache. Refuses a model that needs more than this file provides."""
    caches = {name for name in ports if _CACHE.fullmatch(name)}
    if odd := sorted((ports.keys() - caches - {_RANGE}) ^ _NEEDED):
        raise LitegpuError(
            f"the inputs must be tokens, input_pos, mask and a cache; they differ in {odd}"
        )
    capacity = int(ports["mask"]["shape"][-1])
    rows = filter(_BY_POSITION.fullmatch, caches)
    if short := sorted(name for name in rows if capacity not in ports[name]["shape"]):
        raise LitegpuError(f"{short[0]} is not as long as the mask; ring buffers are not supported")
    return capacity
