"""Times a language model's prefill and decoding through CompiledModel, beside its peers."""

import argparse
import contextlib
import dataclasses
import itertools
import json
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from bench import decoding, llama_cpp
from bench.benchmark import add_shared_flags, is_wanted
from bench.checks import WrongResultError
from bench.decoding import Engine, Step, Traffic
from bench.llama import LLAMAS
from bench.llama_tflite import CACHE_LENGTH, PREFILL_LENGTH, to_tflite
from bench.peers import UnavailableError
from bench.processes import apart
from litegpu import LitegpuError, comparison, model_file
from litegpu.cli.output import print_table, progress
from litegpu.runner import Array

MODELS = [f"135m:{CACHE_LENGTH},4096", "1b"]
_OURS = "litegpu"
_TURNS = {Step.TOKEN: 7, Step.PREFILL: 3}
# The peers round activations to 8 bits before each product. Unrelated logits are 1.4 apart.
PEER_LIMIT = 0.2


@dataclasses.dataclass
class Row:
    """One engine on one file."""

    model: str
    engine: str
    # None for an exported file, which has its own, and for llama.cpp, which reads only live rows.
    cache: int | None = None
    file_bytes: int = 0
    weight_bytes: int = 0
    device: str = ""
    error: float | None = None
    milliseconds: dict[str, float] = dataclasses.field(default_factory=dict)
    peak_bytes: int = 0
    traffic: Traffic | None = None
    dispatches: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    # Why it has no figures.
    missing: str = ""
    # It is ours, has a device or was asked for by name, and gave no right result.
    failed: bool = False

    @property
    def is_ours(self) -> bool:
        return self.engine.startswith(_OURS)

    @property
    def label(self) -> str:
        return f"{self.model}:{self.cache}" if self.cache else self.model

    @property
    def token_milliseconds(self) -> float:
        return self.milliseconds[Step.TOKEN.value]


def check(rows: Sequence[Array], expected: Sequence[Array], limit: float) -> float:
    """Gives the largest error."""
    error = max(map(comparison.relative_l2, rows, expected))
    if not error <= limit:
        raise WrongResultError(f"its logits are wrong: relative L2 {error:.3g}")
    return error


class _Run:
    """One model, at each length of its cache."""

    def __init__(self, text: str, arguments: argparse.Namespace, folder: Path) -> None:
        self._arguments, self._folder = arguments, folder
        self._profiles = arguments.profile
        name, _, caches = text.partition(":")
        self._llama = LLAMAS.get(name)
        self._files: dict[int | None, Path] = {}
        if self._llama:
            self._name = name
            for cache in map(int, caches.split(",") if caches else [CACHE_LENGTH]):
                progress(f"building {name}:{cache}")
                self._files[cache] = folder / f"{cache}.tflite"
                self._files[cache].write_bytes(to_tflite(self._llama, cache))
        else:
            self._name, self._files[None] = Path(text).name, folder / "model.tflite"
            self._files[None].write_bytes(model_file.read(text))
        self.rows: list[Row] = []
        progress(f"computing the right answer for {self._name}")
        first = next(iter(self._files.values()))
        with apart(Engine, first, None, arguments.threads, True) as oracle:
            self._expected = oracle.logits()

    def measure(self) -> None:
        with contextlib.ExitStack() as processes:
            ready = list(self._start_engines(processes))
            for step, turns in _TURNS.items():
                times: list[list[float]] = [[] for _ in ready]
                for _, ((row, engine), own) in itertools.product(
                    range(turns), zip(ready, times, strict=True)
                ):
                    progress(f"timing {step.value} of {row.label} on {row.engine}")
                    own += engine.seconds(step, self._arguments.seconds / turns)
                for (row, _), own in zip(ready, times, strict=True):
                    row.milliseconds[step.value] = 1e3 * statistics.median(own)
            for row, engine in ready:
                row.peak_bytes = engine.peak_bytes()
                row.traffic = engine.traffic() if row.is_ours else None
                row.dispatches = engine.dispatches() if row.is_ours and self._profiles else []
        vulkan = next((row for row, _ in ready if row.engine == f"{_OURS} vulkan"), None)
        if self._llama and vulkan and is_wanted("llama.cpp", self._arguments):
            self._measure_llama_cpp(vulkan.device)

    def _start_engines(self, processes: contextlib.ExitStack) -> Iterator[tuple[Row, Any]]:
        arguments, threads = self._arguments, self._arguments.threads
        shared = {key: getattr(arguments, key) for key in ("device", "cache_dir", "precision")}
        shared |= {"fallback": "error", "placement": "all"}
        started = []
        for cache, path in self._files.items():
            sizes = path.stat().st_size, decoding.weight_bytes(path.read_bytes())
            makers: dict[str, tuple[Any, ...]] = {
                f"{_OURS} {backend}": (Engine, path, shared | {"backend": backend}, threads)
                for backend in arguments.backend or ["vulkan", "opencl"]
            }
            makers["XNNPACK"] = (Engine, path, None, threads)
            if self._llama:
                makers["PyTorch"] = (decoding.PyTorch, self._llama, cache, arguments.torch_device)
            started += [
                (Row(self._name, name, cache, *sizes), processes.enter_context(apart(*make)))
                for name, make in makers.items()
                if name.startswith(_OURS) or is_wanted(name, arguments)
            ]
        for row, engine in started:
            with self._row(row):
                self._check(row, engine)
            if not row.missing:
                yield row, engine

    def _measure_llama_cpp(self, our_device: str) -> None:
        assert self._llama
        with self._row(Row(self._name, "llama.cpp")) as row:
            llama_cpp.require_programs()
            path = self._folder / "model.gguf"
            llama_cpp.write_gguf(self._llama, path)
            with apart(llama_cpp.LlamaCpp, path, our_device, self._arguments.threads) as engine:
                self._check(row, engine)
                for step in Step:
                    progress(f"timing {step.value} of {row.label} on {row.engine}")
                    row.milliseconds[step.value] = 1e3 * statistics.median(engine.seconds(step))
                row.peak_bytes = engine.peak_bytes()

    def _check(self, row: Row, engine: Any) -> None:
        row.device = engine.device()
        limit = comparison.FLOAT_LIMITS[self._arguments.precision] if row.is_ours else PEER_LIMIT
        row.error = check(engine.logits(), self._expected, limit)

    @contextlib.contextmanager
    def _row(self, row: Row) -> Iterator[Row]:
        """Notes why an engine drops out."""
        self.rows.append(row)
        progress(f"checking {row.label} on {row.engine}")
        try:
            yield row
        except (UnavailableError, WrongResultError, RuntimeError, ValueError) as error:
            row.missing = str(error)
            absent = isinstance(error, UnavailableError) and not self._arguments.backend
            row.failed = row.is_ours and not absent


def _print_ratios(timed: list[Row]) -> None:
    for ours, other in itertools.product((row for row in timed if row.is_ours), timed):
        if ours.model != other.model:
            continue
        ratio = ours.token_milliseconds / other.token_milliseconds
        if not other.is_ours and other.cache in (ours.cache, None):
            print(
                f"{ours.label}, {ours.engine} / {other.engine}: {ratio:.2f} of a token's time, "
                f"{ours.peak_bytes / other.peak_bytes:.2f} of the peak memory"
            )
        elif ours.engine == other.engine and (ours.cache or 0) > (other.cache or 0):
            print(f"{ours.engine}, {ours.label} / {other.label}: {ratio:.2f} of a token's time")


def _print(rows: list[Row]) -> None:
    timed = [row for row in rows if not row.missing]
    print_table(
        ["model", "engine", *(f"ms, {step.value}" for step in Step), "peak MB", "error"],
        (
            [
                row.label,
                row.engine,
                *(f"{row.milliseconds[step.value]:.2f}" for step in Step),
                f"{row.peak_bytes / 1e6:.0f}",
                f"{row.error:.1e}",
            ]
            for row in timed
        ),
    )
    print()
    counts: dict[str, Callable[[Row, Traffic], object]] = {
        "dispatches": lambda _, traffic: traffic.dispatches,
        "file MB": lambda row, _: f"{row.file_bytes / 1e6:.1f}",
        "moved / file": lambda row, traffic: f"{traffic.moved / row.file_bytes:.2f}",
        "uploaded / file": lambda row, traffic: f"{traffic.uploaded / row.file_bytes:.2f}",
        "bytes crossing": lambda _, traffic: traffic.crossing,
        "of the cache": lambda _, traffic: traffic.cache_crossing,
        "weights, GB/s": lambda row, _: f"{row.weight_bytes / row.token_milliseconds / 1e6:.2f}",
        "bandwidth, GB/s": lambda _, traffic: f"{traffic.bandwidth / 1e9:.2f}",
    }
    print_table(
        ["a token of", "engine", *counts],
        (
            [row.label, row.engine, *(cell(row, row.traffic) for cell in counts.values())]
            for row in timed
            if row.traffic
        ),
    )
    print()
    _print_ratios(timed)
    print()
    for engine, device in dict.fromkeys((row.engine, row.device) for row in timed):
        print(f"{engine}: {device}")
    for row in rows:
        if row.missing:
            outcome = "FAILED" if row.failed else "did not run"
            print(f"{row.engine} {outcome} on {row.label}: {row.missing}")


def _model(text: str) -> str:
    name, _, caches = text.partition(":")
    if name not in LLAMAS and not Path(text).expanduser().is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file, nor one of {', '.join(LLAMAS)}")
    for cache in caches.split(",") if name in LLAMAS and caches else []:
        if not cache.isdecimal() or int(cache) <= PREFILL_LENGTH:
            raise argparse.ArgumentTypeError(f"{cache!r} is not a length above {PREFILL_LENGTH}")
    return text


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.language", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=_model,
        default=MODELS,
        metavar="NAME[:CACHE,...]|FILE",
        help=f"{', '.join(LLAMAS)}, or an export (default: {' '.join(MODELS)})",
    )
    add_shared_flags(parser)
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    parser.add_argument("--seconds", type=float, default=3, help="for each engine on each step")
    arguments = parser.parse_args(argv)
    rows: list[Row] = []
    for text in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            try:
                run = _Run(text, arguments, Path(folder))
            except LitegpuError as error:
                parser.error(f"{text}: {error}")
            run.measure()
            rows += run.rows
    progress("")
    _print(rows)
    if arguments.json:
        Path(arguments.json).write_text(json.dumps(list(map(dataclasses.asdict, rows)), indent=1))
    timed = any(row.is_ours and not row.missing for row in rows)
    return 0 if timed and not any(row.failed for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
