"""Search for the fastest kernels for some models on a device, and store them."""

import argparse
import functools
import itertools
import time
from collections.abc import Iterator
from typing import Any

from litegpu import inputs, model_file, native_log, profile, timing
from litegpu._library import LitegpuError, merge_tuning, report, tuning_fit
from litegpu.cli.arguments import CHECKING, add_options, delegate_of, positive
from litegpu.cli.output import counted, device_line, print_json, print_table, progress
from litegpu.cli.time_limit import results_in_time
from litegpu.runner import Runner, signatures_of

_MOST_TIMING_SECONDS = 1.0
# Of a signature's part of the budget.
_TIMING_SHARE = 0.1
_MOST_PLANNING_SHARE = 0.1
_LEAST_ROUND_SHARE = 0.1
# Closer times change places from run to run.
_LEAST_TELLING_RATIO = 1.05
# A search plans to end with the budget. This share of it later, the search is ended.
_GRACE_SHARE = 0.1
_NO_TIME = {
    "milliseconds": None,
    "dispatches_changed": 0,
    "searched": False,
    "finished": False,
    "too_busy": False,
}

# A model's path, and one of its signatures.
Job = tuple[str, str | None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a .tflite file")
    parser.add_argument(
        "--budget",
        type=positive,
        default=120.0,
        metavar="SECONDS",
        help="in all, shared among the models and their signatures (default: 120)",
    )
    parser.add_argument(
        "--shape",
        default="",
        metavar="[NAME=]SHAPE[,...]",
        help="the inputs' sizes, as for prepare",
    )
    parser.add_argument(
        "--import",
        dest="source",
        metavar="FILE",
        help="first merge this file into the stored results",
    )
    parser.add_argument(
        "--export", metavar="FILE", help="last merge the stored results into this file"
    )
    add_options(parser, CHECKING)


def execute(arguments: argparse.Namespace) -> int:
    if not (arguments.models or arguments.source or arguments.export):
        raise LitegpuError("give a model, --import or --export")
    deadline = time.perf_counter() + arguments.budget
    jobs = [
        (path, signature)
        for path in arguments.models
        for signature in signatures_of(model_file.read(path))
    ]
    store = delegate_of(arguments, tuning="off", fallback="cpu", log="error")
    result: dict[str, Any] = {"device": report(store)["device"], "models": []}
    # Even with nothing to import, a store that cannot be used stops us here.
    count = merge_tuning(store, arguments.source, None)
    if arguments.source:
        result["imported"] = count
        result["fit"] = tuning_fit(store, arguments.source)

    if jobs:
        # A search has saved all that it found at any moment.
        limit = deadline + _GRACE_SHARE * arguments.budget
        work = functools.partial(_tune_each, arguments, jobs, deadline)
        done = list(results_in_time(work, lambda: limit - time.perf_counter()))
        outcomes = itertools.chain(done, itertools.repeat(_NO_TIME))
        for (path, signature), outcome in zip(jobs, outcomes, strict=False):
            result["models"].append({"model": path, "signature": signature, **outcome})
    progress("")
    if arguments.export:
        result["exported"] = merge_tuning(store, None, arguments.export)

    if arguments.json:
        print_json(result)
    else:
        _print(result)
    return 0


def _tune_each(
    arguments: argparse.Namespace, jobs: list[Job], deadline: float
) -> Iterator[dict[str, Any]]:
    native_log.spend_the_hosts_notice()
    for done, (path, signature) in enumerate(jobs):
        # What one leaves over goes to the next.
        share = (deadline - time.perf_counter()) / (len(jobs) - done)
        progress(f"planning {path} {signature or ''}")
        yield _tune(arguments, model_file.read(path), signature, time.perf_counter() + share)


def _tune(
    arguments: argparse.Namespace, content: bytes, signature: str | None, deadline: float
) -> dict[str, Any]:
    def ready(**options: str) -> Runner:
        runner = Runner(content, delegate_of(arguments, **options), signature=signature)
        runner(inputs.random_inputs(inputs.with_shapes(runner, arguments.shape), 0))
        runner.require_device()
        return runner

    start = time.perf_counter()
    if start >= deadline:
        return _NO_TIME
    timing_seconds = min(_MOST_TIMING_SECONDS, _TIMING_SHARE * (deadline - start))
    before = after = ready(tuning="stored", log="error")
    planned = time.perf_counter()
    values = inputs.random_inputs(before.inputs, 0)
    before(values)
    timing_takes = timing.least_seconds([time.perf_counter() - planned] * 2)
    deadline -= max(timing_seconds, timing_takes)
    first = report(before.delegate)

    # Each graph that is planned has a search of its own. Small ones end early, and what they leave
    # goes to another round, in which only the unfinished ones take time.
    unfinished = sum(p["plans_made"] for graph in first["subgraphs"] for p in graph["partitions"])
    # Beside its searches, a round plans the model again, with most programs in the cache.
    overhead = min(planned - start, max(_MOST_PLANNING_SHARE * (deadline - start), 0))
    least = max(_LEAST_ROUND_SHARE * (deadline - start), 0)
    busy = False
    while unfinished and not busy and (left := deadline - time.perf_counter() - overhead) > least:
        after = ready(tuning="search", tuning_seconds=str(left / unfinished))
        state = report(after.delegate)
        unfinished, busy = state["unfinished_searches"], state["too_busy_to_tune"]

    changed = (profile.choices(report(after.delegate)) - profile.choices(first)).total()
    progress("timing")
    engines = {"before": lambda: before(values)} | (
        {"after": lambda: after(values)} if changed else {}
    )
    times = timing.median_milliseconds(engines, timing_seconds / 2)
    return {
        "milliseconds": {"before": times["before"], "after": times.get("after", times["before"])},
        "dispatches_changed": changed,
        "searched": after is not before,
        "finished": not unfinished,
        "too_busy": busy,
    }


def outcome_text(outcome: dict[str, Any]) -> str:
    if not outcome["searched"]:
        return "the time ran out first, so it needs a larger budget"
    before, after = outcome["milliseconds"].values()
    if not outcome["dispatches_changed"]:
        return f"no kernel changed; {before:.3f} ms"
    changed = f"{counted(outcome['dispatches_changed'], 'dispatch', 'dispatches')} changed"
    if max(before, after) < _LEAST_TELLING_RATIO * min(before, after):
        return f"{changed}, with no measurable gain; {after:.3f} ms"
    return f"{changed}; {before:.3f} -> {after:.3f} ms"


def _print(result: dict[str, Any]) -> None:
    if result["models"]:
        print(device_line(result["device"]))
        print_table(
            ["model", "signature", "result"],
            ([m["model"], m["signature"] or "", outcome_text(m)] for m in result["models"]),
        )
        if all(model["finished"] for model in result["models"]):
            print("The search is finished.")
        elif any(model["too_busy"] for model in result["models"]):
            print("The machine was too busy to time kernels. Run this again when it is quiet.")
        else:
            print("The budget ran out. Another run goes on from here.")
    if "imported" in result:
        exact, similar = result["fit"]["exact"], result["fit"]["similar"]
        print(
            f"{result['imported']} results imported: {exact} for this device and driver, "
            f"{similar} that it can borrow, {result['imported'] - exact - similar} that do not fit"
        )
    if "exported" in result:
        print(f"{result['exported']} results exported")
