"""An object in a process of its own, which has its memory and ends with its crashes."""

import atexit
import contextlib
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from litegpu import native_log

# In the other process, the one object.
_held: list[Any] = []


def _make(make: Callable[..., Any], *arguments: Any) -> None:
    with native_log.without_the_hosts_notes():
        _held.append(make(*arguments))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_held[0], method)(*arguments)


def _drop() -> None:
    with native_log.without_the_hosts_notes():
        _held.clear()
    atexit.register(native_log.exit_before_the_hosts_last_notes, 0)


class _Proxy:
    def __init__(self, process: ProcessPoolExecutor, made: Future[None]) -> None:
        self._process, self._made = process, made

    def __getattr__(self, method: str) -> Callable[..., Any]:
        self._made.result()
        return lambda *arguments: self._process.submit(_call, method, *arguments).result()


@contextlib.contextmanager
def apart(make: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """Stands for `make(*arguments)`, which runs meanwhile, and whose error each call raises.

    If the process crashes, a call raises a RuntimeError.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            yield _Proxy(process, process.submit(_make, make, *arguments))
        finally:
            with contextlib.suppress(RuntimeError):
                process.submit(_drop).result()
