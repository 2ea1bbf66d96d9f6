"""What native code writes to standard error, which `contextlib.redirect_stderr` does not reach."""

import contextlib
import io
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from typing import NoReturn

from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner


@contextlib.contextmanager
def captured() -> Iterator[io.StringIO]:
    """Holds back the block's lines. The buffer has them once it ends."""
    text = io.StringIO()
    sys.stderr.flush()
    with tempfile.TemporaryFile() as file:
        original = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield text
        finally:
            os.dup2(original, 2)
            os.close(original)
            file.seek(0)
            text.write(file.read().decode(errors="replace"))


@contextlib.contextmanager
def without_the_hosts_notes() -> Iterator[None]:
    """CompiledModel logs each accelerator that it loads or frees, and has no switch for that."""
    log = io.StringIO()
    try:
        with captured() as log:
            try:
                yield
            except BaseException as error:
                # Its frames would keep the model until after the error is printed.
                traceback.clear_frames(error.__traceback__)
                raise
    finally:
        for line in log.getvalue().splitlines():
            if line.startswith(("litegpu", "ERROR")):
                print(line, file=sys.stderr)


def exit_before_the_hosts_last_notes(status: int) -> NoReturn:
    """CompiledModel keeps an environment of its own, and would log its end after Python's."""
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def spend_the_hosts_notice() -> None:
    """Once in a process the host announces XNNPACK "for CPU", which reads like a fallback."""
    model = ModelBuilder()
    with captured():
        Runner(model.build(model.op("NEG", model.input([1])))).allocate()
