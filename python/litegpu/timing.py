"""Times several engines in one run, so that their ratios can be trusted."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence

_TURN_SECONDS = 0.1
# Longer than the other engine's threads keep spinning after their turn.
_SETTLE_SECONDS = 0.03
_LEAST_TURNS = 3


def least_seconds(call_seconds: Sequence[float]) -> float:
    """How long it takes at least to time engines whose calls take this long."""
    return sum(_LEAST_TURNS * (_SETTLE_SECONDS + 2 * seconds) for seconds in call_seconds)


def turn(run: Callable[[], object], seconds: float) -> list[float]:
    """The time of each call that fits in `seconds`, and of one at least."""
    time.sleep(_SETTLE_SECONDS)
    run()
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not samples:
        run()
        samples.append(time.perf_counter() - start)
    return samples


def median_of_turns(
    engines: Mapping[str, Callable[[float], list[float]]], seconds: float
) -> dict[str, float]:
    """Milliseconds. Engines take short turns until each has had about `seconds`."""
    samples: dict[str, list[float]] = {name: [] for name in engines}
    deadline = time.perf_counter() + seconds * len(engines)
    turns = 0
    while turns < _LEAST_TURNS or time.perf_counter() < deadline:
        for name, take_turn in engines.items():
            samples[name] += take_turn(min(_TURN_SECONDS, seconds))
        turns += 1
    return {name: statistics.median(times) * 1e3 for name, times in samples.items()}


def median_milliseconds(
    engines: Mapping[str, Callable[[], object]], seconds: float
) -> dict[str, float]:
    return median_of_turns({n: functools.partial(turn, run) for n, run in engines.items()}, seconds)
