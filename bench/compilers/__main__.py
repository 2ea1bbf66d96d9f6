"""Counts what real GPUs' compilers make of litegpu's kernels. These are counts, not times."""

import argparse
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import litegpu
from bench.compilers import counts, plans, record
from bench.compilers.models import MODELS, Model
from bench.compilers.profiles import TOOLCHAINS
from bench.compilers.toolchain import ToolError

_SUMMARY = "{:<22} {:<11} {:>9} {:>10} {:>8} {:>10} {:>8} {:>10} {:>12} {:>13}"
_SUMMARY_TITLES = (
    "model profile instr/MAC uncounted% spilling (products) dividing dispatches underfilled% "
    "lonely_rounds"
)
_ROW = "{:>4} {:>5} {:>8} {:>6} {:>6} {:>5} {:>7} {:>9} {:>4} {:>7} {:>9}  {}"
_ROW_TITLES = "N times MFLOP groups rounds instr MACs instr/MAC regs scratch divisions choice"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.compilers", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"a .tflite file, or of {', '.join(MODELS)}")
    add("-p", "--profile", action="append", choices=TOOLCHAINS, help="only these (default: all)")
    add("--precision", choices=["fp32", "fp16"], default="fp32", help="for .tflite files")
    add("--case", action="append", default=[], help="a conformance case, which may force a choice")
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
        parser.error("--update takes only the benchmark's models")
    return arguments


def _plans(arguments: argparse.Namespace) -> Iterator[tuple[str, str, list[plans.Dispatch]]]:
    """Each model or case with each profile, and its dispatches."""
    profiles = arguments.profile or list(TOOLCHAINS)
    for name in arguments.models or ([] if arguments.case else MODELS):
        model = MODELS.get(name) or Model(Path(name).read_bytes, arguments.precision)
        content = model.content()
        for profile in profiles:
            yield Path(name).name, profile, plans.of_model(content, profile, model.precision)
    for number, case in enumerate(arguments.case):
        for profile in profiles:
            (plan,) = plans.of_cases(profile, f"--case={case}")
            if plan.result != "passed":
                print(f"case_{number} has no plan for {profile}: {plan.message}")
            else:
                yield f"case_{number}", profile, plan.dispatches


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
        figures += [one.instructions_per_multiply_add, one.compiled.registers]
        figures += [one.compiled.scratch_bytes, one.loop.divisions]
        print(_ROW.format(*map(record.text_of, figures), f"{dispatch.kernel}: {dispatch.choice}"))


def _save(measured: Sequence[counts.Measured], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, one in enumerate(measured):
        (folder / f"{number}.source").write_text(one.dispatch.program.source)
        lines = (instruction.text for instruction in one.compiled.code.instructions)
        (folder / f"{number}.asm").write_text("\n".join(lines) + "\n")


def main() -> int:
    arguments = _arguments()
    if arguments.markdown:
        print(record.markdown(record.load()))
        return 0
    print(_SUMMARY.format(*_SUMMARY_TITLES.split()))
    failed = False
    for name, profile, dispatches in _plans(arguments):
        try:
            measured = counts.measure(profile, dispatches)
        except counts.RejectedError as error:
            print(f"{name}: {error}")
            failed = True
            continue
        figures = counts.summarise(measured)
        cells = map(record.text_of, dataclasses.astuple(figures))
        print(_SUMMARY.format(name, profile, *cells), flush=True)
        list_all = bool(arguments.dispatches or arguments.case)
        if list_all or arguments.no_spills:
            _print_dispatches(measured, only_spilling=not list_all)
        if arguments.loop in range(len(measured)):
            print("\n".join(one.text for one in measured[arguments.loop].loop.instructions))
        if arguments.save:
            _save(measured, arguments.save / name / profile)
        if arguments.update:
            record.save(record.load() | {(name, profile): figures})
        failed |= arguments.no_spills and figures.spilling_dispatches > 0
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ToolError, litegpu.LitegpuError, RuntimeError) as problem:
        sys.exit(f"bench.compilers: {problem}")
