"""Picks each token from the model's logits."""

import numpy as np

from litegpu._library import LitegpuError
from litegpu.runner import Array


class Sampler:
    def __init__(self, temperature: float, top_k: int | None, seed: int | None) -> None:
        self._temperature, self._top_k = temperature, top_k
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        if not np.isfinite(logits.max()):
            raise LitegpuError("the model's logits are not finite")
        if self._temperature == 0:
            return int(logits.argmax())
        count = min(self._top_k or logits.size, logits.size)
        tokens = np.sort(np.argpartition(logits, -count)[-count:])
        weights = np.exp((logits[tokens].astype(np.float64) - logits.max()) / self._temperature)
        return int(self._random.choice(tokens, p=weights / weights.sum()))
