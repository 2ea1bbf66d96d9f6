"""Measures each dispatch of a plan, and sums the figures up."""

import dataclasses
from collections.abc import Iterable, Sequence

from bench.compilers import hot_loop
from bench.compilers.listings import compile_all
from bench.compilers.plans import Dispatch
from bench.compilers.profiles import TOOLCHAINS
from bench.compilers.toolchain import Compiled


class RejectedError(Exception):
    """A compiler refuses a kernel."""


@dataclasses.dataclass(frozen=True)
class Measured:
    dispatch: Dispatch
    compiled: Compiled
    loop: hot_loop.HotLoop

    @property
    def instructions_per_multiply_add(self) -> float | None:
        multiply_adds = self.dispatch.loop.multiply_adds
        return self.loop.issued / multiply_adds if multiply_adds else None


@dataclasses.dataclass(frozen=True)
class Figures:
    """A plan's. Lower is better in each. A product is a dispatch that states its hot loop."""

    # Weighted by flops over the products.
    instructions_per_multiply_add: float | None
    # Of all flops, those outside the products.
    uncounted_percent: int
    spilling_dispatches: int
    spilling_products: int
    dividing_products: int
    dispatches: int
    # Of all flops, those in dispatches with fewer groups than the GPU has cores.
    underfilled_percent: int
    # The most rounds of a thread in a dispatch that has groups for less than half of the cores.
    lonely_rounds: int


def measure(profile: str, dispatches: Sequence[Dispatch]) -> list[Measured]:
    toolchain = TOOLCHAINS[profile]
    listings = compile_all(toolchain, (dispatch.program for dispatch in dispatches))
    for dispatch in dispatches:
        if not (listing := listings[dispatch.program]).accepted:
            raise RejectedError(f"{profile} rejects {dispatch.choice}: {listing.text[-1000:]}")
    compiled = {program: toolchain.read(listing.text) for program, listing in listings.items()}
    return [
        Measured(one, compiled[one.program], hot_loop.find(compiled[one.program].code, one.loop))
        for one in dispatches
    ]


def summarise(measured: Sequence[Measured]) -> Figures:
    def flops(some: Iterable[Measured]) -> float:
        return sum(one.dispatch.flops for one in some)

    def percent(part: float) -> int:
        return round(100 * part / (flops(measured) or 1))

    products = [one for one in measured if one.dispatch.loop.multiply_adds]
    issued = sum((one.instructions_per_multiply_add or 0) * one.dispatch.flops for one in products)
    underfilled = [one for one in measured if one.dispatch.groups < one.dispatch.cores]
    lonely = [one.dispatch for one in measured if 2 * one.dispatch.groups < one.dispatch.cores]
    return Figures(
        instructions_per_multiply_add=round(issued / flops(products), 2) if products else None,
        uncounted_percent=percent(flops(measured) - flops(products)),
        spilling_dispatches=sum(one.compiled.spills for one in measured),
        spilling_products=sum(one.compiled.spills for one in products),
        dividing_products=sum(one.loop.divisions > 0 for one in products),
        dispatches=len(measured),
        underfilled_percent=percent(flops(underfilled)),
        lonely_rounds=max((dispatch.most_rounds for dispatch in lonely), default=0),
    )
