"""Finds the shared library, and calls its C API."""

import ctypes
import functools
import json
import os
from pathlib import Path
from typing import Any

from litegpu import _system
from litegpu._signals import cancel_when_a_handler_raises

_REPORT_TIMES = 1
_REPORT_SOURCES = 2
_REPORT_PEAKS = 4


class LitegpuError(ValueError):
    """A request that cannot be served; the message names the cause."""


def library_path() -> str:
    """The path of the shared library, for any host's own `load_delegate`."""
    return str(Path(__file__).with_name("liblitegpu" + _system.LIBRARY_ENDING))


def version() -> str:
    return str(_library().litegpu_version().decode())


def load_delegate(**options: object) -> Any:
    """A delegate for `Interpreter(experimental_delegates=[...])`; see docs/options.md.

    An option that is None keeps its default.
    """
    from ai_edge_litert.interpreter import Delegate

    given = {key: value for key, value in options.items() if value is not None}
    try:
        delegate = Delegate(library_path(), given)
    except ValueError as error:
        raise LitegpuError(str(error)) from None
    cancel_when_a_handler_raises(library_path())
    return delegate


def cancel(delegate: Any) -> None:
    """Ends the delegate's compilations and loops in flight, whose calls then fail."""
    _library().litegpu_cancel(pointer_of(delegate))


def environment(**options: object) -> Any:
    """An environment for `CompiledModel`, whose GPU is litegpu; see docs/interpreter.md.

    The options are those of `load_delegate`, and its `delegate` is for `report`.
    """
    return environment_of(load_delegate(**options), library_path())


def environment_of(delegate: Any, library: str) -> Any:
    """An environment whose models run on `delegate`, which `library` has made."""
    from ai_edge_litert.environment import Environment

    # All that an environment tells an accelerator is the folder that it was loaded from.
    with _system.accelerator_folder(Path(library).absolute()) as folder:
        ctypes.CDLL(library).litegpu_serve_environments(pointer_of(delegate), os.fsencode(folder))
        created = Environment.create(runtime_path=folder)
    created.delegate = delegate
    # Buffers keep `created`, and need the host's object behind it even after `close`.
    created.capsule_for_buffers = created.capsule
    return created


def devices() -> dict[str, Any]:
    """The devices of both backends, and why a backend has none."""
    return call_for_json("litegpu_devices")


def report(
    delegate: Any, *, times: bool = False, sources: bool = False, peaks: bool = False
) -> dict[str, Any]:
    """Where each node went and why, with each partition's dispatches and memory."""
    flags = _REPORT_TIMES * times | _REPORT_SOURCES * sources | _REPORT_PEAKS * peaks
    return call_for_json("litegpu_report", pointer_of(delegate), flags)


def merge_tuning(delegate: Any, source: str | None, destination: str | None) -> int:
    """Gives how many results `source` holds. None is the delegate's own tuning file."""
    paths = [path and os.fsencode(Path(path).expanduser()) for path in (source, destination)]
    count: int = _library().litegpu_merge_tuning(pointer_of(delegate), *paths)
    if count < 0:
        raise _last_error()
    return count


def tuning_fit(delegate: Any, path: str) -> dict[str, int]:
    """How many of a file's results are `exact` for the delegate's device, or `similar`."""
    return call_for_json(
        "litegpu_tuning_fit", pointer_of(delegate), os.fsencode(Path(path).expanduser())
    )


def _last_error() -> LitegpuError:
    return LitegpuError(_library().litegpu_last_error().decode(errors="replace"))


def pointer_of(delegate: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(delegate._get_native_delegate_pointer())


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(library_path())
    library.litegpu_last_error.restype = library.litegpu_version.restype = ctypes.c_char_p
    return library


def call_for_json(name: str, *arguments: object) -> dict[str, Any]:
    function = _library()[name]
    function.restype = ctypes.c_void_p
    text = function(*arguments)
    if text is None:
        raise _last_error()
    try:
        result: dict[str, Any] = json.loads(ctypes.string_at(text))
        return result
    finally:
        _library().litegpu_free(ctypes.c_void_p(text))
