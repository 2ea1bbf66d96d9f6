"""Picks each token from the model's logits."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from litegpu._library import LitegpuError
from litegpu.language.ports import LOGITS
from litegpu.language.signature import Signature, compiled
from litegpu.model_builder import ModelBuilder, type_code
from litegpu.runner import Array


@dataclasses.dataclass(frozen=True)
class Settings:
    """How a reply is drawn, and where it ends; see docs/language-models.md."""

    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    seed: int | None = None
    max_tokens: int | None = None
    stop: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.stop, str):
            object.__setattr__(self, "stop", [self.stop])
        for name, least in {"top_k": 0, "seed": 0, "max_tokens": 1}.items():
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, numbers.Integral) and least <= int(value)
            ):
                raise LitegpuError(f"{name} must be a whole number from {least} up, not {value!r}")
        if not 0 <= self.temperature < math.inf:
            raise LitegpuError(f"temperature must be 0 or more, not {self.temperature!r}")
        if not 0 < self.top_p <= 1:
            raise LitegpuError(f"top_p must be above 0 and at most 1, not {self.top_p!r}")
        if not all(isinstance(text, str) and text for text in self.stop):
            raise LitegpuError(f"stop must be texts that are not empty, not {self.stop!r}")

    @classmethod
    def of_bundle(cls, given: Any) -> "Settings":
        """From LiteRT-LM's SamplerParameters message."""
        if given.type in (given.TYPE_UNSPECIFIED, given.GREEDY):
            return cls()
        top_p = given.p if given.type == given.TOP_P and given.p else 1
        seed = given.seed % 2**32 if given.HasField("seed") else None
        return cls(given.temperature, max(given.k, 0), top_p, seed)

    def changed(self, changes: dict[str, Any]) -> "Settings":
        """A change that is None is none."""
        return dataclasses.replace(self, **{k: v for k, v in changes.items() if v is not None})

    def draw(self, logits: Array, random: np.random.Generator) -> int:
        """An index into `logits`, which are the candidates'."""
        if not np.isfinite(logits.max()):
            raise LitegpuError("the model's logits are not finite")
        if self.temperature == 0:
            return int(logits.argmax())
        weights = np.exp((logits.astype(np.float64) - logits.max()) / self.temperature)
        shares = weights / weights.sum()
        if self.top_p < 1:
            order = np.argsort(-shares, kind="stable")
            shares[order[np.searchsorted(shares[order].cumsum(), self.top_p) + 1 :]] = 0
        return int(random.choice(shares.size, p=shares / shares.sum()))


class Sampler:
    """Finds the likeliest tokens where the logits lie, so that only those come back."""

    def __init__(self, decode: Signature, suppressed: Sequence[int], environment: Any) -> None:
        self._decode, self._environment = decode, environment
        self.vocabulary = int(decode.output_details[LOGITS]["shape"][-1])
        self._allowed = ~np.isin(np.arange(self.vocabulary), suppressed)
        self._by_count: dict[int, Signature] = {}

    def __call__(self, settings: Settings, random: np.random.Generator) -> int:
        count = settings.top_k if settings.temperature else 1
        if not 0 < count < self.vocabulary:
            logits = np.where(self._allowed, self._decode.read(LOGITS), -np.inf)
            return settings.draw(logits, random)
        if count not in self._by_count:
            model = compiled(self._top(count), self._environment)
            shared = {"inputs0": self._decode.outputs[LOGITS]}
            self._by_count[count] = Signature(model, "top", shared)
        self._by_count[count].run()
        logits, tokens = self._by_count[count].read("outputs0").reshape(2, count)
        return int(tokens[settings.draw(logits, random)])

    def _top(self, count: int) -> bytes:
        """A model that gives the largest logits and then their tokens, as floats, for one copy."""
        model, details = ModelBuilder(), self._decode.output_details[LOGITS]
        logits = model.input(details["shape"], details["dtype"])
        if np.dtype(details["dtype"]) != np.float32:
            logits = model.op("CAST", logits)
        logits = model.op("RESHAPE", logits, [self.vocabulary], shape=[self.vocabulary])
        # A NaN has no rank, so it becomes an infinity, which is noticed.
        is_number = model.op("LESS", logits, np.inf, dtype="bool")
        logits = model.op("SELECT_V2", is_number, logits, np.inf)
        if not self._allowed.all():
            logits = model.op("SELECT_V2", self._allowed, logits, -np.inf, shape=[self.vocabulary])
        if count == 1:
            token = model.op(
                "ARG_MAX", logits, [0], shape=[], dtype="int32", output_type=type_code("int32")
            )
            token = model.op("RESHAPE", token, [1], shape=[1], dtype="int32")
            top = [model.op("GATHER", logits, token, shape=[1]), token]
        else:
            top = [model.tensor([count]), model.tensor([count], "int32")]
            model.node("TOPK_V2", [logits, np.int32(count)], top)
        both = model.op("CONCATENATION", top[0], model.op("CAST", top[1]), shape=[2 * count])
        return model.build(both, signature="top")
