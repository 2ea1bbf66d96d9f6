"""The conformance program's cases, as models for the host."""

import dataclasses
import functools
import json
import math
import struct
import subprocess

import ml_dtypes  # noqa: F401 (gives NumPy the name "bfloat16")
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from litegpu.model_builder import ModelBuilder, Quantization
from support import BUILD

MEDIAPIPE = {
    "Convolution2DTransposeBias": ["stride_w", "stride_h"],
    "MaxPoolingWithArgmax2D": ["stride_w", "stride_h", "filter_w", "filter_h", *"-----"],
    "LiteRtMaxUnpooling2D": ["stride_w", "stride_h", "filter_w", "filter_h", *"-----"],
    "MaxUnpooling2D": ["stride_w", "stride_h", "filter_w", "filter_h", *"-----"],
}
_BODY_FIELDS = {
    "STABLEHLO_COMPOSITE": "decomposition_subgraph_index",
    "STABLEHLO_SCATTER": "update_computation_subgraph_index",
    "STABLEHLO_REDUCE_WINDOW": "body_subgraph_index",
}
_PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}
# Where the host has no version 1.
_VERSIONS = {"BROADCAST_TO": 2}


def _varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(tag, value):
    if isinstance(value, int):
        return _varint(tag << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(tag << 3 | 5) + struct.pack("<f", value)
    return _varint(tag << 3 | 2) + _varint(len(value)) + value


def flex_options(op, attributes):
    """A FlexBuffer of the op's name and its NodeDef."""
    node_def = b""
    for name, value in attributes.items():
        if isinstance(value, list) and any(isinstance(number, float) for number in value):
            encoded = _field(1, _field(4, np.float32(value).tobytes()))
        elif isinstance(value, list):
            encoded = _field(1, _field(3, b"".join(map(_varint, value))))
        elif name == "element_dtype":
            encoded = _field(6, {"float32": 1, "int32": 3}[value])
        elif isinstance(value, str):
            encoded = _field(2, value.encode())
        else:
            encoded = _field(3 if isinstance(value, int) else 4, value)
        node_def += _field(5, _field(1, name.encode()) + _field(2, encoded))
    stand_in = "?" * len(node_def)
    options = bytes(flexbuffers.Dumps([op.removeprefix("Flex"), stand_in]))
    # From the right, as the byte before it, its length, can be the same character.
    at = options.rindex(stand_in.encode())
    return options[:at] + node_def + options[at + len(node_def) :]


def _sparsity(shape, segments, indices):
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder = list(range(len(shape)))
    sparsity.dimMetadata = [schema.DimensionMetadataT() for _ in shape]
    for level, size in zip(sparsity.dimMetadata, shape, strict=True):
        level.denseSize = size
    last = sparsity.dimMetadata[-1]
    last.format = schema.DimensionType.SPARSE_CSR
    last.arraySegmentsType = last.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    last.arraySegments, last.arrayIndices = schema.Int32VectorT(), schema.Int32VectorT()
    last.arraySegments.values, last.arrayIndices.values = segments, indices
    return sparsity


@dataclasses.dataclass
class Case:
    text: str
    op: str
    quick: bool
    directives: dict
    tensors: list
    nodes: list
    inputs: list
    outputs: list
    states: list

    def array(self, index):
        tensor = self.tensors[index]
        data = bytes.fromhex(tensor.get("data", tensor.get("constant")))
        if tensor["type"] not in _PACKED_BITS:
            return np.frombuffer(data, tensor["type"]).reshape(tensor["shape"])
        bits, packed = _PACKED_BITS[tensor["type"]], np.frombuffer(data, np.uint8)
        fields = packed[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        fields = fields.view(np.uint8 if tensor["type"] == "uint4" else np.int8) >> 8 - bits
        return fields.ravel()[: math.prod(tensor["shape"])].reshape(tensor["shape"])

    def input_values(self):
        return [self.array(index) for index in self.inputs]

    def model(self):
        return self._add_to(ModelBuilder()).build(*self.outputs)

    def _callee(self, parent, fields):
        """Adds a subgraph of a WHILE or IF, and gives its index."""
        callee = dataclasses.replace(self, **fields)
        builder = callee._add_to(ModelBuilder(parent))
        builder.finish(*callee.outputs)
        return builder.index

    def _add_to(self, builder):
        for index, tensor in enumerate(self.tensors):
            self._add_tensor(builder, index, tensor)
        builder.graph.inputs = self.inputs
        self._add_variables(builder)
        for node in self.nodes:
            if node["op"] == "VAR_HANDLE":
                continue
            if node["op"] == "ASSIGN_VARIABLE":
                builder.node(node["op"], node["outputs"] + node["inputs"], [])
                continue
            self._add_node(builder, node["op"], node["inputs"], node["outputs"], node["attributes"])
            builder.graph.operators[-1].intermediates = node["intermediates"] or None
        return builder

    def _add_variables(self, builder):
        """Turns the states of VAR_HANDLE nodes into handles, and sets them once."""
        handles = [node["outputs"][0] for node in self.nodes if node["op"] == "VAR_HANDLE"]
        if not handles:
            return
        start = ModelBuilder(builder)
        builder.node("CALL_ONCE", [], [], init_subgraph_index=start.index)
        for index in handles:
            name = {"shared_name": f"v{index}", "container": ""}
            builder.tensor([], "resource")
            builder.graph.tensors[index] = builder.graph.tensors.pop()
            builder.node("VAR_HANDLE", [], [index], **name)
            handle = start.op("VAR_HANDLE", shape=[], dtype="resource", **name)
            start.node("ASSIGN_VARIABLE", [handle, self.array(index)], [])

    def _add_tensor(self, builder, index, tensor):
        given = tensor.get("quantization")
        # Most results have no stored shape, so the host must infer them too.
        known = tensor["shape"] or "data" in tensor or "constant" in tensor or index in self.inputs
        builder.tensor(
            tensor["shape"] if known else [-1],
            tensor["type"],
            given and Quantization(given["scales"], [given["zero_point"]], given["axis"]),
            data=bytes.fromhex(tensor["constant"]) if "constant" in tensor else None,
            variable=index in self.states,
        )
        added = builder.graph.tensors[-1]
        if given and given["block_shape"]:
            blocks = added.quantization.details = schema.BlockwiseQuantizationT()
            blocks.scales, blocks.zeroPoints = given["block_scales"], given["block_zero_points"]
            blocks.blockSize = given["block_shape"][-1]
            if len(self.tensors[blocks.scales]["shape"]) > 1:
                blocks.blockShape = given["block_shape"]
            added.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        if "sparsity" in tensor:
            added.sparsity = _sparsity(tensor["shape"], **tensor["sparsity"])

    def _add_node(self, builder, op, inputs, outputs, attributes):
        options = dict(attributes)
        if op.startswith("Flex"):
            options = {"custom": flex_options(op, attributes)}
        elif op in MEDIAPIPE:
            fields = [1 if attributes["padding"] == "SAME" else 2]
            fields += [attributes.get(name, 0) for name in MEDIAPIPE[op]]
            options = {"custom": np.array(fields, np.int32).tobytes()}
        elif not hasattr(schema.BuiltinOperator, op):
            options = {"custom": bytes(flexbuffers.Dumps(attributes))}
        elif op in ("WHILE", "IF"):
            options = {name: self._callee(builder, callee) for name, callee in options.items()}
        elif "spec" in options:
            spec = {name: options.pop(name) for name in ("spec", "act_dilation")}
            options |= {"quant_spec": list(flexbuffers.Dumps(spec)), "version": 15}
        elif "body" in options:
            like = self.tensors[inputs[0]]
            shape = like["shape"] if op == "STABLEHLO_COMPOSITE" else []
            body = ModelBuilder(builder)
            arguments = [body.input(shape, like["type"], name=f"arg{i}") for i in range(2)]
            body.finish(body.op(options.pop("body"), *arguments, dtype=like["type"]))
            options[_BODY_FIELDS[op]] = body.index
            if op == "STABLEHLO_COMPOSITE":
                options |= {"name": "test.op", "composite_attributes": [0]}
        builder.node(op, inputs, outputs, **{"version": _VERSIONS.get(op, 1)} | options)


@functools.cache
def by_op():
    """Every case that the host can be asked about."""
    command = [BUILD / "litegpu-conformance", "--export"]
    grouped = {}
    for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        case = Case(**json.loads(line))
        if not case.directives.keys() & {"variant", "fp16", "invalid"}:
            grouped.setdefault(case.op, []).append(case)
    return grouped
