"""The CPU seconds that planning and compiling a model take, with no cache anywhere.

`python -m bench.cold_start MODEL... [--against OTHER/liblitegpu.so]` plans for navi21, and puts the
programs through glslang and RADV on its shim, which also lists their machine code.
"""

import argparse
import ctypes
import json
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Delegate

import litegpu
from bench.compilers import plans
from bench.compilers.profiles import TOOLCHAINS
from bench.compilers.toolchain import Program
from litegpu import profile
from litegpu._library import _REPORT_SOURCES, pointer_of
from litegpu.cli.output import print_table
from litegpu.runner import Cpu, Runner, signatures_of

_PROFILE = "navi21"
_OPTIONS = {"target": _PROFILE, "backend": "vulkan", "placement": "all", "cache_dir": "none"}
# What a driver's process takes to start is measured with this, and left out.
_EMPTY = Program("#version 450\nvoid main() {}\n", None, False)


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _compile(programs: list[Program]) -> float:
    start = _cpu_seconds()
    with tempfile.TemporaryDirectory() as work:
        listings = TOOLCHAINS[_PROFILE].compile([_EMPTY, *programs], Path(work))
    assert all(listing.accepted for listing in listings)
    return _cpu_seconds() - start


def _report(library: str, delegate: Any) -> Any:
    """With sources, from the library that has made the delegate."""
    function = ctypes.CDLL(library).litegpu_report
    function.restype = ctypes.c_char_p
    return json.loads(function(pointer_of(delegate), _REPORT_SOURCES))


def cold_start(library: str, content: bytes, overhead: float) -> tuple[int, float]:
    """The number of programs, and the seconds."""
    signatures = signatures_of(content)
    start = _cpu_seconds()
    runner = Runner(content, Delegate(library, _OPTIONS), cpu=Cpu.BUILTIN)
    for signature in signatures:
        runner.select(signature)
        runner.allocate()
    planning = _cpu_seconds() - start
    state = _report(library, runner.delegate)
    dispatches = profile.dispatches(state)
    programs = {plans.read(dispatch, state["device"]).program for dispatch in dispatches}
    return len(programs), planning + _compile(list(programs)) - overhead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--against", metavar="LIBRARY", help="another build, to compare with")
    arguments = parser.parse_args()
    libraries = [litegpu.library_path(), *filter(None, [arguments.against])]
    overhead = min(_compile([]) for _ in range(3))
    results = {
        model.stem: [cold_start(library, model.read_bytes(), overhead) for library in libraries]
        for model in arguments.models
    }
    results["all; geometric mean"] = [
        (sum(count for count, _ in column), statistics.geometric_mean(time for _, time in column))
        for column in zip(*results.values(), strict=True)
    ]
    print_table(
        ["model", *["programs", "CPU s"] * len(libraries)],
        (
            [name, *(text for count, time in row for text in (count, f"{time:.2f}"))]
            for name, row in results.items()
        ),
    )


if __name__ == "__main__":
    main()
