"""Printing. Names come from models, so they are never taken for markup or control codes."""

import json
import math
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from litegpu._library import version


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: dict[str, Any]) -> None:
    """JSON has no infinity or NaN, so those become null."""
    print(json.dumps({"version": version()} | _finite(result), indent=1))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def device_line(device: dict[str, Any] | None) -> str:
    if device is None:
        return "Device: none; the model runs on the CPU"
    note = "; a software device, so times are CPU times" if device["kind"] == "software" else ""
    return printable(f"Device: {device['name']} ({device['backend']}, {device['driver']}){note}")


def counted(number: int, one: str, several: str = "") -> str:
    return f"{number} {one if number == 1 else several or one + 's'}"


def placement_of(subgraphs: list[dict[str, Any]]) -> str:
    nodes = [node for subgraph in subgraphs for node in subgraph["nodes"]]
    partitions = counted(sum(len(subgraph["partitions"]) for subgraph in subgraphs), "partition")
    taken = sum(node["partition"] is not None for node in nodes)
    return f"{taken} of {len(nodes)} nodes on the device, in {partitions}"


def placement_line(state: dict[str, Any]) -> str:
    return f"Placement: {placement_of(state['subgraphs'])}"


def megabytes(count: float) -> str:
    return f"{count / 1e6:.2f} MB"


def progress(text: str) -> None:
    """Rewrites one line on a terminal, as the library does; no text clears it."""
    if sys.stderr.isatty():
        line = printable(text)[: shutil.get_terminal_size().columns - 1]
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
