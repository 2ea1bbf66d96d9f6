"""A CompiledModel input may carry an event, by which its producer tells when it is ready."""

import ctypes
from pathlib import Path

import ai_edge_litert
import pytest
from numpy.testing import assert_array_equal

from compiled import Compiled, Guarded, environment, read
from litegpu.model_builder import ModelBuilder
from support import floats

CUSTOM_EVENT = 5


def attach_event(buffer, on_wait):
    """Gives what must outlive the buffer. Python has no call for this."""
    litert = ctypes.CDLL(str(Path(ai_edge_litert.__file__).with_name("libLiteRt.so")))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(
        buffer.capsule, b"LiteRtTensorBuffer"
    )
    wait = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(lambda *_: on_wait())
    # LiteRtCustomEventT: retain, release, wait, is signalled, get native.
    functions = (ctypes.c_void_p * 5)(None, None, ctypes.cast(wait, ctypes.c_void_p))
    event = ctypes.c_void_p()
    assert litert.LiteRtCreateManagedEvent(None, CUSTOM_EVENT, ctypes.byref(event)) == 0
    assert litert.LiteRtSetCustomEvent(event, functions) == 0
    assert litert.LiteRtSetTensorBufferEvent(ctypes.c_void_p(address), event) == 0
    return wait, functions


@pytest.mark.parametrize("memory", ["the application's", "the device's"])
def test_an_input_is_read_after_its_event(backend, memory):
    model, values = ModelBuilder(), floats(64)
    content = model.build(model.op("ABS", model.input(values.shape)))
    compiled, late = Compiled(content, environment(backend)), Guarded(values.shape)
    waits = []

    def produce():
        waits.append(True)
        late.values[:] = values

    if memory == "the device's":
        compiled.inputs[0].write(values)
    else:
        compiled.inputs[0] = late.buffer
    kept = attach_event(compiled.inputs[0], produce)
    compiled.run()
    result = read(compiled.outputs[0])
    del compiled, late.buffer, kept
    assert waits
    assert_array_equal(result, abs(values))
