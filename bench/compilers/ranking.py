"""How far a plan is from the least time that its model needs. For choosing what to look at."""

import collections
import dataclasses
import functools
import json
from collections.abc import Mapping

from bench.compilers.places import ROOT
from bench.compilers.plans import Dispatch, Plan

# Of a dispatch behind a barrier, as timed on an H200 (docs/performance.md).
_DISPATCH_SECONDS = 2.2e-6


@dataclasses.dataclass(frozen=True)
class Distance:
    # The estimated time over the floor.
    ratio: float
    floor_microseconds: float
    # The kernel and the resource that take most of the estimate, and their share.
    cause: str


@dataclasses.dataclass(frozen=True)
class _Peaks:
    instructions_per_second: float
    bytes_per_second: float


@functools.cache
def _peaks(profile: str) -> _Peaks:
    """A profile's traits hold a tenth of the peak flops, and a third of the peak bandwidth."""
    traits = json.loads((ROOT / f"data/profiles/{profile}.json").read_text())["traits"]
    return _Peaks(traits["gflops"] * 10e9 / 2, traits["gigabytes_per_second"] * 3e9)


def distance(plan: Plan, profile: str, instructions: Mapping[Dispatch, float]) -> Distance:
    """The floor is one dispatch, with one instruction a multiply-add or one read of the weights.

    A dispatch that `instructions` lacks is taken to need one for each multiply-add.
    """
    peaks = _peaks(profile)
    causes: dict[str, float] = collections.defaultdict(float)
    for one in plan.dispatches:
        idle = max(one.cores / one.groups, 1)
        needs = {
            "arithmetic": instructions.get(one, one.flops / 2) / peaks.instructions_per_second,
            "memory": one.bytes / peaks.bytes_per_second,
        }
        resource = max(needs, key=needs.__getitem__)
        causes[f"{one.kernel}, {resource}"] += needs[resource]
        causes[f"{one.kernel}, idle cores"] += needs[resource] * (idle - 1)
        causes["dispatches"] += _DISPATCH_SECONDS
    multiply_adds = sum(one.flops for one in plan.dispatches) / 2
    floor = _DISPATCH_SECONDS + max(
        multiply_adds / peaks.instructions_per_second, plan.weight_bytes / peaks.bytes_per_second
    )
    seconds = sum(causes.values())
    worst = max(causes, key=causes.__getitem__, default=None)
    cause = f"{worst}: {causes[worst] / seconds:.0%}" if worst else "nothing is planned"
    return Distance(seconds / floor, floor * 1e6, cause)
