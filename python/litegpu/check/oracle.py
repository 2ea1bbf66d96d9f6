"""The right answer, from the host's own CPU kernels."""

import copy
import math
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from litegpu import model_file
from litegpu._library import LitegpuError
from litegpu.check.detections import with_unused_detections_cleared
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Array, Cpu, Runner

_TYPES = schema.TensorType
_NARROW = (_TYPES.INT8, _TYPES.UINT8, _TYPES.INT4, _TYPES.UINT4, _TYPES.INT2)
# Ops whose output shows that their weights are quantised and their arithmetic is not.
_WEIGHTED = re.compile("CONV|FULLY_CONNECTED|MATMUL|EMBEDDING_LOOKUP|LSTM|RNN|SVDF")
_MOST_BYTES_IN_MEMORY = 8 << 20

# The inputs, or the outputs, of several calls. It may be read many times.
Calls = Iterable[Sequence[Array]]


class NoOracleError(LitegpuError):
    """The host cannot run the model by itself."""


class Recorded:
    """The values of several calls. Large ones wait on disk, and come back a call at a time."""

    def __init__(self, calls: Calls) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []
        for values in calls:
            self._starts.append(self._file.tell())
            pickle.dump(list(values), self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[list[Array]]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)

    def __del__(self) -> None:
        self._file.close()


def results(content: bytes, signature: str | None, calls: Calls, paths: Sequence[Cpu]) -> Recorded:
    """The results of the first of `paths` that can run the model."""
    content, failure = with_unused_detections_cleared(content), None
    for path in paths:
        try:
            return Recorded(map(Runner(content, cpu=path, signature=signature), calls))
        except (RuntimeError, ValueError) as error:
            failure = str(error)
    raise NoOracleError(
        f"the host cannot run this model by itself, so there is nothing to compare with: {failure}"
    )


def with_float_weights(content: bytes) -> bytes:
    """The model with the quantised weights of its float ops dequantised.

    For such ops the host also quantises the activations, and litegpu does not. New nodes widen
    each weight just ahead of its reader, so the host holds one wide tensor at a time.
    """
    model = model_file.editable(model_file.unpack(content))
    changed = False
    for index, graph in enumerate(model.subgraphs):
        builder = ModelBuilder.editing(model, index)
        nodes, graph.operators = graph.operators, []
        for node in nodes:
            for position in _quantised_weights(model, graph, node):
                node.inputs[position] = _widened(builder, int(node.inputs[position]))
                changed = True
            graph.operators.append(node)
    return model_file.repack(model) if changed else content


def _quantised_weights(model: Any, graph: Any, node: Any) -> list[int]:
    """Their positions among the inputs of a node, if it computes in float."""
    if not _WEIGHTED.search(model_file.op_name(model, node)):
        return []
    if graph.tensors[node.outputs[0]].type != _TYPES.FLOAT32:
        return []
    # A quant_spec makes the rounding of activations a part of the model.
    if getattr(node.builtinOptions, "quantSpec", None) is not None:
        return []
    return [
        position
        for position, index in enumerate(node.inputs)
        if index >= 0
        and (tensor := graph.tensors[index]).type in _NARROW
        and tensor.quantization
        and model_file.is_constant(model, tensor)
        and not tensor.sparsity
    ]


def _widened(builder: ModelBuilder, index: int) -> int:
    tensor = builder.graph.tensors[index]
    shape, quantization = [int(size) for size in tensor.shape], tensor.quantization
    if getattr(quantization.details, "blockShape", None) is not None:
        return builder.op("DEQUANTIZE", index)
    stored = copy.copy(tensor)
    stored.quantization = None
    # Old converters stored symmetric weights as uint8.
    if tensor.type == _TYPES.UINT8:
        stored.type = _TYPES.INT8
    builder.graph.tensors.append(stored)
    values = builder.op("CAST", len(builder.graph.tensors) - 1)

    if quantization.detailsType == schema.QuantizationDetails.BlockwiseQuantization:
        buffer = builder.model.buffers[builder.graph.tensors[quantization.details.scales].buffer]
        scales = np.asarray(buffer.data, np.uint8).view(np.float16).astype(np.float32)
        blocks = [len(scales), math.prod(shape) // len(scales)]
        values = builder.op("RESHAPE", values, blocks, shape=blocks)
        values = builder.op("MUL", values, scales[:, None])
        return builder.op("RESHAPE", values, shape, shape=shape)

    along = [-1 if axis == quantization.quantizedDimension else 1 for axis in range(len(shape))]
    if tensor.type != _TYPES.UINT8 and np.any(quantization.zeroPoint):
        points = np.asarray(quantization.zeroPoint, np.float32)
        values = builder.op("SUB", values, points.reshape(along))
    return builder.op("MUL", values, np.asarray(quantization.scale, np.float32).reshape(along))
