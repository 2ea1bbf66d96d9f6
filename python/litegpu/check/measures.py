"""How far a tensor is from the expected one, and how far it may be."""

import dataclasses
import enum
import math
from collections.abc import Iterable

import numpy as np

from litegpu.runner import Array, Details

FLOAT_LIMITS = {"fp32": 1e-4, "fp16": 2e-2}

# A value is large beyond 30 times the tensor's lowest tenth, which for normally distributed values
# is four standard deviations. None below 1 is: the rest may be rounding noise or a softmax's tail.
_SMALL_SHARE = 0.1
_LARGE_FACTOR = 30
_LEAST_LARGE = 1.0
# An outlier is this many times larger still.
_OUTLIER_FACTOR = 30
# Elements are widened this many at a time, which bounds the memory.
_BLOCK = 1 << 18


class Measure(str, enum.Enum):
    RELATIVE_L2 = "relative L2"
    STEPS = "steps"
    SHARE = "share that differs"
    SHAPE = "shape"
    NON_FINITE = "NaN or infinity"

    __str__ = str.__str__


@dataclasses.dataclass
class Verdict:
    output: str
    measure: Measure
    error: float
    limit: float
    # Why the limit is not the usual one, or why it could not be widened.
    note: str = ""

    @property
    def right(self) -> bool:
        return self.error <= self.limit and math.isfinite(self.error)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: (not verdict.right, verdict.error))


def _reals(values: Array) -> Array:
    """Flat, with a complex number as its two parts."""
    return values.ravel().view(values.real.dtype)


def _same_non_finite(actual: Array, expected: Array) -> bool:
    actual, expected = _reals(actual), _reals(expected)
    odd = ~(np.isfinite(actual) & np.isfinite(expected))
    return np.array_equal(actual[odd], expected[odd], equal_nan=True)


def _small_size(expected: Array) -> float:
    # A mask's constant may fill most of a tensor, so each value counts once.
    sizes = np.unique(np.abs(expected))
    return float(sizes[int(len(sizes) * _SMALL_SHARE)]) if len(sizes) else 0.0


def _ratio(actual: Array, expected: Array, bound: float = math.inf) -> float:
    """Relative L2, after scaling each pair whose expected value passes `bound` down to it."""
    difference = size = 0.0
    for start in range(0, expected.size, _BLOCK):
        got, want = (x[start : start + _BLOCK].astype(np.float64) for x in (actual, expected))
        shrink = np.maximum(np.abs(want) / bound, 1)
        difference = math.hypot(difference, np.linalg.norm((got - want) / shrink))
        size = math.hypot(size, np.linalg.norm(want / shrink))
    return difference / size if size else difference


def relative_l2(actual: Array, expected: Array) -> float:
    """The norm of the error over that of `expected`.

    It is the worst of three: as they are, with large values scaled down, and without outliers.
    It is infinite if the shapes differ, or NaN, +inf and -inf are not in the same places.
    """
    if actual.shape != expected.shape or not _same_non_finite(actual, expected):
        return math.inf
    finite = np.isfinite(_reals(expected))
    actual, expected = _reals(actual)[finite], _reals(expected)[finite]
    large = max(_LARGE_FACTOR * _small_size(expected), _LEAST_LARGE)
    ordinary = np.abs(expected) <= np.float64(_OUTLIER_FACTOR * large)
    return max(
        _ratio(actual, expected),
        _ratio(actual, expected, large),
        _ratio(actual[ordinary], expected[ordinary]),
    )


def judge(tensor: Details, actual: Array, expected: Array, precision: str) -> Verdict:
    """A float tensor with a "step" is a dequantised one, and counts in steps of that size."""
    name, (scale, _) = tensor["name"], tensor["quantization"]
    if actual.shape != expected.shape:
        return Verdict(name, Measure.SHAPE, math.inf, 0)
    if expected.dtype.kind in "fc":
        if not _same_non_finite(actual, expected):
            return Verdict(name, Measure.NON_FINITE, math.inf, 0)
        limit = FLOAT_LIMITS["fp16" if expected.dtype == np.float16 else precision]
        if not tensor.get("step"):
            return Verdict(name, Measure.RELATIVE_L2, relative_l2(actual, expected), limit)
        actual, expected = (x.astype(np.float64) / tensor["step"] for x in (actual, expected))
        # Only whole steps are right, however small the values are.
        if (between := relative_l2(actual, actual.round())) > limit:
            return Verdict(name, Measure.RELATIVE_L2, between, limit)
        actual, expected = actual.round(), expected.round()
    elif not scale:
        share = float(np.count_nonzero(actual != expected) / max(actual.size, 1))
        return Verdict(name, Measure.SHARE, share, 0)
    steps = np.abs(actual.astype(np.int64) - expected).max(initial=0)
    return Verdict(name, Measure.STEPS, float(steps), 1)
