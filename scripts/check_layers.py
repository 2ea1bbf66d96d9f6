"""Fails if a file includes one from a folder above its own, or goes around common/os."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A folder may include itself and those before it.
ORDER = [
    "include/litegpu",
    "common/os",
    "common/base",
    "common/shape",
    "common/device",
    "common/memory",
    "cl",
    "vulkan",
    "common/graph",
    "common/reference",
    "common/builder",
    "common/builder/ops",
    "common/quantization",
    "common/passes",
    "common/codegen",
    "common/kernels/base",
    "common/kernels/general",
    "common/kernels/products",
    "common/kernels/mma",
    "common/kernels/cpu",
    "common/kernels",
    "common/engine",
    "common/tuning",
    "common/runtime",
    "common/lowering",
    "common/partition",
    "common/options",
    "delegate/backends",
    "delegate/model",
    "delegate/lowering",
    "delegate/ops",
    "delegate/control",
    "delegate/host",
    "delegate/session",
    "delegate/partition",
    "delegate",
    "conformance",
]
# The backends are low, as they know no op. But common/ knows no API, and neither knows the other.
HIDDEN_FROM = {"common": {"cl", "vulkan"}, "vulkan": {"cl"}}
_TOPS = {folder.partition("/")[0] for folder in ORDER}
_SYSTEM = re.compile(
    r"<(sys/\w+|unistd|dlfcn|fcntl|pthread|malloc|windows)\.h>|\b(_WIN32|__linux__|getenv)\b"
)


def faults(root: Path) -> Iterator[str]:
    for file in sorted(file for top in _TOPS for file in (root / top).rglob("*.[ch]*")):
        path = file.relative_to(root)
        folder = str(path.parent)
        if folder not in ORDER:
            yield f"{path}: add {folder} to ORDER in scripts/check_layers.py"
            continue
        if folder != "common/os" and (found := _SYSTEM.search(file.read_text())):
            yield f"{path}: only common/os may use {found[0]}"
        allowed = set(ORDER[: ORDER.index(folder) + 1]) - HIDDEN_FROM.get(path.parts[0], set())
        for included in map(Path, re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)):
            if (root / included).exists() and str(included.parent) not in allowed:
                yield f"{path}: {folder} may not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[1])) or 0)
