"""What every GPU's compiler takes and gives."""

import abc
import dataclasses
import functools
import hashlib
import inspect
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.compilers import machine_code
from bench.compilers.places import TOOLS

LIBRARIES = "usr/lib/x86_64-linux-gnu"


class ToolError(Exception):
    """A tool is missing or broken, which says nothing of a kernel."""


@dataclasses.dataclass(frozen=True)
class Program:
    source: str
    # The size that it requires of its subgroups, if any.
    subgroup_size: int | None = None
    integer_dot: bool = False


@dataclasses.dataclass(frozen=True)
class Listing:
    """All that a compiler printed of a program."""

    accepted: bool
    text: str


@dataclasses.dataclass(frozen=True)
class Compiled:
    code: machine_code.MachineCode
    registers: int | None
    # Whether it keeps registers or private arrays in memory, and how many bytes if that is known.
    spills: bool
    scratch_bytes: int = 0


def run(
    *command: object, environment: Mapping[str, object] | None = None, given: str = ""
) -> Listing:
    # The caller's own choice of drivers and layers must not reach these.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("VK_", "RADV_", "LD_"))}
    done = subprocess.run(
        list(map(str, command)),
        env=inherited | {key: str(value) for key, value in (environment or {}).items()},
        input=given,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    return Listing(done.returncode == 0, done.stdout)


def require(listing: Listing) -> None:
    if not listing.accepted:
        raise ToolError(listing.text[-1000:])


def number_in(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise ToolError(f"the compiler printed nothing like {pattern!r}")
    return int(found[1])


class Toolchain(abc.ABC):
    backend: str
    # Its name in scripts/tools.
    recipe: str
    # Other files that decide what it prints.
    further_inputs: Sequence[Path] = ()

    @property
    def folder(self) -> Path:
        return TOOLS / self.recipe

    @property
    def installed(self) -> bool:
        return (self.folder / "ready").exists()

    @functools.cached_property
    def identity(self) -> str:
        """Changes with anything but the program that a listing depends on."""
        if not self.installed:
            raise ToolError(f"{self.folder} is missing; run scripts/setup --test")
        files = [self.folder / "ready", Path(inspect.getfile(type(self))), *self.further_inputs]
        texts = [file.read_text() for file in files if file.exists()]
        return hashlib.sha256(repr([self, texts]).encode()).hexdigest()

    @abc.abstractmethod
    def compile(self, programs: Sequence[Program], work: Path) -> list[Listing]:
        """`work` is an empty folder."""

    @abc.abstractmethod
    def read(self, text: str) -> Compiled:
        """Reads the listing of an accepted program."""
