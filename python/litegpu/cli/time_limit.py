"""Work that must end on time. A driver's compiler cannot be interrupted, but its process can."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import TypeVar

from litegpu._library import LitegpuError

Result = TypeVar("Result")


def _send_each(work: Callable[[], Iterable[object]], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        for result in work():
            sender.send(result)
        sender.send(StopIteration())
    except Exception as error:
        sender.send(error)


def results_in_time(
    work: Callable[[], Iterable[Result]], seconds_left: Callable[[], float]
) -> Iterator[Result]:
    """What `work` gives in another process, which is killed when no time is left."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_each, args=(work, sender))
    process.start()
    sender.close()
    try:
        while receiver.poll(max(seconds_left(), 0)):
            result = receiver.recv()
            if isinstance(result, StopIteration):
                return
            if isinstance(result, Exception):
                raise result
            yield result
    except EOFError:
        process.join()
        raise LitegpuError(f"the work's process ended with status {process.exitcode}") from None
    finally:
        process.kill()
        process.join()
        receiver.close()
