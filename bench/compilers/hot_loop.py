"""Finds a kernel's hot loop in its machine code, and counts one round of it."""

import dataclasses
from collections.abc import Sequence

from bench.compilers.machine_code import Instruction, Kind, MachineCode


@dataclasses.dataclass(frozen=True)
class PlannedLoop:
    """What the planner says of a hot loop. Only a product states one."""

    # For one thread and one round.
    multiply_adds: float = 0
    rounds: int = 1
    # The rounds of each loop inside it, or 0 if there is none.
    inner_trips: int = 0


@dataclasses.dataclass(frozen=True)
class HotLoop:
    instructions: list[Instruction]
    # By one thread in one round, with every branch counted as taken, and no waits or no-ops.
    issued: float
    # Instructions that are part of a division by a variable.
    divisions: int


def _inside(inner: range, outer: range) -> bool:
    return inner != outer and outer.start <= inner.start and inner.stop <= outer.stop


def _own_multiplications(code: MachineCode, loop: range) -> float:
    nested = {at for other in code.loops if _inside(other, loop) for at in other}
    return sum(code.instructions[at].multiplications for at in loop if at not in nested)


def _count(code: MachineCode, span: range, repeated: Sequence[range], trips: int) -> float:
    return sum(
        code.instructions[at].slots * (trips if any(at in loop for loop in repeated) else 1)
        for at in span
        if code.instructions[at].kind is not Kind.IDLE
    )


def _divisions(code: MachineCode, loop: range) -> int:
    kinds = [instruction.kind for instruction in code.instructions]
    inside = kinds[loop.start : loop.stop]
    # The reciprocal of a divisor that does not change is worked out before the loop.
    prepared = Kind.RECIPROCAL in kinds[: loop.start]
    return inside.count(Kind.RECIPROCAL) + prepared * inside.count(Kind.HIGH_PRODUCT)


def _executed(code: MachineCode, most_rounds: int) -> float:
    """For a kernel that states no hot loop, whose rounds are taken to be of its mean inner loop."""
    inner = [loop for loop in code.loops if not any(_inside(other, loop) for other in code.loops)]
    mean = sum(_count(code, loop, [], 1) for loop in inner) / (len(inner) or 1)
    return _count(code, range(len(code.instructions)), [], 1) + mean * max(most_rounds - 1, 0)


def executed(code: MachineCode, planned: PlannedLoop, most_rounds: int) -> float:
    """By one thread in the whole kernel: each round of the hot loop, and all else once."""
    if not planned.multiply_adds:
        return _executed(code, most_rounds)
    hot = find(code, planned)
    once = sum(one.slots for one in code.instructions if one.kind is not Kind.IDLE)
    inside = sum(one.slots for one in hot.instructions if one.kind is not Kind.IDLE)
    return once - inside + hot.issued * planned.rounds


def find(code: MachineCode, planned: PlannedLoop) -> HotLoop:
    """The loop that multiplies most, or with `inner_trips` the loop around that one.

    A compiler may unroll a short loop away. The whole kernel is then shared among the rounds.
    """
    trips = max(planned.inner_trips, 1)
    own = {loop: _own_multiplications(code, loop) for loop in code.loops}
    # A loop that could not do a good share of the planned work is some other loop.
    busy = [loop for loop in code.loops if own[loop] > planned.multiply_adds / trips / 4]
    hot = max(busy, key=own.__getitem__, default=None)
    if hot is not None and trips > 1:
        around = [loop for loop in code.loops if _inside(hot, loop)]
        if around or len(busy) >= planned.rounds:
            hot = min(around, key=len, default=None)
    if hot is None:
        whole = range(len(code.instructions))
        return HotLoop(code.instructions, _count(code, whole, busy, trips) / planned.rounds, 0)
    instructions = code.instructions[hot.start : hot.stop]
    issued = _count(code, hot, [loop for loop in busy if _inside(loop, hot)], trips)
    return HotLoop(instructions, issued, _divisions(code, hot))
