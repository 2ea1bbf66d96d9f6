"""Times litegpu beside its peers, in one run, with copies in and out included."""

import argparse
import dataclasses
import functools
import json
import os
import statistics
from collections.abc import Callable
from pathlib import Path

from bench import peers
from bench.checks import Checker, WrongResultError
from bench.networks import NETWORKS, Network
from bench.to_tflite import to_tflite
from litegpu import timing
from litegpu.cli.output import print_table

VISION = ["mobilenet_v1", "mobilenet_v2", "resnet50"]
ROWS = [
    *VISION,
    "vit_b16",
    "text_encoder",
    "mobilenet_v2:16",
    "mobilenet_v2:fp16",
    "resnet50:fp16",
    "mobilenet_v2:int8",
]
_OURS = "litegpu"


@dataclasses.dataclass
class Row:
    """Each dictionary is by engine."""

    row: str
    milliseconds: dict[str, float] = dataclasses.field(default_factory=dict)
    devices: dict[str, str] = dataclasses.field(default_factory=dict)
    precisions: dict[str, str] = dataclasses.field(default_factory=dict)
    tuning: dict[str, str] = dataclasses.field(default_factory=dict)
    missing: dict[str, str] = dataclasses.field(default_factory=dict)
    # Ours that have a device, or were asked for by name, and gave no right result.
    failed: list[str] = dataclasses.field(default_factory=list)


def _makers(
    network: Network, content: bytes, precision: str, arguments: argparse.Namespace, row: Row
) -> dict[str, Callable[[], peers.Engine]]:
    """How to make each engine that has this kind of model."""
    fp16 = precision == "fp16"
    makers: dict[str, Callable[[], peers.Engine]] = {
        f"{_OURS} {backend}": functools.partial(
            peers.ours,
            content,
            precision,
            backend=backend,
            device=arguments.device,
            cache_dir=arguments.cache_dir,
        )
        for backend in arguments.backend or ["vulkan", "opencl"]
    }
    makers["XNNPACK"] = lambda: peers.xnnpack(content, precision, arguments.threads)
    if precision != "int8":
        if f"{_OURS} vulkan" in makers:
            makers["ncnn"] = lambda: peers.ncnn_vulkan(
                network, fp16, row.devices.get(f"{_OURS} vulkan", "")
            )
        makers["ML Drift"] = lambda: peers.ml_drift(network, content, fp16)
        makers["PyTorch"] = lambda: peers.torch_cuda(network, fp16)
    return makers


def _measure(text: str, arguments: argparse.Namespace) -> Row:
    name, _, variation = text.partition(":")
    precision = variation if variation in ("fp16", "int8") else "fp32"
    network = NETWORKS[name](int(variation) if variation.isdecimal() else 1)
    content = to_tflite(network, int8=precision == "int8", logits=precision == "int8")
    checker = Checker(network, content, precision)

    row, runs = Row(text), {}
    for name, make in _makers(network, content, precision, arguments, row).items():
        try:
            engine = make()
            row.devices[name] = engine.device
            checker.check(engine.run, exact_integers=name != "XNNPACK")
        except (peers.UnavailableError, WrongResultError, RuntimeError, ValueError) as error:
            row.missing[name] = str(error)
            absent = isinstance(error, peers.UnavailableError) and not arguments.backend
            if name.startswith(_OURS) and not absent:
                row.failed.append(name)
            continue
        runs[name] = functools.partial(engine.run, checker.input)
        row.precisions[name], row.tuning[name] = engine.precision, engine.tuning
    row.milliseconds = timing.median_milliseconds(runs, arguments.seconds)
    return row


def _print(rows: list[Row]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row.milliseconds))
    times = {row.row: row.milliseconds for row in rows}
    print_table(
        ["median ms", *names],
        ([row, *(f"{ms[n]:.2f}" if n in ms else "-" for n in names)] for row, ms in times.items()),
    )
    complete = [n for n in names if all(n in times.get(row, {}) for row in VISION)]
    for ours in (n for n in complete if n.startswith(_OURS)):
        for peer in (n for n in complete if not n.startswith(_OURS)):
            ratio = statistics.geometric_mean(times[row][ours] / times[row][peer] for row in VISION)
            print(f"{ours} / {peer}, geometric mean over {', '.join(VISION)}: {ratio:.2f}")
    print()
    print_table(
        ["row", "engine", "precision", "tuned beforehand"],
        ([r.row, n, r.precisions[n], r.tuning[n]] for r in rows for n in r.milliseconds),
    )
    print()
    for name, device in dict.fromkeys(item for row in rows for item in row.devices.items()):
        print(f"{name}: {device}")
    for name, why in dict.fromkeys(item for row in rows for item in row.missing.items()):
        where = ", ".join(row.row for row in rows if row.missing.get(name) == why)
        failed = any(name in row.failed for row in rows)
        print(f"{name} {'FAILED' if failed else 'did not run'} on {where}: {why}")


def _row_name(text: str) -> str:
    name, _, variation = text.partition(":")
    if name not in NETWORKS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(NETWORKS)}")
    if variation not in ("", "fp16", "int8") and not (variation.isdecimal() and int(variation)):
        raise argparse.ArgumentTypeError(f"{variation!r} is not a batch size, fp16 or int8")
    return text


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", action="append", choices=["vulkan", "opencl"])
    parser.add_argument("--device", default="any")
    parser.add_argument("--cache-dir", help="where tuning results and programs are")
    parser.add_argument(
        "--threads",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="the peers' (default: all cores, as a CPU driver takes)",
    )
    parser.add_argument("--json", metavar="FILE")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", type=_row_name, metavar="NETWORK[:BATCH|fp16|int8]", default=ROWS
    )
    add_shared_flags(parser)
    parser.add_argument("--seconds", type=float, default=2, help="for each engine on each row")
    arguments = parser.parse_args(argv)
    rows = [_measure(row, arguments) for row in arguments.rows]
    _print(rows)
    if arguments.json:
        Path(arguments.json).write_text(json.dumps(list(map(dataclasses.asdict, rows)), indent=1))
    timed = all(any(name.startswith(_OURS) for name in row.milliseconds) for row in rows)
    return 0 if timed and not any(row.failed for row in rows) else 1
