"""Builds .tflite models without TensorFlow, from the schema in the LiteRT wheel."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema

from litegpu import model_file

# Each op's table of options, where its name does not follow from the op's.
_OPTIONS = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"], "Pool2D"),
    **dict.fromkeys(
        ["MEAN", "SUM", *(f"REDUCE_{kind}" for kind in ("PROD", "MAX", "MIN", "ANY", "ALL"))],
        "Reducer",
    ),
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    **dict.fromkeys(["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"], "Random"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
_FIELDS = {
    "activation": "fused_activation_function",
    "filter_w": "filter_width",
    "filter_h": "filter_height",
    "dilation_w": "dilation_w_factor",
    "dilation_h": "dilation_h_factor",
    "dilation_d": "dilation_d_factor",
}
_ENUMERATIONS = {
    "padding": schema.Padding,
    "activation": schema.ActivationFunctionType,
    "mode": schema.MirrorPadMode,
    "reduce_function": schema.ReduceWindowFunction,
}


@dataclasses.dataclass(frozen=True)
class Quantization:
    scales: Sequence[float]
    zero_points: Sequence[int] = (0,)
    axis: int = 0


def type_code(dtype: npt.DTypeLike) -> int:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return int(getattr(schema.TensorType, name.upper()))


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _set_options(operator: Any, op: str, options: dict[str, Any]) -> None:
    wanted = _plain(_OPTIONS.get(op, op) + "Options")
    for suffix, union in (("", schema.BuiltinOptions), ("2", schema.BuiltinOptions2)):
        for name, code in vars(union).items():
            if _plain(name) != wanted:
                continue
            table = getattr(schema, f"{name}T")()
            fields = {_plain(field): field for field in vars(table)}
            for key, value in options.items():
                if isinstance(value, str) and key in _ENUMERATIONS:
                    value = getattr(_ENUMERATIONS[key], value)
                setattr(table, fields[_plain(_FIELDS.get(key, key))], value)
            setattr(operator, f"builtinOptions{suffix}Type", code)
            setattr(operator, f"builtinOptions{suffix}", table)
            return
    if options:
        raise KeyError(f"{op} has no options")


class ModelBuilder:
    """Tensors are their indices. An array given as an input becomes a constant."""

    def __init__(self, parent: "ModelBuilder | None" = None) -> None:
        """With a parent, this builds one more subgraph of the parent's model."""
        self.model: Any = parent.model if parent else schema.ModelT()
        if parent is None:
            self.model.version = 3
            self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
            self.model.subgraphs, self.model.signatureDefs = [], []
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)

    @classmethod
    def editing(cls, model: Any, subgraph: int = 0) -> "ModelBuilder":
        """Adds to a subgraph of `model`, which comes from `model_file.editable`."""
        builder = cls()
        builder.model, builder.graph, builder.index = model, model.subgraphs[subgraph], subgraph
        return builder

    def tensor(
        self,
        shape: Sequence[int] = (),
        dtype: npt.DTypeLike = "float32",
        quantization: Quantization | None = None,
        *,
        name: str | None = None,
        data: bytes | None = None,
        variable: bool = False,
    ) -> int:
        """A size of -1 is open, and is stored as 1."""
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}" if name is None else name
        tensor.shape = [1 if size < 0 else int(size) for size in shape]
        tensor.shapeSignature = list(shape) if -1 in shape else None
        tensor.type, tensor.isVariable, tensor.hasRank = type_code(dtype), variable, True
        if quantization:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = list(quantization.scales)
            points = np.broadcast_to(quantization.zero_points, len(quantization.scales))
            tensor.quantization.zeroPoint = points.tolist()
            tensor.quantization.quantizedDimension = quantization.axis
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(data, np.uint8)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *arguments: Any, **keywords: Any) -> int:
        self.graph.inputs.append(self.tensor(*arguments, **keywords))
        return int(self.graph.inputs[-1])

    def constant(self, value: npt.ArrayLike, quantization: Quantization | None = None) -> int:
        """Python's numbers become 32-bit; an array keeps its type."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic) and array.dtype.kind in "if":
            array = array.astype(f"{array.dtype.kind}4")
        return self.tensor(array.shape, array.dtype, quantization, data=array.tobytes())

    def shape(self, tensor: int) -> list[int]:
        return list(self.graph.tensors[tensor].shape)

    def node(
        self,
        op: str,
        inputs: Sequence[Any],
        outputs: Sequence[int],
        *,
        version: int = 1,
        custom: bytes | None = None,
        **options: Any,
    ) -> None:
        """An input is a tensor, None if absent, or a constant's value."""
        builtin = (
            getattr(schema.BuiltinOperator, op) if custom is None else schema.BuiltinOperator.CUSTOM
        )
        key = (builtin, None if custom is None else op, version)
        codes = [
            (code.builtinCode, code.customCode, code.version) for code in self.model.operatorCodes
        ]
        if key not in codes:
            code = schema.OperatorCodeT()
            code.builtinCode, code.customCode, code.version = key
            code.deprecatedBuiltinCode = min(builtin, 127)
            self.model.operatorCodes.append(code)
            codes.append(key)
        operator = schema.OperatorT()
        operator.opcodeIndex = codes.index(key)
        operator.inputs = [
            -1 if x is None else x if type(x) is int else self.constant(x) for x in inputs
        ]
        operator.outputs = list(outputs)
        if custom is None:
            _set_options(operator, op, options)
        else:
            operator.customOptions = list(custom)
        self.graph.operators.append(operator)

    def op(
        self,
        op: str,
        *inputs: Any,
        shape: Sequence[int] | None = None,
        dtype: npt.DTypeLike = "float32",
        quantization: Quantization | None = None,
        **options: Any,
    ) -> int:
        """Adds a node with one output, whose stored shape is by default the first input's."""
        if shape is None:
            shape = self.shape(inputs[0]) if type(inputs[0]) is int else ()
        output = self.tensor(shape, dtype, quantization)
        self.node(op, inputs, [output], **options)
        return output

    def finish(self, *outputs: int, signature: str | None = None) -> None:
        self.graph.outputs = list(outputs)
        if signature is None:
            return
        definition = schema.SignatureDefT()
        definition.signatureKey, definition.subgraphIndex = signature, self.index
        for side in ("inputs", "outputs"):
            ports = [schema.TensorMapT() for _ in getattr(self.graph, side)]
            for position, (port, tensor) in enumerate(
                zip(ports, getattr(self.graph, side), strict=True)
            ):
                port.name, port.tensorIndex = f"{side}{position}", tensor
            setattr(definition, side, ports)
        self.model.signatureDefs.append(definition)

    def build(self, *outputs: int, signature: str | None = None) -> bytes:
        self.finish(*outputs, signature=signature)
        return model_file.pack(self.model)
