"""What a subgraph's structure says about how its outputs may differ from the host's."""

from collections.abc import Callable
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from litegpu import model_file

_FLOATS = (schema.TensorType.FLOAT32, schema.TensorType.FLOAT16, schema.TensorType.FLOAT64)
# Ops that rank values, so that a near tie may go either way.
_CHOOSERS = {
    "ARG_MAX",
    "ARG_MIN",
    "FlexCombinedNonMaxSuppression",
    "NON_MAX_SUPPRESSION_V4",
    "NON_MAX_SUPPRESSION_V5",
    "TFLite_Detection_PostProcess",
    "TOPK_V2",
}
_CALLERS = {"CALL_ONCE", "IF", "WHILE", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE"}


class Dataflow:
    def __init__(self, content: bytes, subgraph: int) -> None:
        self.model, self.subgraph = model_file.unpack(content), subgraph
        self.graph = self.model.subgraphs[subgraph]
        self.nodes = self.graph.operators

    def op(self, node: Any) -> str:
        return model_file.op_name(self.model, node)

    def _downstream(self, starts: Callable[[Any], bool], of: list[int] | None = None) -> set[int]:
        """The tensors `of`, the outputs of nodes that `starts`, and all that follows from them."""
        found = set(of or [])
        for node in self.nodes:
            if starts(node) or not found.isdisjoint(node.inputs):
                found.update(node.outputs)
        return found

    def _has_resources(self, node: Any) -> bool:
        """Whether the node has a part in resource variables, itself or through a subgraph."""
        tensors = [self.graph.tensors[t] for t in node.inputs + node.outputs if t >= 0]
        if self.op(node) in _CALLERS:
            tensors += [tensor for graph in self.model.subgraphs for tensor in graph.tensors]
        return any(tensor.type == schema.TensorType.RESOURCE for tensor in tensors)

    def varying(self) -> set[int]:
        """The tensors that are neither constants nor computed from constants alone."""
        return self._downstream(
            lambda node: self._has_resources(node) or "RANDOM" in self.op(node), self.graph.inputs
        )

    def stands_alone(self, node: Any) -> bool:
        """Whether the node can run outside the model, given its inputs as arrays."""
        tensors = [self.graph.tensors[t] for t in node.inputs + node.outputs if t >= 0]
        return (
            bool(node.outputs)
            and not self._has_resources(node)
            and "RANDOM" not in self.op(node)
            and all(
                model_file.holds_numbers(tensor) or model_file.is_constant(self.model, tensor)
                for tensor in tensors
            )
        )

    def after_float_arithmetic(self) -> set[int]:
        """The tensors that a float op has a part in. The others are exact integer results."""
        return self._downstream(
            lambda node: (
                self.op(node) != "DEQUANTIZE"
                and any(self.graph.tensors[t].type in _FLOATS for t in node.outputs)
            )
        )

    def steps(self) -> dict[int, float]:
        """The scale of each float tensor that a DEQUANTIZE makes from integers."""
        steps = {}
        for node in self.nodes:
            if self.op(node) == "DEQUANTIZE":
                quantization = self.graph.tensors[node.inputs[0]].quantization
                if quantization and quantization.scale is not None and len(quantization.scale) == 1:
                    steps[node.outputs[0]] = float(quantization.scale[0])
        return steps

    def chosen(self) -> set[int]:
        """The tensors that follow from a ranking."""
        return self._downstream(lambda node: self.op(node) in _CHOOSERS)

    def ranked(self) -> list[int]:
        """The tensors that the first rankings rank."""
        unchosen = self.varying() - self.chosen()
        choosers = (node for node in self.nodes if self.op(node) in _CHOOSERS)
        return sorted({t for node in choosers for t in node.inputs if t in unchosen})
