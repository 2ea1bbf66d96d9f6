"""Inputs with the values that break shortcuts: NaN, infinities, zeros, subnormals and extremes."""

import numpy as np


def _with(x, places, values):
    x = x.copy()
    x.reshape(-1)[places] = values
    return x


def _float_kinds(x, random, sums):
    limits = np.finfo(x.dtype)
    one, half = random.integers(x.size), np.flatnonzero(random.random(x.size) < 0.5)
    small = [0.0, -0.0, limits.smallest_subnormal, -limits.smallest_normal / 2]
    kinds = {
        "nan": _with(x, one, np.nan),
        "inf": _with(x, one, np.inf),
        "-inf": _with(x, one, -np.inf),
        "outlier": _with(x, one, 1e4 if x.dtype == np.float16 else 1e12),
        "zeros": _with(x, half, random.choice(small[:2], len(half))),
        "subnormals": _with(x, half, random.choice(small, len(half))),
    }
    # The order of a sum shows in a mixture of these, and no kernel promises one.
    if not sums:
        ends = [np.nan, np.inf, -np.inf, limits.max, limits.min, 0.0, -0.0, 0.5, -1, -2.5, 89, -104]
        kinds["mixture"] = _with(x, half, random.choice(ends, len(half)))
        kinds["only"] = _with(x, slice(None), random.choice(ends, x.size))
    return kinds


def _integer_kinds(x, random):
    limits = np.iinfo(x.dtype)
    ends = np.array([limits.min, limits.max, limits.min + 1, 0, 1], x.dtype)
    half = np.flatnonzero(random.random(x.size) < 0.5)
    return {
        "-inf": np.full_like(x, limits.min),
        "inf": np.full_like(x, limits.max),
        "outlier": _with(x, random.integers(x.size), limits.max),
        "zeros": np.zeros_like(x),
        "mixture": _with(x, half, random.choice(ends, len(half))),
        "only": _with(x, slice(None), random.choice(ends, x.size)),
    }


def kinds_of(x, random, sums):
    """Copies of `x` by the name of what they hold. `sums` is whether the op adds many elements."""
    if x.size == 0 or x.dtype.kind == "b":
        return {}
    if x.dtype.kind == "c":
        parts = _float_kinds(x.view(np.float32), random, sums)
        return {name: part.view(x.dtype) for name, part in parts.items()}
    return _float_kinds(x, random, sums) if x.dtype.kind == "f" else _integer_kinds(x, random)


def calls(values, free, seed, sums):
    """Calls by name, in which the inputs at the positions `free` are hostile."""
    random = np.random.default_rng(seed)
    kinds = [kinds_of(x, random, sums) if i in free else {} for i, x in enumerate(values)]
    return {
        name: [kind.get(name, x) for kind, x in zip(kinds, values, strict=True)]
        for name in sorted({name for kind in kinds for name in kind})
    }
