"""Counts what real GPUs' compilers make of litegpu's kernels. These are counts, not times."""

import argparse
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import litegpu
from bench.compilers import counts, loads, plans, ranking, record
from bench.compilers.models import MODELS, Model
from bench.compilers.profiles import TOOLCHAINS
from bench.compilers.toolchain import ToolError

_ROW = "{:>4} {:>5} {:>8} {:>6} {:>6} {:>5} {:>7} {:>9} {:>8} {:>4} {:>7} {:>9}  {}"
_ROW_TITLES = (
    "N times MFLOP groups rounds instr MACs instr/MAC M_instr regs scratch divisions choice"
)
_LOADS_ROW = "{:>4} {:>10} {:>6} {:>8} {:>8}  {}"
_RANK_ROW = "{:<40} {:<11} {:>8} {:>9}  {}"


@dataclasses.dataclass(frozen=True)
class _Cell:
    name: str
    profile: str
    plan: plans.Plan
    # None for a conformance case.
    request: loads.Request | None = None


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.compilers", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"a .tflite file, or of {', '.join(MODELS)}")
    add("-p", "--profile", action="append", choices=TOOLCHAINS, help="only these (default: all)")
    add("--precision", choices=["fp32", "fp16"], default="fp32", help="for .tflite files")
    add("--case", action="append", default=[], help="a conformance case, which may force a choice")
    add("--signature", help="for .tflite files")
    add(
        "--plan-only", action="store_true", help="compile nothing, and give only the plan's figures"
    )
    add("--loads", action="store_true", help="also count cache lines and sectors, under Oclgrind")
    add("--rank", action="store_true", help="list the models by their distance from the floor")
    add("-d", "--dispatches", action="store_true", help="list each distinct dispatch")
    add("--loop", type=int, metavar="N", help="print the hot loop of dispatch N")
    add("--save", type=Path, metavar="FOLDER", help="keep each source and its machine code")
    add("--no-spills", action="store_true", help="list the dispatches that spill, and fail if any")
    add("--update", action="store_true", help="write the models' figures to record.json")
    add("--markdown", action="store_true", help="only print record.json as tables")
    arguments = parser.parse_args()
    for name in arguments.models:
        if name not in MODELS and not Path(name).is_file():
            parser.error(f"{name!r} is neither a file nor one of {', '.join(MODELS)}")
    if arguments.update and (arguments.case or not set(arguments.models) <= set(MODELS)):
        parser.error("--update takes only models by name")
    if arguments.plan_only and (
        arguments.no_spills or arguments.save or arguments.loop is not None
    ):
        parser.error(
            "--no-spills, --save and --loop need the compiler, which --plan-only leaves out"
        )
    if arguments.loads and arguments.case:
        parser.error("--loads takes only models")
    return arguments


def _cells(arguments: argparse.Namespace) -> Iterator[_Cell]:
    """Each model or case with each profile."""
    profiles = arguments.profile or list(TOOLCHAINS)
    for name in arguments.models or ([] if arguments.case else MODELS):
        model = MODELS.get(name) or Model(
            Path(name).read_bytes, arguments.precision, arguments.signature
        )
        content = model.content()
        for profile in profiles:
            wanted = content, profile, model.precision, model.signature
            yield _Cell(Path(name).name, profile, plans.of_model(*wanted), loads.Request(*wanted))
    for number, case in enumerate(arguments.case):
        for profile in profiles:
            (plan,) = plans.of_cases(profile, f"--case={case}")
            if plan.result != "passed":
                print(f"case_{number} has no plan for {profile}: {plan.message}")
            else:
                yield _Cell(f"case_{number}", profile, plans.Plan(plan.dispatches))


def _print_dispatches(measured: Sequence[counts.Measured], only_spilling: bool) -> None:
    numbers: dict[plans.Dispatch, list[int]] = {}
    for number, one in enumerate(measured):
        if one.compiled.spills or not only_spilling:
            numbers.setdefault(one.dispatch, []).append(number)
    if numbers:
        print(_ROW.format(*_ROW_TITLES.split()))
    for dispatch, same in numbers.items():
        one = measured[same[0]]
        figures: list[float | None] = [same[0], len(same), dispatch.flops / 1e6, dispatch.groups]
        figures += [dispatch.most_rounds, round(one.loop.issued), dispatch.loop.multiply_adds]
        figures += [one.instructions_per_multiply_add, one.instructions / 1e6]
        figures += [one.compiled.registers, one.compiled.scratch_bytes, one.loop.divisions]
        print(_ROW.format(*map(record.text_of, figures), f"{dispatch.kernel}: {dispatch.choice}"))


def _save(measured: Sequence[counts.Measured], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, one in enumerate(measured):
        (folder / f"{number}.source").write_text(one.dispatch.program.source)
        lines = (instruction.text for instruction in one.compiled.code.instructions)
        (folder / f"{number}.asm").write_text("\n".join(lines) + "\n")


def _print_loads(counted: Sequence[tuple[plans.Dispatch, loads.Loads]]) -> None:
    print(_LOADS_ROW.format("N", "loads", "lines", "sectors", "unused%", "choice"))
    for number, (dispatch, one) in enumerate(counted):
        figures = [number, one.loads, one.lines_per_load, one.sectors_per_load, one.unused_percent]
        print(_LOADS_ROW.format(*figures, f"{dispatch.kernel}: {dispatch.choice}"))


def _print_summary(name: str, profile: str, cells: dict[str, str]) -> None:
    texts = (text.rjust(len(record.TITLES[key].column)) for key, text in cells.items())
    print(f"{name:<40} {profile:<11}", *texts, flush=True)


def _print_ranking(distances: dict[tuple[str, str], ranking.Distance]) -> None:
    print("\n" + _RANK_ROW.format("model", "profile", "distance", "floor_us", "most of it"))
    for place, one in sorted(distances.items(), key=lambda item: -item[1].ratio):
        print(
            _RANK_ROW.format(*place, f"{one.ratio:.1f}", f"{one.floor_microseconds:.0f}", one.cause)
        )


def _report(
    cell: _Cell, measured: Sequence[counts.Measured], arguments: argparse.Namespace
) -> None:
    figures = counts.of_plan(cell.plan.dispatches)
    if measured:
        figures |= counts.of_code(measured)
    counted = loads.measure(cell.request) if arguments.loads and cell.request else []
    if counted:
        figures |= counts.of_loads(counted)
    texts = {key: record.text_of(getattr(figures, key)) for key in record.TITLES}
    _print_summary(cell.name, cell.profile, texts)
    list_all = bool(arguments.dispatches or arguments.case)
    if list_all or arguments.no_spills:
        _print_dispatches(measured, only_spilling=not list_all)
    if list_all and counted:
        _print_loads(counted)
    if arguments.loop in range(len(measured)):
        print("\n".join(one.text for one in measured[arguments.loop].loop.instructions))
    if arguments.save:
        _save(measured, arguments.save / cell.name / cell.profile)
    if arguments.update:
        recorded, place = record.load(), (cell.name, cell.profile)
        record.save(recorded | {place: recorded.get(place, counts.Figures()) | figures})


def main() -> int:
    arguments = _arguments()
    if arguments.markdown:
        print(record.markdown(record.load()))
        return 0
    _print_summary("model", "profile", {key: one.column for key, one in record.TITLES.items()})
    failed, distances = False, {}
    for cell in _cells(arguments):
        try:
            dispatches = cell.plan.dispatches
            measured = [] if arguments.plan_only else counts.measure(cell.profile, dispatches)
        except counts.RejectedError as error:
            print(f"{cell.name}: {error}")
            failed = True
            continue
        _report(cell, measured, arguments)
        failed |= arguments.no_spills and any(one.compiled.spills for one in measured)
        instructions = {one.dispatch: one.instructions for one in measured}
        distances[cell.name, cell.profile] = ranking.distance(cell.plan, cell.profile, instructions)
    if arguments.rank:
        _print_ranking(distances)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ToolError, litegpu.LitegpuError, RuntimeError) as problem:
        sys.exit(f"bench.compilers: {problem}")
