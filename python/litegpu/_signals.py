"""Ends a long call when one of the application's signal handlers raises, as Ctrl-C's does.

Python runs handlers only on the main thread, and only when that runs Python. So the library calls
back during long work there. An exception cannot cross it, and is raised once the call has failed.
"""

import atexit
import ctypes
import functools
import itertools
import operator
import threading
from collections.abc import Iterable, Iterator

_add_pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
    ("Py_AddPendingCall", ctypes.pythonapi)
)
_IS_TRUE = ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p)


class _Pending:
    """Raises what a handler has raised, when a pending call asks for its truth."""

    def __init__(self) -> None:
        self.errors: list[BaseException] = []

    def __bool__(self) -> bool:
        if self.errors:
            raise self.errors.pop()
        return False


_pending = _Pending()


def _answers() -> Iterator[Iterable[bool]]:
    """Whether to cancel. A handler may run at any bytecode, so a function would be too late with
    its `try`; and the pending call is added lazily, when no more of them follow."""
    answer: Iterable[bool] = ()
    while True:
        try:
            while True:
                yield answer
                answer = [False]
                ctypes.pythonapi.PyErr_CheckSignals()
        except GeneratorExit:
            return
        except BaseException as error:
            _pending.errors.append(error)
            answer = map(operator.not_, map(_add_pending_call, [_IS_TRUE], [_pending]))


@functools.cache
def _check() -> object:
    answers = _answers()
    next(answers)
    ask = functools.partial(next, itertools.chain.from_iterable(answers))
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(ask)


@functools.cache
def _install(library: str, on_main_thread: bool) -> None:
    set_check = ctypes.CDLL(library).litegpu_set_cancel_check
    if on_main_thread:
        set_check(_check(), None)
    # Even with no check: once the main thread has called, its exit waits for the others' calls.
    atexit.register(set_check, None, None)


def cancel_when_a_handler_raises(library: str) -> None:
    _install(library, threading.current_thread() is threading.main_thread())
