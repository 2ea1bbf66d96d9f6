#!/usr/bin/env python3
"""Tests, tunes and times litegpu on this machine's GPU, and writes the folder `report`.

It needs a GPU driver, Python 3.12 and NumPy. It installs nothing and uses no network.
"""

import argparse
import concurrent.futures
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

KIT = Path(__file__).resolve().parent
PARTS = ["devices", "conformance", "variants", "tune", "bench", "language"]
TUNED = ["mobilenet_v2", "resnet50", "text_encoder"]


def _loads(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False


def _unpack(work: Path) -> dict[str, str]:
    """Gives the environment in which the kit's packages and loaders are found."""
    for wheel in [*KIT.glob("wheels/*.whl"), *KIT.parent.glob("field-kit-peers/*.whl")]:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(work)
    (work / "litegpu/litegpu-conformance").chmod(0o755)
    # The machine's own loaders go first, as they know where its drivers are.
    (work / "loaders").mkdir()
    for loader in KIT.glob("loaders/*"):
        if not _loads(loader.name):
            shutil.copy(loader, work / "loaders")
    environment = dict(os.environ)
    for name, folders in (("PYTHONPATH", [work, KIT]), ("LD_LIBRARY_PATH", [work / "loaders"])):
        environment[name] = os.pathsep.join(
            filter(None, [*map(str, folders), os.environ.get(name)])
        )
    # Containers often have NVIDIA's driver without the file that names it.
    if not list(Path("/etc/OpenCL/vendors").glob("*nvidia*")) and _loads("libnvidia-opencl.so.1"):
        environment.setdefault("OCL_ICD_VENDORS", "libnvidia-opencl.so.1")
    return environment


class Run:
    def __init__(self, work: Path, arguments: argparse.Namespace) -> None:
        self.work, self.arguments = work, arguments
        self.report = Path(arguments.report).resolve()
        self.report.mkdir(parents=True, exist_ok=True)
        self.environment = _unpack(work)
        self.failed = False
        found = json.loads(self._output("-m", "litegpu", "devices", "--json") or '{"devices": []}')
        self.backends = sorted({device["backend"] for device in found["devices"]}, reverse=True)
        self.flags = [f"--device={arguments.device}", f"--cache-dir={self.report / 'cache'}"]

    def _output(self, *words: object) -> str:
        command = [sys.executable, *map(str, words)]
        result = subprocess.run(
            command, env=self.environment, cwd=self.work, capture_output=True, text=True
        )
        if result.returncode:
            self.failed = True
            return (
                f"{result.stdout}{result.stderr[-2000:]}\nFAILED with status {result.returncode}\n"
            )
        return result.stdout

    def devices(self) -> str:
        return self._output("-m", "litegpu", "devices")

    def conformance(self) -> str:
        def one(backend: str) -> str:
            flags = [
                f"--backend={backend}",
                self.flags[0],
                *["--quick"] * (not self.arguments.full),
            ]
            return self._output(
                "-m",
                "litegpu",
                "conformance",
                *flags,
                "--json",
                self.report / f"conformance-{backend}.json",
            )

        with concurrent.futures.ThreadPoolExecutor() as pool:
            return "\n".join(pool.map(one, self.backends))

    def variants(self) -> str:
        flags = [self.flags[0], f"--predictions={KIT / 'predictions.json'}"]
        flags += [f"--profile={self.arguments.profile}"] * bool(self.arguments.profile)
        return "\n".join(
            self._output(
                "-m",
                "bench.variants",
                f"--backend={backend}",
                *flags,
                "--json",
                self.report / f"variants-{backend}.json",
            )
            for backend in self.backends
        )

    def tune(self) -> str:
        text = "".join(self._output("-m", "bench.to_tflite", name, name) for name in TUNED)
        for backend in self.backends:
            flags = [f"--backend={backend}", f"--budget={self.arguments.budget}", *self.flags]
            text += self._output(
                "-m", "litegpu", "tune", *TUNED, *flags, "--export", self.report / "tuning.json"
            )
        return text

    def bench(self) -> str:
        return self._output(
            "-m",
            "bench",
            *self.arguments.row,
            "--seconds=0.4",
            *self.flags,
            "--json",
            self.report / "bench.json",
        )

    def language(self) -> str:
        flags = [*self.flags, "--seconds=1", "--json", self.report / "language.json"]
        return self._output("-m", "bench.language", *self.arguments.llama, *flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)"
    )
    parser.add_argument("--device", default="any")
    parser.add_argument("--profile", help="whose variants to time (default: the nearest GPU's)")
    parser.add_argument("--report", default="report", metavar="FOLDER")
    parser.add_argument(
        "--full", action="store_true", help="all conformance cases, not the quick set"
    )
    parser.add_argument(
        "--budget", type=float, default=45, help="seconds of tuning for each backend"
    )
    parser.add_argument(
        "--row", action="append", default=[], help="only these rows of the benchmark"
    )
    parser.add_argument(
        "--llama", action="append", default=[], help="only these language models, such as 135m"
    )
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if sys.version_info[:2] != (3, 12):
        parser.error("the kit's wheels are for Python 3.12")
    with tempfile.TemporaryDirectory() as work:
        run = Run(Path(work), arguments)
        for part in arguments.parts or PARTS:
            print(f"== {part}", flush=True)
            text = getattr(run, part)()
            print(text, flush=True)
            (run.report / f"{part}.txt").write_text(text)
    return int(run.failed or not run.backends)


if __name__ == "__main__":
    sys.exit(main())
