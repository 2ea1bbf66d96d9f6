"""What differs between Linux and Windows."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

if sys.platform == "win32":
    LIBRARY_ENDING = ".dll"
    # LiteRT makes a mapping that holds a model read-only, the header of its `bytes` included.
    MAPS_BYTES = False

    def usable_cores() -> int:
        return os.cpu_count() or 1

    def replace_process(program: Path, flags: list[str]) -> NoReturn:
        """Windows's exec would not wait. Ctrl-C is for the program."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(subprocess.call([program.with_suffix(".exe"), *flags]))

    @contextlib.contextmanager
    def accelerator_folder(library: Path) -> Iterator[str]:
        """A loaded DLL cannot be deleted, so this is a new name for the library's own folder."""
        # LiteRT reads the name in the system's code page. Short names are in ASCII.
        folder = ctypes.create_unicode_buffer(str(library.parent), 1 << 15)
        if not folder.value.isascii():
            ctypes.windll.kernel32.GetShortPathNameW(str(library.parent), folder, len(folder))
        if not folder.value.isascii():
            raise OSError(
                f"CompiledModel cannot load an accelerator from {folder.value!r}, which has no "
                "short name; install litegpu in a folder whose path is ASCII"
            )
        yield str(Path(folder.value, uuid.uuid4().hex, os.pardir))

else:
    LIBRARY_ENDING = ".so"
    MAPS_BYTES = True

    def usable_cores() -> int:
        return len(os.sched_getaffinity(0))

    def replace_process(program: Path, flags: list[str]) -> NoReturn:
        os.execv(program, [str(program), *flags])

    @contextlib.contextmanager
    def accelerator_folder(library: Path) -> Iterator[str]:
        """A new folder, in which CompiledModel finds the library."""
        with tempfile.TemporaryDirectory(prefix="litegpu-") as folder:
            Path(folder, "libLiteRtGpuAccelerator.so").symlink_to(library)
            yield folder
