"""What a new input size costs: `python -m bench.sizes [MODEL...] [OPTION=VALUE...]`.

With `target=PROFILE` no driver is needed, and the times are those of planning alone.
"""

import argparse
import dataclasses
import difflib
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import litegpu
from bench.compilers import counts, plans
from bench.compilers.profiles import TOOLCHAINS
from bench.resizable import MODELS, Resizable
from litegpu import profile
from litegpu.cli.output import print_table
from litegpu.runner import Cpu, Runner

_OPTIONS = {"device": "any", "fallback": "error", "placement": "all", "cache_dir": "none"}
_MOST_LINES_SHOWN = 12


@dataclasses.dataclass
class Call:
    programs: int
    uploaded_bytes: int
    # Beyond those of the same call once more, of the process and on the clock.
    cpu_seconds: float
    seconds: float
    resident_bytes: int


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    cpu, clock = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - clock


def _resident_bytes() -> int:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024


def _show_new(delegate: Any, known: dict[str, str], shown: bool) -> None:
    """Prints how each new program differs from the nearest earlier one of its kernel."""
    for dispatch in profile.dispatches(litegpu.report(delegate, sources=True)):
        source, kernel = dispatch["source"], dispatch["kernel"]
        if source in known:
            continue
        lines = source.splitlines()
        earlier = [text.splitlines() for text, name in known.items() if name == kernel]
        known[source] = kernel
        if shown:
            nearest = min(earlier, key=lambda old: len(set(old) ^ set(lines)), default=lines)
            changes = [x for x in difflib.unified_diff(nearest, lines, n=0) if x[0] != "@"][2:]
            print(dispatch["choice"], dispatch["label"], *changes[:_MOST_LINES_SHOWN], sep="\n  ")


def measure(model: Resizable, options: dict[str, str], explain: bool = False) -> list[Call]:
    delegate = litegpu.load_delegate(**_OPTIONS | options)
    runner = Runner(model.content, delegate, cpu=Cpu.BUILTIN)
    step = runner.allocate if "target" in options else runner
    calls: list[Call] = []
    known: dict[str, str] = {}
    before = litegpu.report(delegate)
    for values in model.calls:
        first, again = (_timed(lambda: step(values)) for _ in range(2))  # noqa: B023
        after = litegpu.report(delegate)
        programs, uploaded = (
            after[key] - before[key] for key in ("programs_compiled", "uploaded_bytes")
        )
        if explain:
            _show_new(delegate, known, shown=programs > 0 and len(calls) >= 2)
        calls.append(
            Call(programs, uploaded, first[0] - again[0], first[1] - again[1], _resident_bytes())
        )
        before = after
    return calls


def instructions(model: Resizable, profile_name: str, **options: str) -> counts.Figures:
    """Of the plan for the last of the model's sizes, by that GPU's compiler."""
    options |= {"target": profile_name, "backend": TOOLCHAINS[profile_name].backend}
    runner = Runner(model.content, litegpu.load_delegate(**_OPTIONS | options), cpu=Cpu.BUILTIN)
    for values in model.calls:
        runner.allocate(values)
    dispatches = plans.of_runner(runner, model.content).dispatches
    return counts.of_code(counts.measure(profile_name, dispatches))


def _print_instructions(models: dict[str, Resizable], profile_name: str) -> None:
    rows = []
    for name, model in models.items():
        general, special = (instructions(model, profile_name, sizes=s) for s in ("auto", "fixed"))
        rows.append(
            [
                name,
                "x".join(map(str, model.calls[-1][0].shape)),
                *(
                    f"{a} / {b} = {a / b:.2f}"
                    for key in ("instructions_per_multiply_add", "million_instructions")
                    for a, b in [(getattr(general, key), getattr(special, key))]
                ),
            ]
        )
    print_table(["model", "input", "instr/MAC: any size / fixed", "M_instr"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help=f"of {', '.join(MODELS)}; or a delegate option")
    parser.add_argument("--sizes", type=int, help="take only this many of each model's")
    parser.add_argument("--explain", action="store_true", help="show what a late program changes")
    parser.add_argument(
        "--instructions", metavar="PROFILE", help="count those of the last size, and time nothing"
    )
    arguments = parser.parse_args()
    options = dict(word.split("=", 1) for word in arguments.words if "=" in word)
    models = {}
    for name in [word for word in arguments.words if "=" not in word] or MODELS:
        whole = MODELS[name]()
        models[name] = dataclasses.replace(whole, calls=whole.calls[: arguments.sizes])
    if arguments.instructions:
        _print_instructions(models, arguments.instructions)
        return
    rows = []
    for name, model in models.items():
        first, second, *later = measure(model, options, arguments.explain)
        rows.append(
            [
                name,
                len(model.calls),
                f"{first.programs}, {second.programs}, {sum(call.programs for call in later)}",
                sum(call.uploaded_bytes for call in later),
                f"{statistics.median(call.seconds for call in later) * 1e3:.2f}",
                f"{statistics.median(call.cpu_seconds for call in later) * 1e3:.2f}",
                ", ".join(f"{later[i].resident_bytes / 1e6:.0f}" for i in (0, len(later) // 2, -1)),
            ]
        )
    print_table(
        [
            "model",
            "sizes",
            "programs at size 1, 2, later",
            "bytes uploaded later",
            "ms a new size",
            "of CPU",
            "MB at size 3, middle, last",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
