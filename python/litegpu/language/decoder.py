"""Feeds tokens to a model's `prefill` and `decode` signatures, whose cache stays on the device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from litegpu._library import LitegpuError
from litegpu.language import ports
from litegpu.language.embedder import Embedder
from litegpu.language.ports import DECODE, LOGITS, Input
from litegpu.language.signature import Signature, Source, compiled
from litegpu.runner import Array, Details


class _Step(Signature):
    """Takes in up to `size` tokens. The buffers of `states` are both inputs and outputs."""

    def __init__(
        self, model: Any, name: str, states: dict[str, Any], embedders: Mapping[Input, Embedder]
    ) -> None:
        details = model.get_input_tensor_details(name)
        if unknown := sorted(details.keys() - states.keys() - ports.BY_NAME.keys()):
            raise LitegpuError(f"the signature {name!r} has inputs that are not known: {unknown}")
        self._ports = {ports.BY_NAME[port]: port for port in details.keys() - states.keys()}
        if Input.POSITIONS not in self or not (Input.TOKENS in self or Input.EMBEDDINGS in self):
            raise LitegpuError(f"the signature {name!r} needs positions, and tokens or embeddings")
        self._lookups = {}
        for kind in filter(self.__contains__, (Input.EMBEDDINGS, Input.PER_LAYER_EMBEDDINGS)):
            port = self._ports[kind]
            if kind not in embedders:
                raise LitegpuError(f"the model takes {port}, and has no embedder that gives them")
            self._lookups[port] = embedders[kind].feeding(port, details[port])
        embedded = {port: lookup.buffer for port, lookup in self._lookups.items()}
        super().__init__(model, name, states | embedded)
        self.size = self.length_of(Input.POSITIONS)

    def __contains__(self, kind: Input) -> bool:
        return kind in self._ports

    def length_of(self, kind: Input) -> int:
        return int(self.input_details[self._ports[kind]]["shape"][-1])

    def feed(self, tokens: Sequence[int], start: int, padding: int, ring: int, window: int) -> None:
        end, unused = start + len(tokens), (0, self.size - len(tokens))
        positions = np.arange(start, start + self.size)
        for lookup in self._lookups.values():
            lookup.embed(tokens)
        for kind, port in self._ports.items():
            match kind:
                case Input.TOKENS:
                    self.write(port, np.pad(tokens, unused, constant_values=padding))
                case Input.POSITIONS if Input.TOKENS in self:
                    self.write(port, positions)
                case Input.POSITIONS:
                    # With no tokens to look at, a model takes for padding what does not count up.
                    self.write(port, np.pad(positions[: len(tokens)], unused))
                case Input.MASK:
                    self._write_mask(port, np.arange(self.length_of(kind)) <= positions[:, None])
                case Input.LOCAL_MASK:
                    seen = ports.window_mask(positions, self.length_of(kind), ring, window)
                    self._write_mask(port, seen)
                case Input.RANGE:
                    self.write(port, np.pad([start, end, end], (0, self.length_of(kind) - 3)))
        self.run()

    def _write_mask(self, port: str, seen: Array) -> None:
        is_boolean = np.dtype(self.input_details[port]["dtype"]) == np.bool_
        self.write(port, seen if is_boolean else np.where(seen, 0, -np.inf))


class Decoder:
    def __init__(
        self,
        source: Source,
        environment: Any,
        *,
        threads: int = 0,
        embedders: Mapping[Input, Source] | None = None,
        sliding_window: int = 0,
        empty: int = 0,
    ) -> None:
        """`empty` is the value of a cache that holds nothing. `compiled` tells of the others."""
        model = compiled(source, environment, threads)
        names = model.get_signature_list()
        if LOGITS not in names.get(DECODE, {}).get("outputs", []):
            raise LitegpuError("the model has no signature 'decode' that gives logits")
        self._states = {
            port: details
            for port, details in model.get_input_tensor_details(DECODE).items()
            if port in names[DECODE]["outputs"]
        }
        buffers = {port: model.create_input_buffer_by_name(DECODE, port) for port in self._states}
        opened = {kind: Embedder(one, environment) for kind, one in (embedders or {}).items()}
        self.decode = _Step(model, DECODE, buffers, opened)
        prefills = [_Step(model, n, buffers, opened) for n in names if n.startswith(ports.PREFILL)]
        self._by_size = sorted([self.decode, *prefills], key=lambda step: step.size)
        *batch, _ = self.decode.output_details[LOGITS]["shape"]
        if max(batch, default=1) > 1:
            raise LitegpuError("the model decodes several tokens at once, which is not supported")

        self._window, self._ring, self._empty = sliding_window, 0, empty
        if Input.LOCAL_MASK in self.decode:
            if not sliding_window:
                raise LitegpuError("the model has a local mask, and its bundle gives no window")
            self._ring = self.decode.length_of(Input.LOCAL_MASK)
        lengths = [_rows(one) for port, one in self._states.items() if ports.KEYS.fullmatch(port)]
        if Input.MASK not in self.decode and not lengths:
            raise LitegpuError("the model has neither a mask nor a cache that tells its length")
        has_mask = Input.MASK in self.decode
        self.capacity = self.decode.length_of(Input.MASK) if has_mask else max(lengths)
        # A recurrent state or a ring buffer has no row for each position.
        self._fewest_rows = min([*lengths, self.capacity])
        has_ring = self._fewest_rows < self.capacity
        self._overwrites = has_ring or not all(map(_is_cache, self._states))
        self.clear()

    def clear(self) -> None:
        for port, details in self._states.items():
            value = self._empty if _is_cache(port) else 0
            self.decode.write(port, np.full(details["shape"], value, details["dtype"]))
        self.position = 0

    def rewind(self, position: int) -> None:
        """Forgets the tokens from `position` on. A model that overwrites its state forgets all."""
        if position < self.position and self._overwrites:
            self.clear()
        self.position = min(position, self.position)

    def prefill(self, tokens: Sequence[int], padding: int | None = None) -> None:
        """Takes in all of a prompt but its last token, which is for `step`.

        `padding` is the token that the model's prefill ignores, if that is known.
        """
        rest = tokens[:-1]
        while rest:
            # A signature writes all its rows, padding included, so all must fit in the cache.
            fitting = [one for one in self._by_size if one.size <= self.capacity - self.position]
            # Tokens that one call puts in the same row of a ring buffer would be summed.
            count = min(self._together(rest, padding), fitting[-1].size, self._fewest_rows)
            self._feed(next(one for one in fitting if one.size >= count), rest[:count], padding)
            rest = rest[count:]

    def _together(self, tokens: Sequence[int], padding: int | None) -> int:
        """How many of these one call can take. A state would miss a token that is the padding."""
        if not self._overwrites or Input.TOKENS not in self.decode:
            return len(tokens)
        return 1 if padding is None else max([*tokens, padding].index(padding), 1)

    def _feed(self, step: _Step, tokens: Sequence[int], padding: int | None) -> None:
        # A call that is interrupted may have changed the state, and so counts as made.
        self.position += len(tokens)
        step.feed(tokens, self.position - len(tokens), padding or 0, self._ring, self._window)

    def step(self, token: int) -> None:
        """Leaves the logits of the next token in the output of `decode`."""
        self._feed(self.decode, [token], None)

    def generate(self, token: int, pick: Callable[[Array], int]) -> Iterator[int]:
        """The tokens that follow `token`, until the cache is full. `pick` sees all logits."""
        while self.position < self.capacity:
            self.step(token)
            token = pick(self.decode.read(LOGITS))
            yield token


def _is_cache(port: str) -> bool:
    return bool(ports.KEYS.fullmatch(port) or ports.VALUES.fullmatch(port))


def _rows(keys: Details) -> int:
    """Heads and positions come in either order, before the depth."""
    return int(max(keys["shape"][:-1]))
