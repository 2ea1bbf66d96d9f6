"""Counts the cache lines and sectors that a model's loads touch, by running it under Oclgrind."""

import dataclasses
import json
import os
import pickle
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import litegpu
from bench.compilers import plans
from bench.compilers.places import BUILD
from bench.compilers.toolchain import require, run
from litegpu import inputs
from litegpu.runner import Array, Runner

_SOURCE = Path(__file__).with_name("oclgrind") / "warps.cc"
_SECTOR_BYTES = 32
# Where one token is decoded. A prefill starts at 0.
_POSITION = 64


@dataclasses.dataclass(frozen=True)
class Loads:
    """Sums over the loads from global memory, each of which is by a warp of 32 threads."""

    loads: int
    lines: int
    sectors: int
    bytes: int

    @property
    def lines_per_load(self) -> float:
        return round(self.lines / (self.loads or 1), 1)

    @property
    def sectors_per_load(self) -> float:
        return round(self.sectors / (self.loads or 1), 1)

    @property
    def unused_percent(self) -> int:
        """Of the bytes in the sectors that are touched."""
        return round(100 - 100 * self.bytes / (self.sectors * _SECTOR_BYTES)) if self.loads else 0


def total(parts: Iterable[Loads]) -> Loads:
    return Loads(*map(sum, zip(*map(dataclasses.astuple, parts), strict=True)))


@dataclasses.dataclass(frozen=True)
class Request:
    content: bytes
    profile: str
    precision: str = "fp32"
    signature: str | None = None
    # Otherwise the first and the last group of each dispatch stand for all.
    all_groups: bool = False


def _plugin() -> Path:
    plugin = BUILD / "libwarps.so"
    if not plugin.exists() or plugin.stat().st_mtime < _SOURCE.stat().st_mtime:
        # Oclgrind has no type information for the class that the plug-in derives from.
        flags = ["-std=c++20", "-O1", "-fno-rtti", "-fPIC", "-shared"]
        require(run("c++", *flags, _SOURCE, "-o", plugin))
    return plugin


def measure(request: Request) -> list[tuple[plans.Dispatch, Loads]]:
    """For the profile's OpenCL kernels, as far as Oclgrind has its features."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "request")
        file.write_bytes(pickle.dumps(request))
        # Oclgrind cannot run the intrinsic that `restrict` leaves behind.
        oclgrind = ["oclgrind", "--plugins", _plugin(), "--build-options", "-Drestrict="]
        script = "import sys; from bench.compilers import loads; loads.serve(sys.argv[1])"
        environment = {
            "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        require(run(*oclgrind, sys.executable, "-c", script, file, environment=environment))
        answer: list[tuple[plans.Dispatch, Loads]] = pickle.loads(file.read_bytes())
        return answer


def _inputs(runner: Runner) -> list[Array]:
    """Random, but for a language model's positions and mask, which decide what attention reads."""
    values = dict(zip(runner.input_names, inputs.random_inputs(runner.inputs, 0), strict=True))
    if {"input_pos", "mask"} <= values.keys():
        count, mask = values["input_pos"].size, values["mask"]
        positions = np.arange(count, dtype=np.int32) + (_POSITION if count == 1 else 0)
        values["input_pos"] = positions
        mask[:] = np.where(np.arange(mask.shape[-1]) <= positions[:, None], 0, -np.inf)
    return list(values.values())


def serve(path: str) -> None:
    """Under Oclgrind, replaces the request in this file with its answer."""
    request: Request = pickle.loads(Path(path).read_bytes())
    delegate = litegpu.load_delegate(
        backend="opencl",
        device="any",
        defaults=request.profile,
        precision=request.precision,
        disable="textures",
        cache_dir="none",
        placement="all",
        fallback="error",
    )
    runner = Runner(request.content, delegate, signature=request.signature)
    values = _inputs(runner)
    runner.allocate(values)
    launches = Path(path).with_name("launches")
    os.environ["LITEGPU_WARPS_FILE"] = str(launches)
    os.environ["OCLGRIND_QUICK"] = "0" if request.all_groups else "1"
    runner(values)
    dispatches = plans.of_runner(runner, request.content).dispatches
    counted = [Loads(**json.loads(line)) for line in launches.read_text().splitlines()]
    if len(counted) != len(dispatches):
        sys.exit(f"{len(dispatches)} dispatches ran as {len(counted)} launches, as in a loop")
    Path(path).write_bytes(pickle.dumps(list(zip(dispatches, counted, strict=True))))
