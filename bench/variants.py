"""Times each kernel variant on the hot problems, and tells how well counts predicted the times."""

import argparse
import dataclasses
import itertools
import json
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import litegpu
from bench import hot_problems
from litegpu.cli.output import print_table

_CONFORMANCE = Path(litegpu.library_path()).with_name("litegpu-conformance")


@dataclasses.dataclass(frozen=True)
class Timing:
    problem: str
    choices: str
    default: bool
    milliseconds: float
    # From the profile's compiler, in no unit; None if it did not count these very kernels.
    predicted: float | None


def summary(timings: Sequence[Timing]) -> Iterator[str]:
    problems = [list(same) for _, same in itertools.groupby(timings, lambda one: one.problem)]
    contests = [same for same in problems if len(same) > 1]
    by_default, by_counts, agreements = [], [], []
    for same in contests:
        best = min(one.milliseconds for one in same)
        by_default += [one.milliseconds / best for one in same if one.default]
        counted = sorted((one.predicted, one.milliseconds) for one in same if one.predicted)
        agreements += [a[1] <= b[1] for a, b in itertools.combinations(counted, 2)]
        if len(counted) > 1:
            by_counts.append(counted[0][1] / min(time for _, time in counted))
    for picker, ratios in {"The default": by_default, "The lowest count": by_counts}.items():
        if ratios:
            yield (
                f"{picker} takes {statistics.geometric_mean(ratios):.2f} times the best time"
                f" (geometric mean of {len(ratios)} problems; at worst {max(ratios):.2f})."
            )
    if agreements:
        yield f"The counts order {sum(agreements)} of {len(agreements)} pairs as the times do."
    else:
        yield "There are no counts for these kernels."


def _print(timings: Sequence[Timing]) -> None:
    def row(one: Timing) -> list[str]:
        same = [other for other in timings if other.problem == one.problem]
        best = min(other.milliseconds for other in same)
        lowest = min((other.predicted for other in same if other.predicted), default=1)
        return [
            one.problem,
            f"{one.milliseconds:.3f}",
            f"{one.milliseconds / best:.2f}",
            f"{one.predicted / lowest:.2f}" if one.predicted else "-",
            "(default) " * one.default + one.choices,
        ]

    print_table(["problem", "ms", "time / best", "count / lowest", "kernels"], map(row, timings))
    print(*summary(timings), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.variants", description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--device", default="any")
    parser.add_argument("--profile", help="whose kernels to time (default: the nearest GPU's)")
    parser.add_argument("--filter", default="", help="only the problems whose name contains this")
    parser.add_argument("--predictions", type=Path, help="what bench.compilers.predictions printed")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    delegate = litegpu.load_delegate(
        backend=arguments.backend, device=arguments.device, fallback="error"
    )
    device = litegpu.report(delegate)["device"]
    profile = arguments.profile or device["profile"]
    flags = [f"--backend={device['backend']}", f"--device={arguments.device}"]
    flags.append(f"--profile={profile or 'auto'}")
    predictions = json.loads(arguments.predictions.read_text()) if arguments.predictions else {}
    print(f"{device['name']} ({device['backend']}), with the kernels of {profile or 'its own'}")

    timings, failed = [], False
    for name, problem in hot_problems.PROBLEMS.items():
        if arguments.filter not in name:
            continue
        cases = hot_problems.contestants(_CONFORMANCE, problem, *flags)
        for plan in hot_problems.plans(_CONFORMANCE, cases, "--time", *flags):
            if plan["result"] != "passed":
                print(f"FAILED: {plan['case']}: {plan['message']}")
                failed = True
                continue
            choices = hot_problems.choices(plan)
            seconds = sum(one["seconds"] for one in hot_problems.own_dispatches(plan))
            predicted = predictions.get(profile, {}).get(name, {}).get(choices)
            timings.append(Timing(name, choices, plan["case"] == problem, 1e3 * seconds, predicted))
    _print(timings)
    if arguments.json:
        arguments.json.write_text(json.dumps(list(map(dataclasses.asdict, timings)), indent=1))
    return int(failed or not timings)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (litegpu.LitegpuError, RuntimeError, ValueError) as problem:
        sys.exit(f"bench.variants: {problem}")
