"""Sets the length of a KV cache that the export has left to the runtime.

Such an export has a prime above 10 for that length, so that each multiple of it among the model's
sizes is known to follow from it. The model is changed where it lies.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from litegpu._library import LitegpuError
from litegpu.language import ports
from litegpu.runner import Array

_LEAST_MARKER = 11
# A constant with more integers than this is no list of sizes.
_MOST_AXES = 8
_INTEGERS = {schema.TensorType.INT32: np.int32, schema.TensorType.INT64: np.int64}
# Where a Buffer table's vtable keeps its `data` and `size` fields.
_DATA_FIELD, _SIZE_FIELD = 4, 8


def marker_of(content: memoryview) -> int | None:
    """The length that the model declares, if it stands for any length."""
    model = schema.Model.GetRootAs(content)
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        for port in map(signature.Inputs, range(signature.InputsLength())):
            if port.Name().decode() in ports.Input.MASK.value:
                mask = model.Subgraphs(signature.SubgraphIndex()).Tensors(port.TensorIndex())
                if -1 in map(mask.ShapeSignature, range(mask.ShapeSignatureLength())):
                    raise LitegpuError(
                        "the model has open sizes; export it without --enable_dynamic_shape"
                    )
                length: int = mask.Shape(mask.ShapeLength() - 1)
                has_factor = any(length % n == 0 for n in range(2, math.isqrt(abs(length)) + 1))
                return None if has_factor or length < _LEAST_MARKER else length
    return None


def _tensors(model: Any) -> Iterator[Any]:
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        yield from map(graph.Tensors, range(graph.TensorsLength()))


def _data(content: memoryview, buffer: Any) -> Array:
    if buffer.Offset() > 1:
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return buffer.DataAsNumpy() if buffer.DataLength() else np.zeros(0, np.uint8)


def _shorten(content: memoryview, buffer: Any, data: Array) -> None:
    _data(content, buffer)[: data.size] = data
    table = buffer._tab
    if buffer.Offset() > 1:
        np.frombuffer(content, "<u8", 1, table.Pos + table.Offset(_SIZE_FIELD))[0] = data.size
    else:
        np.frombuffer(content, "<u4", 1, table.Vector(table.Offset(_DATA_FIELD)) - 4)[0] = data.size


def shorten_cache(content: memoryview, marker: int, length: int) -> None:
    """Changes nothing if a constant is a multiple of the marker long, as weights may be."""
    model = schema.Model.GetRootAs(content)
    sizes, cut = [], {}
    for tensor in _tensors(model):
        shape = tensor.ShapeAsNumpy() if tensor.ShapeLength() else np.zeros(0, np.int32)
        sizes += (
            [shape, tensor.ShapeSignatureAsNumpy()] if tensor.ShapeSignatureLength() else [shape]
        )
        follows = [size > 0 and size % marker == 0 for size in shape.tolist()]
        dtype = _INTEGERS.get(tensor.Type())
        if not (any(follows) or dtype):
            continue
        data = _data(content, model.Buffers(tensor.Buffer()))
        if data.size and any(follows):
            if shape[follows].max() > marker or data.size % shape.prod():
                return
            kept = tuple(slice(length if one else None) for one in follows)
            cut[tensor.Buffer()] = data.reshape(*shape, -1)[kept].flatten()
        elif data.size and shape.size <= 1 and shape.prod() <= _MOST_AXES:
            sizes.append(data.view(dtype))
    # Tensors may share these, so all new values are known before any is written.
    changes = [
        (old, np.where(old % marker == 0, old // marker * length, old))
        for old in sizes
        if any(size and size % marker == 0 for size in old.tolist())
    ]
    for old, new in changes:
        old[:] = new
    for index, data in cut.items():
        _shorten(content, model.Buffers(index), data)
