"""Times litegpu beside its peers, in one run, with copies in and out included."""

import argparse
import contextlib
import dataclasses
import functools
import json
import os
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench import peers
from bench.checks import Checker, FileChecker, WrongResultError
from bench.networks import NETWORKS, Network
from bench.processes import apart
from bench.to_tflite import to_tflite
from bench.trained import TRAINED
from litegpu import LitegpuError, model_file, timing
from litegpu.cli.output import print_table

VISION = ["mobilenet_v1", "mobilenet_v2", "resnet50"]
_FLOAT = ["mobilenet_v2", "resnet50", "text_encoder", "mobilenet_v1", "vit_b16"]
# The most telling first, for a run that is cut short.
ROWS = [f"{name}{kind}" for name in _FLOAT for kind in ("", ":fp16")]
ROWS += ["mobilenet_v2:int8", "mobilenet_v2:16"]
_TRAINED_ROWS = [f"{name}{kind}" for name in TRAINED for kind in ("", ":fp16")]
PEERS = ["XNNPACK", "ncnn", "ML Drift", "PyTorch", "llama.cpp"]
_OURS = "litegpu"
# Among the engines of a row that has no model.
_CHECKPOINT = "The checkpoint"


@dataclasses.dataclass
class Row:
    """Each dictionary is by engine."""

    row: str
    milliseconds: dict[str, float] = dataclasses.field(default_factory=dict)
    devices: dict[str, str] = dataclasses.field(default_factory=dict)
    precisions: dict[str, str] = dataclasses.field(default_factory=dict)
    tuning: dict[str, str] = dataclasses.field(default_factory=dict)
    dispatches: dict[str, list[dict[str, Any]]] = dataclasses.field(default_factory=dict)
    missing: dict[str, str] = dataclasses.field(default_factory=dict)
    # Ours that have a device, or were asked for by name, and gave no right result.
    failed: list[str] = dataclasses.field(default_factory=list)


def is_wanted(engine: str, arguments: argparse.Namespace) -> bool:
    return engine.startswith(tuple(arguments.peer or PEERS))


def _local_makers(
    content: bytes, precision: str, whole: bool, arguments: argparse.Namespace
) -> Iterator[tuple[str, Callable[[], peers.Engine]]]:
    for backend in arguments.backend or ["vulkan", "opencl"]:
        options = {"backend": backend, "device": arguments.device, "cache_dir": arguments.cache_dir}
        for tuning in arguments.tuning or ["stored"]:
            name = f"{_OURS} {backend}" + ", untuned" * (tuning == "off")
            yield name, functools.partial(peers.ours, content, precision, tuning, whole, **options)
    if is_wanted("XNNPACK", arguments):
        yield "XNNPACK", lambda: peers.xnnpack(content, precision, arguments.threads)


def _gpu_peers(
    network: Network | None, content: bytes, precision: str, arguments: argparse.Namespace
) -> dict[str, tuple[Any, ...]]:
    """The function that makes each peer that has this kind of model, and its arguments."""
    if precision == "int8":
        return {}
    makers: dict[str, tuple[Any, ...]] = {
        "ML Drift": (peers.ml_drift, content, precision == "fp16")
    }
    if network:
        makers["ncnn"] = (peers.ncnn_vulkan, network, precision == "fp16", arguments.device)
        makers["PyTorch"] = (peers.pytorch, network, precision, arguments.torch_device)
    if network and precision == "fp32":
        makers["PyTorch TF32"] = (peers.pytorch, network, "tf32", arguments.torch_device)
    return {name: make for name, make in makers.items() if is_wanted(name, arguments)}


@contextlib.contextmanager
def _noting_failure(row: Row, name: str, arguments: argparse.Namespace) -> Iterator[None]:
    try:
        yield
    except (peers.UnavailableError, WrongResultError, RuntimeError, ValueError) as error:
        row.missing[name] = str(error)
        absent = isinstance(error, peers.UnavailableError) and not arguments.backend
        if name.startswith(_OURS) and not absent:
            row.failed.append(name)


def _split(text: str) -> tuple[str, str]:
    """A row's network or file, and what follows its colon. A file's path may have colons too."""
    name, colon, variation = text.rpartition(":")
    return (name, variation) if colon and not text.endswith(".tflite") else (text, "")


def _measure(text: str, arguments: argparse.Namespace) -> Row:
    name, variation = _split(text)
    precision = variation if variation in ("fp16", "int8") else "fp32"
    row, turns, network = Row(text), {}, None
    if name.endswith(".tflite"):
        content = model_file.read(name)
    else:
        try:
            network = (NETWORKS | TRAINED)[name](int(variation) if variation.isdecimal() else 1)
        except peers.UnavailableError as error:
            row.missing[_CHECKPOINT] = str(error)
            return row
        content = to_tflite(network, int8=precision == "int8", logits=precision == "int8")

    with contextlib.ExitStack() as processes:
        # A peer that crashes takes no other engine with it, and all of them start at once.
        others = {
            name: processes.enter_context(apart(*make))
            for name, make in _gpu_peers(network, content, precision, arguments).items()
        }
        checker = (
            Checker(network, content, precision) if network else FileChecker(content, precision)
        )
        engines: dict[str, Any] = {}
        for name, make in _local_makers(content, precision, network is not None, arguments):
            with _noting_failure(row, name, arguments):
                engines[name] = make()
        for name, engine in (engines | others).items():
            with _noting_failure(row, name, arguments):
                facts = engine.facts()
                row.devices[name] = facts.device
                checker.check(engine.run, facts.precision, exact_integers=name != "XNNPACK")
                row.precisions[name], row.tuning[name] = facts.precision, facts.tuning
                turns[name] = functools.partial(engine.turn, checker.inputs)
        row.milliseconds = timing.median_of_turns(turns, arguments.seconds)
        if arguments.profile:
            row.dispatches = {n: engines[n].dispatches() for n in turns if n.startswith(_OURS)}
    return row


def _print(rows: list[Row]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row.milliseconds))
    times = {row.row: row.milliseconds for row in rows}
    print_table(
        ["median ms", *names],
        ([row, *(f"{ms[n]:.3f}" if n in ms else "-" for n in names)] for row, ms in times.items()),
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
    (name, variation), networks = _split(text), NETWORKS | TRAINED
    if name.endswith(".tflite"):
        if variation not in ("", "fp16"):
            raise argparse.ArgumentTypeError(f"a file takes only :fp16, and not :{variation}")
        try:
            model_file.read(name)
        except (LitegpuError, OSError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return text
    if name not in networks:
        known = ", ".join(networks)
        raise argparse.ArgumentTypeError(f"{name!r} is neither a .tflite file nor one of {known}")
    if name in TRAINED and variation == "int8":
        raise argparse.ArgumentTypeError(f"{name} has no int8 form")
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
    parser.add_argument("--peer", action="append", choices=PEERS, help="default: all")
    parser.add_argument(
        "--torch-device", choices=["cuda", "cpu"], default="cuda", help="cpu is for rehearsals"
    )
    parser.add_argument("--json", metavar="FILE")
    parser.add_argument("--profile", action="store_true", help="add each dispatch's time to it")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "rows",
        nargs="*",
        type=_row_name,
        metavar="NETWORK[:BATCH|fp16|int8]|FILE.tflite[:fp16]",
        default=[],
    )
    add_shared_flags(parser)
    parser.add_argument("--tuning", action="append", choices=["off", "stored"])
    parser.add_argument("--seconds", type=float, default=2, help="for each engine on each row")
    arguments = parser.parse_args(argv)
    rows = [_measure(row, arguments) for row in arguments.rows or ROWS + _TRAINED_ROWS]
    _print(rows)
    if arguments.json:
        Path(arguments.json).write_text(json.dumps(list(map(dataclasses.asdict, rows)), indent=1))
    # A checkpoint that cannot be had fails only a run that asked for it by name.
    due = [row for row in rows if _CHECKPOINT not in row.missing or arguments.rows]
    timed = all(any(name.startswith(_OURS) for name in row.milliseconds) for row in due)
    return 0 if timed and not any(row.failed for row in rows) else 1
