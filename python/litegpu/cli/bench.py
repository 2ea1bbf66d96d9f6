"""Time a model beside XNNPACK, interleaved, with copies in and out included."""

import argparse
import json
from pathlib import Path
from typing import Any

from litegpu import _system, model_file, profile, timing
from litegpu._library import LitegpuError, report
from litegpu.check.measures import Verdict, worst
from litegpu.cli.arguments import (
    CHECKING,
    add_model,
    calls_of,
    check_destination,
    count,
    delegate_of,
    inputs_of,
    positive,
    precision_of,
)
from litegpu.cli.output import (
    counted,
    device_line,
    placement_line,
    print_json,
    print_table,
    progress,
)
from litegpu.comparison import Comparison, NoOracleError
from litegpu.runner import Cpu, Runner

# Closer times change places from run to run.
_LEAST_TELLING_RATIO = 1.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, CHECKING)
    parser.add_argument(
        "--seconds", type=positive, default=2.0, help="for each engine (default: 2)"
    )
    parser.add_argument("--profile", action="store_true", help="list the dispatches, slowest first")
    parser.add_argument(
        "--trace", metavar="FILE", help="write the dispatches as a trace for Perfetto"
    )
    parser.add_argument(
        "--threads",
        type=count,
        default=_system.usable_cores(),
        help="XNNPACK's (default: all cores)",
    )


def execute(arguments: argparse.Namespace) -> int:
    content = model_file.read(arguments.model)
    check_destination(arguments, arguments.trace)
    runner = Runner(content, delegate_of(arguments), signature=arguments.signature)
    inputs = inputs_of(arguments, content, runner)
    engines = {"litegpu": lambda: runner(inputs)}
    verdicts = _check(arguments, content, runner)
    if verdicts is not None:
        cpu = Runner(content, signature=arguments.signature, threads=arguments.threads)
        engines["xnnpack"] = lambda: cpu(inputs)
    progress("timing")
    milliseconds = timing.median_milliseconds(engines, arguments.seconds)
    progress("")

    state = report(runner.delegate)
    result: dict[str, Any] = {
        "device": state["device"],
        "agreement": [
            {"output": v.output, "measure": v.measure, "error": v.error} for v in verdicts or []
        ],
        "milliseconds": milliseconds,
        "xnnpack_threads": arguments.threads,
    }
    if arguments.profile or arguments.trace:
        result["profile"] = profile.measure(runner.delegate)
        result["peaks"] = report(runner.delegate, peaks=True)["peaks"]
    if arguments.trace:
        Path(arguments.trace).write_text(json.dumps(profile.trace(result["profile"])))
    if arguments.json:
        print_json(result)
        return 0
    print(device_line(state["device"]))
    print(placement_line(state))
    if arguments.profile:
        _print_profile(result["profile"], result["peaks"])
    if verdicts:
        far = max(verdicts, key=lambda verdict: verdict.error / (verdict.limit or 1))
        print(f"Agreement with the CPU: {far.measure} {far.error:.2g} (limit {far.limit:.2g})")
    else:
        print("The host cannot run this model by itself, so the results are not checked.")
    names = {"litegpu": "litegpu", "xnnpack": f"XNNPACK, {arguments.threads} threads"}
    print_table(
        ["engine", "median ms"],
        ([names[name], f"{time:.3f}"] for name, time in milliseconds.items()),
    )
    if "xnnpack" in milliseconds:
        print(outcome(milliseconds["litegpu"], milliseconds["xnnpack"]))
    return 0


def outcome(ours: float, cpu: float) -> str:
    ratio = max(ours, cpu) / min(ours, cpu)
    if ratio < _LEAST_TELLING_RATIO:
        return "litegpu and XNNPACK are about as fast as each other."
    times = f"{ratio:.{0 if ratio >= 10 else 1}f}\N{MULTIPLICATION SIGN}"
    if ours < cpu:
        return f"litegpu is {times} faster than XNNPACK on the CPU."
    return f"The CPU wins: litegpu is {times} slower than XNNPACK on this model and device."


def _print_profile(timed: list[dict[str, Any]], peaks: dict[str, float]) -> None:
    def rate(dispatch: dict[str, Any], what: str) -> list[str]:
        each = dispatch[what] / max(dispatch["seconds"], 1e-9)
        return [f"{each / 1e9:.1f}", f"{each / peaks[f'{what}_per_second']:.0%}"]

    def row(dispatch: dict[str, Any]) -> list[str]:
        return [
            f"{dispatch['seconds'] * 1e6:.1f}",
            f"{dispatch['seconds'] / max(total['seconds'], 1e-9):.1%}",
            *rate(dispatch, "flops"),
            *rate(dispatch, "bytes"),
            dispatch["kernel"],
            dispatch["label"],
        ]

    total: dict[str, Any] = {
        key: sum(dispatch[key] for dispatch in timed) for key in ("seconds", "flops", "bytes")
    }
    total |= {"kernel": "total", "label": counted(len(timed), "dispatch", "dispatches")}
    flops, traffic = (value / 1e9 for value in peaks.values())
    print(f"Measured peaks: {flops:.0f} GFLOP/s, and {traffic:.0f} GB/s beyond the caches")
    print_table(
        ["µs", "share", "GFLOP/s", "of peak", "GB/s", "of peak", "kernel", "nodes"],
        map(row, [*sorted(timed, key=lambda dispatch: -dispatch["seconds"]), total]),
    )


def _check(arguments: argparse.Namespace, content: bytes, runner: Runner) -> list[Verdict] | None:
    """None if the host cannot run the model. A wrong result is never timed."""
    quantised = any(tensor["quantization"][0] for tensor in runner.interpreter.get_tensor_details())
    oracles = [Cpu.REFERENCE, Cpu.XNNPACK] if quantised else [Cpu.XNNPACK]
    try:
        comparison = Comparison(
            content,
            runner,
            arguments.signature,
            calls_of(arguments, content, runner, 2),
            precision_of(arguments),
            oracles,
            new_delegate=lambda: delegate_of(arguments),
            progress=lambda text: progress(f"checking the results: {text}"),
        )
    except NoOracleError:
        return None
    comparison.settle()
    if not comparison.right:
        verdict = worst(comparison.verdicts)
        fault = f"output {verdict.output!r}, {verdict.measure} {verdict.error:.3g}"
        raise LitegpuError(
            f"a result is wrong ({comparison.wrong_node or fault}); see `litegpu verify --locate`"
        )
    return comparison.verdicts
