"""The inputs of a language model's signatures, and what they are given."""

import enum
import re

import numpy as np

from litegpu.runner import Array

DECODE, PREFILL, LOGITS = "decode", "prefill", "logits"
KEYS = re.compile(r"(kv_cache_k|k_cache)_\d+")
VALUES = re.compile(r"(kv_cache_v|v_cache)_\d+")


class Input(enum.Enum):
    """Each with the names that exporters have given it."""

    TOKENS = ("tokens", "token_ids")
    EMBEDDINGS = ("embeddings",)
    PER_LAYER_EMBEDDINGS = ("per_layer_embeddings",)
    POSITIONS = ("input_pos", "positions")
    MASK = ("mask", "attn_mask")
    LOCAL_MASK = ("local_mask", "attn_mask_local", "local_attn_mask")
    RANGE = ("param_tensor",)


BY_NAME = {name: kind for kind in Input for name in kind.value}


def window_mask(queries: Array, columns: int, ring: int, window: int) -> Array:
    """Which keys each position sees, where position p lies in row p % ring of the cache.

    With more columns than rows, the cache ends before the queries, and their own keys follow it.
    """
    newest = queries[0] - 1 if columns > ring else queries[-1]
    keys = np.concatenate([newest - (newest - np.arange(ring)) % ring, queries])[:columns]
    ages = queries[:, None] - keys
    seen: Array = (keys >= 0) & (ages >= 0) & (ages < window)
    return seen
