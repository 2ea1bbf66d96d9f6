"""Test which ops are right on a device; it takes the flags of litegpu-conformance."""

from pathlib import Path
from typing import NoReturn

from litegpu import _system
from litegpu._library import library_path


def replace_process(flags: list[str]) -> NoReturn:
    _system.replace_process(Path(library_path()).with_name("litegpu-conformance"), flags)
