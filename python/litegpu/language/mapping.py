"""A part of a file as a `bytes` object, with no copy.

LiteRT's Python package loads a model from a whole file or from `bytes`, and from no other buffer.
CPython keeps such an object's contents right behind its header. So the file is mapped
copy-on-write, and a header is written over what precedes the part.
"""

import ctypes
import mmap
import sys
import weakref
from pathlib import Path

from litegpu import _system

_HEADER_BYTES = bytes.__basicsize__ - 1
_LENGTH_OFFSET = object.__basicsize__
# What LiteRT asks of a model's address.
_ALIGNMENT = 4
_MAP_FIXED = 0x10


class MappedBytes:
    """`content` reads the file's pages. Writes to `view` change `content`, and not the file."""

    def __init__(self, path: Path, offsets: range) -> None:
        start, length = offsets.start, len(offsets)
        pages: mmap.mmap | bytearray
        with path.open("rb") as file:
            if _system.MAPS_BYTES and start >= _HEADER_BYTES and start % _ALIGNMENT == 0:
                pages = mmap.mmap(file.fileno(), offsets.stop, access=mmap.ACCESS_COPY)
            else:
                file.seek(start)
                start = mmap.PAGESIZE
                pages = bytearray(start + length)
                file.readinto(memoryview(pages)[start:])
        self.view = memoryview(pages)[start:]
        header = ctypes.addressof(ctypes.c_char.from_buffer(pages, start - _HEADER_BYTES))
        if isinstance(pages, mmap.mmap):
            _detach(header, header + _HEADER_BYTES)
        # The pattern's count of references comes along, so Python never frees the object.
        pattern = bytes(_HEADER_BYTES)
        ctypes.memmove(header, id(pattern), _HEADER_BYTES)
        ctypes.c_ssize_t.from_address(header + _LENGTH_OFFSET).value = length
        # Only `_release` lets go of the pages, so they also outlast Python's shutdown.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pages))
        self._header = header
        weakref.finalize(self, _release, pages, header, _references(header)).atexit = False

    @property
    def content(self) -> bytes:
        return _object_at(self._header)


def _detach(start: int, end: int) -> None:
    """Moves these addresses' pages off the file, whose truncation would undo their changes."""
    first = start - start % mmap.PAGESIZE
    kept = ctypes.string_at(first, end - first + -end % mmap.PAGESIZE)
    remap = ctypes.CDLL(None).mmap
    remap.restype = ctypes.c_void_p
    remap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
    if remap(first, len(kept), mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0) != first:
        raise MemoryError("the model cannot be mapped")
    ctypes.memmove(first, kept, len(kept))


def _object_at(address: int) -> bytes:
    found: bytes = ctypes.cast(address, ctypes.py_object).value
    return found


def _references(address: int) -> int:
    return sys.getrefcount(_object_at(address))


def _release(pages: object, header: int, at_first: int) -> None:
    """The pages stay if anything still refers to the object."""
    if _references(header) <= at_first:
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(pages))
