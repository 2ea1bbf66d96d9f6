"""Reads .tflite files, and rewrites them in memory."""

import copy
import struct
from pathlib import Path
from typing import Any, Literal

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from litegpu._library import LitegpuError
from litegpu.language import bundle

_OPS = schema.BuiltinOperator
_TYPES = schema.TensorType
_OP_NAMES = {code: name for name, code in vars(_OPS).items() if isinstance(code, int)}
_LARGE_BUFFER_BYTES = 1 << 20
_BUFFER_ALIGNMENT = 64
# Where a Buffer table's vtable keeps its `offset` field.
_OFFSET_FIELD = 6


def read(path: str | Path) -> bytes:
    """A .tflite file, or the language model in a bundle."""
    content = Path(path).expanduser().read_bytes()
    if bundle.is_bundle(content):
        del content
        content = bundle.Bundle(path).model()
    if content[4:8] != b"TFL3":
        raise LitegpuError(f"{str(path)!r} is not a TFLite model")
    try:
        # The host verifies the whole file, which the schema's Python reader does not.
        Interpreter(model_content=content)
    except ValueError as error:
        raise LitegpuError(f"the model {str(path)!r} cannot be loaded: {error}") from None
    return content


def unpack(content: bytes) -> Any:
    """The model as the schema's objects. Its data stays in `content`."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    # Large models keep their data behind the FlatBuffer.
    for buffer in model.buffers:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    model.operatorCodes = model.operatorCodes or []
    for code in model.operatorCodes:
        code.builtinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
    for graph in model.subgraphs:
        graph.inputs, graph.outputs = _indices(graph.inputs), _indices(graph.outputs)
        graph.tensors, graph.operators = graph.tensors or [], graph.operators or []
        for node in graph.operators:
            node.inputs, node.outputs = _indices(node.inputs), _indices(node.outputs)
    return model


def _indices(vector: Any) -> list[int]:
    return [] if vector is None else [int(index) for index in vector]


def _flat(model: Any) -> bytearray:
    data = sum(len(b.data) for b in model.buffers if b.data is not None)
    builder = flatbuffers.Builder(data + _LARGE_BUFFER_BYTES // 16)
    builder.Finish(model.Pack(builder), b"TFL3")
    del builder.Bytes[: builder.Head()]
    flat: bytearray = builder.Bytes
    return flat


def pack(model: Any) -> bytes:
    return bytes(_flat(model))


def repack(model: Any) -> bytes:
    """Like `pack`, with large buffers behind the FlatBuffer: copied once, and of any size."""
    large = {
        index: buffer.data
        for index, buffer in enumerate(model.buffers)
        if buffer.data is not None and len(buffer.data) >= _LARGE_BUFFER_BYTES
    }
    model = copy.copy(model)
    model.buffers = list(model.buffers)
    for index, data in large.items():
        model.buffers[index] = schema.BufferT()
        # The true offsets are known only once the FlatBuffer's size is.
        model.buffers[index].offset, model.buffers[index].size = 1, len(data)
    flat = _flat(model)
    parts, end = [flat], len(flat)
    for index, data in large.items():
        padding = -end % _BUFFER_ALIGNMENT
        table = schema.Model.GetRootAs(flat).Buffers(index)._tab
        struct.pack_into("<Q", flat, table.Pos + table.Offset(_OFFSET_FIELD), end + padding)
        parts += [bytearray(padding), data.data]
        end += padding + len(data)
    return b"".join(parts)


def editable(model: Any) -> Any:
    """A copy whose lists may change. Its tensors, nodes and buffers are still `model`'s."""
    model = copy.copy(model)
    model.buffers, model.operatorCodes = list(model.buffers), list(model.operatorCodes)
    model.signatureDefs = [copy.copy(signature) for signature in model.signatureDefs or []]
    model.subgraphs = [copy.copy(graph) for graph in model.subgraphs]
    for graph in model.subgraphs:
        graph.tensors, graph.operators = list(graph.tensors), list(graph.operators)
        graph.inputs, graph.outputs = list(graph.inputs), list(graph.outputs)
    return model


def set_ports(model: Any, subgraph: int, side: Literal["inputs", "outputs"], to: list[int]) -> None:
    """Makes these tensors the inputs or outputs of a subgraph and of its signatures."""
    setattr(model.subgraphs[subgraph], side, to)
    for signature in model.signatureDefs:
        if signature.subgraphIndex == subgraph:
            ports = [schema.TensorMapT() for _ in to]
            for port, index in zip(ports, to, strict=True):
                port.name, port.tensorIndex = str(index), index
            setattr(signature, side, ports)


def op_name(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    if code.customCode:
        return _text(code.customCode)
    return str(_OP_NAMES.get(code.builtinCode, "unknown"))


def subgraphs_reached(model: Any, first: int) -> list[int]:
    """`first`, then the loop bodies, branches and decompositions that it leads to."""
    found = {first: None}
    pending = [first]
    while pending:
        for node in model.subgraphs[pending.pop()].operators:
            tables = (node.builtinOptions, node.builtinOptions2)
            for field, index in (item for table in tables if table for item in vars(table).items()):
                is_call = field.endswith("SubgraphIndex") and 0 <= index < len(model.subgraphs)
                if is_call and index not in found:
                    found[index] = None
                    pending.append(index)
    return list(found)


def tensor_name(model: Any, index: int, subgraph: int = 0) -> str:
    return _text(model.subgraphs[subgraph].tensors[index].name or "")


def holds_numbers(tensor: Any) -> bool:
    return tensor.type not in (_TYPES.STRING, _TYPES.RESOURCE, _TYPES.VARIANT, _TYPES.INT4)


def is_constant(model: Any, tensor: Any) -> bool:
    data = model.buffers[tensor.buffer].data
    return data is not None and len(data) > 0


def _text(name: bytes | str) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def find_tensor(model: Any, reference: str, subgraph: int = 0) -> int:
    """A tensor by its name, by `name:port` or by its index. No port means 0."""
    graph = model.subgraphs[subgraph]
    names = [tensor_name(model, i, subgraph) for i in range(len(graph.tensors))]
    for name in (reference, f"{reference}:0"):
        if name in names:
            return names.index(name)
    stem, _, port = reference.rpartition(":")
    if port.isdecimal():
        # A node is known by the name of its first output.
        named = [i for i, name in enumerate(names) if name in (stem, f"{stem}:0")]
        for operator in graph.operators or []:
            if int(port) < len(operator.outputs) and operator.outputs[0] in named:
                return int(operator.outputs[int(port)])
        if named and int(port) == 0:
            return named[0]
    if reference.isdecimal() and int(reference) < len(names):
        return int(reference)
    raise LitegpuError(
        f"the model has no tensor {reference!r}; "
        f"give a name, name:port or an index below {len(names)}"
    )


def with_outputs(
    model: Any, outputs: list[int], subgraph: int = 0, nodes: int | None = None
) -> bytes:
    """The model with these outputs, and with only its first `nodes` nodes."""
    model = editable(model)
    model.subgraphs[subgraph].operators = model.subgraphs[subgraph].operators[:nodes]
    set_ports(model, subgraph, "outputs", outputs)
    return repack(model)
