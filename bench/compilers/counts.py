"""Measures each dispatch of a plan, and sums the figures up."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from bench.compilers import hot_loop, loads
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
    parts: tuple["Measured", ...] = ()

    @property
    def products(self) -> list["Measured"]:
        return [one for one in self.parts or [self] if one.dispatch.loop.multiply_adds]

    @property
    def instructions_per_multiply_add(self) -> float | None:
        multiply_adds = self.dispatch.loop.multiply_adds
        return self.loop.issued / multiply_adds if multiply_adds else None

    @property
    def instructions(self) -> float:
        """In the whole kernel, by all threads, each of which runs only one of the parts."""
        if self.parts:
            return sum(part.instructions for part in self.parts)
        one = self.dispatch
        return one.threads * hot_loop.executed(self.compiled.code, one.loop, one.most_rounds)


@dataclasses.dataclass(frozen=True)
class Figures:
    """A plan's. Lower is better in each, and None is a figure that was not taken.

    A product is a dispatch that states its hot loop.
    """

    # From the plan alone.
    dispatches: int | None = None
    programs: int | None = None
    megabytes_moved: float | None = None
    # Of all flops, those outside the products.
    uncounted_percent: int | None = None
    # Of all flops, those in dispatches with fewer groups than the GPU has cores.
    underfilled_percent: int | None = None
    # The most rounds of a thread in a dispatch that has groups for less than half of the cores.
    lonely_rounds: int | None = None

    # From the GPU's compiler. The first is weighted by flops over the products.
    instructions_per_multiply_add: float | None = None
    million_instructions: float | None = None
    spilling_dispatches: int | None = None
    spilling_products: int | None = None
    dividing_products: int | None = None

    # From Oclgrind.
    lines_per_load: float | None = None
    sectors_per_load: float | None = None
    unused_sector_percent: int | None = None

    def taken(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def __or__(self, other: "Figures") -> "Figures":
        return dataclasses.replace(self, **other.taken())


def measure(profile: str, dispatches: Sequence[Dispatch]) -> list[Measured]:
    toolchain = TOOLCHAINS[profile]
    with_parts = [one for dispatch in dispatches for one in (dispatch, *dispatch.parts)]
    listings = compile_all(toolchain, (dispatch.program for dispatch in with_parts))
    for dispatch in with_parts:
        if not (listing := listings[dispatch.program]).accepted:
            raise RejectedError(f"{profile} rejects {dispatch.choice}: {listing.text[-1000:]}")
    compiled = {program: toolchain.read(listing.text) for program, listing in listings.items()}

    def measured(one: Dispatch) -> Measured:
        loop = hot_loop.find(compiled[one.program].code, one.loop)
        return Measured(one, compiled[one.program], loop, tuple(map(measured, one.parts)))

    return list(map(measured, dispatches))


def _flops(dispatches: Iterable[Dispatch]) -> float:
    return sum(one.flops for one in dispatches)


def _millions(count: float) -> float:
    return float(f"{count / 1e6:.3g}")


def of_plan(dispatches: Sequence[Dispatch]) -> Figures:
    def percent(some: Iterable[Dispatch]) -> int:
        return round(100 * _flops(some) / (_flops(dispatches) or 1))

    leaves = [leaf for one in dispatches for leaf in one.leaves]
    lonely = [one for one in dispatches if 2 * one.groups < one.cores]
    return Figures(
        dispatches=len(dispatches),
        programs=len({one.program for one in dispatches}),
        megabytes_moved=_millions(sum(one.bytes for one in dispatches)),
        uncounted_percent=percent(one for one in leaves if not one.loop.multiply_adds),
        underfilled_percent=percent(one for one in dispatches if one.groups < one.cores),
        lonely_rounds=max((one.most_rounds for one in lonely), default=0),
    )


def of_code(measured: Sequence[Measured]) -> Figures:
    products = [product for one in measured for product in one.products]
    issued = sum((one.instructions_per_multiply_add or 0) * one.dispatch.flops for one in products)
    flops = _flops(one.dispatch for one in products)
    return Figures(
        instructions_per_multiply_add=round(issued / flops, 2) if products else None,
        million_instructions=_millions(sum(one.instructions for one in measured)),
        spilling_dispatches=sum(one.compiled.spills for one in measured),
        spilling_products=sum(len(one.products) for one in measured if one.compiled.spills),
        dividing_products=sum(one.loop.divisions > 0 for one in products),
    )


def of_loads(counted: Iterable[tuple[Dispatch, loads.Loads]]) -> Figures:
    total = loads.total(one for _, one in counted)
    return Figures(
        lines_per_load=total.lines_per_load,
        sectors_per_load=total.sectors_per_load,
        unused_sector_percent=total.unused_percent,
    )
