"""One signature of a model on one of the host's interpreters."""

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from litegpu._library import LitegpuError, report

Array = npt.NDArray[Any]
Details = dict[str, Any]


class Cpu(enum.Enum):
    """The host's three ways to run a model by itself."""

    REFERENCE = OpResolverType.BUILTIN_REF
    BUILTIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    XNNPACK = OpResolverType.AUTO


class Runner:
    def __init__(
        self,
        content: bytes,
        delegate: Any = None,
        *,
        cpu: Cpu = Cpu.XNNPACK,
        signature: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.delegate = delegate
        self.interpreter = Interpreter(
            model_content=content,
            experimental_delegates=[delegate] if delegate else None,
            experimental_op_resolver_type=cpu.value,
            num_threads=threads,
        )
        self.select(signature)

    def select(self, signature: str | None) -> None:
        """Turns to another signature of the same interpreter. None is the first subgraph."""
        self.subgraph = 0
        self._inputs = self._host.InputIndices().tolist()
        self._outputs = self._host.OutputIndices().tolist()
        self._names: dict[str, dict[str, int]] = {"inputs": {}, "outputs": {}}
        self._allocated = False
        signatures = self.interpreter._get_full_signature_list()
        if signature is not None and signature not in signatures:
            raise LitegpuError(
                f"the model has no signature {signature!r}; it has {list(signatures)}"
            )
        for key, ports in signatures.items():
            subgraph = self._host.GetSubgraphIndexFromSignature(key)
            if key == signature and subgraph != 0:
                self.subgraph = subgraph
                self._inputs = list(ports["inputs"].values())
                self._outputs = list(ports["outputs"].values())
            if subgraph == self.subgraph:
                self._names = ports

    @property
    def _host(self) -> Any:
        """The host's public calls reach only the first subgraph."""
        return self.interpreter._interpreter

    @property
    def inputs(self) -> list[Details]:
        return [self.interpreter._get_tensor_details(i, self.subgraph) for i in self._inputs]

    @property
    def outputs(self) -> list[Details]:
        return [self.interpreter._get_tensor_details(i, self.subgraph) for i in self._outputs]

    @property
    def input_names(self) -> list[str]:
        """As the signature has them, or else as the tensors do."""
        return _names_of(self.inputs, self._names["inputs"])

    @property
    def output_names(self) -> list[str]:
        return _names_of(self.outputs, self._names["outputs"])

    def allocate(self, inputs: Sequence[Array] = ()) -> None:
        """Plans for the shapes of these inputs, or for the present ones."""
        for index, value in zip(self._inputs, inputs, strict=len(inputs) > 0):
            if tuple(self._host.TensorSize(index, self.subgraph)) != value.shape:
                self._host.ResizeInputTensor(
                    index, np.array(value.shape, np.int32), False, self.subgraph
                )
                self._allocated = False
        if not self._allocated:
            self._host.AllocateTensors(self.subgraph)
            self._allocated = True

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """Runs once, resizing the inputs to fit. Copies in and out are included."""
        self.allocate(inputs)
        for index, value in zip(self._inputs, inputs, strict=True):
            if value.size:
                self._host.SetTensor(index, value, self.subgraph)
        self._host.Invoke(self.subgraph)
        return [self._read(index) for index in self._outputs]

    def _read(self, index: int) -> Array:
        # The host refuses to read an empty result of its own, such as a list of no detections.
        if self.delegate is None and 0 in (shape := self._host.TensorSize(index, self.subgraph)):
            return np.empty(shape, self._host.TensorType(index, self.subgraph))
        result: Array = self._host.GetTensor(index, self.subgraph)
        return result

    def require_device(self) -> None:
        """A check that ran nothing on a device would compare the CPU with itself."""
        state = report(self.delegate)
        partitions = [p for subgraph in state["subgraphs"] for p in subgraph["partitions"]]
        if not any(partition["stages"] for partition in partitions):
            cause = state["problem"] or "`litegpu explain` gives the reasons"
            raise LitegpuError(f"no node ran on a device: {cause}")


def _names_of(tensors: list[Details], ports: dict[str, int]) -> list[str]:
    names = {index: name for name, index in ports.items()}
    return [names.get(tensor["index"]) or tensor["name"] for tensor in tensors]


def signatures_of(content: bytes) -> list[str | None]:
    """Each signature, or None for a model that has only its first subgraph."""
    return list(Interpreter(model_content=content).get_signature_list()) or [None]
