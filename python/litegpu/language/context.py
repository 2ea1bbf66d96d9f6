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
# Longer caches take memory that few chats need.
_USUAL_CONTEXT = 4096
# Kernels read whole vectors from a cache whose length is a multiple of this.
_VECTOR = 8
# A constant with more integers than this is no list of sizes.
_MOST_AXES = 8
_INTEGERS = {schema.TensorType.INT32: np.int32, schema.TensorType.INT64: np.int64}
# Where a Buffer table's vtable keeps its `data` and `size` fields.
_DATA_FIELD, _SIZE_FIELD = 4, 8


def set_length(content: memoryview, context: int | None, stated: int) -> None:
    """Makes room for `context` tokens, or else for those that the bundle states, if not 0."""
    masks = list(_masks(schema.Model.GetRootAs(content)))
    if any(-1 in map(mask.ShapeSignature, range(mask.ShapeSignatureLength())) for mask in masks):
        raise LitegpuError("the model has open sizes; export it without --enable_dynamic_shape")
    shapes = [mask.ShapeAsNumpy().tolist() for mask in masks]
    marker = shapes[0][-1] if shapes else 0
    if marker < _LEAST_MARKER or any(marker % n == 0 for n in range(2, math.isqrt(marker) + 1)):
        return
    usual = stated if 0 < stated < marker else min(marker - marker % _VECTOR, _USUAL_CONTEXT)
    # Each signature writes a row for each of its tokens.
    length = max(context or usual, *(math.prod(shape[-2:-1]) for shape in shapes))
    length += -length % _VECTOR
    if length < marker:
        _shorten_cache(content, marker, length)


def _masks(model: Any) -> Iterator[Any]:
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        for port in map(signature.Inputs, range(signature.InputsLength())):
            if port.Name().decode() in ports.Input.MASK.value:
                yield model.Subgraphs(signature.SubgraphIndex()).Tensors(port.TensorIndex())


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


def _shorten_cache(content: memoryview, marker: int, length: int) -> None:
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
