"""A compiled model's signatures, each with buffers that stay on the device."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import CpuOptions, Options

from litegpu.language.mapping import MappedBytes
from litegpu.runner import Array, Details

Source = bytes | Path | MappedBytes


def compiled(source: Source, environment: Any, threads: int = 0) -> Any:
    """`environment` comes from `litegpu.environment`; with None, the CPU runs the model."""
    hardware = HardwareAccelerator.CPU
    if environment:
        hardware |= HardwareAccelerator.GPU
    options = Options(hardware, cpu_options=CpuOptions(num_threads=threads))
    if isinstance(source, Path):
        return CompiledModel.from_file(str(source), environment=environment, options=options)
    content = source.content if isinstance(source, MappedBytes) else source
    model = CompiledModel.from_buffer(content, environment=environment, options=options)
    # It is let go after the host's object.
    model.source = source
    return model


class Signature:
    def __init__(self, model: Any, name: str, shared: Mapping[str, Any] | None = None) -> None:
        """`shared` has some inputs' buffers. An output with an input's name has its buffer."""
        self._model, self._name = model, name
        self.input_details: dict[str, Details] = model.get_input_tensor_details(name)
        self.output_details: dict[str, Details] = model.get_output_tensor_details(name)
        self.inputs = {
            port: (shared or {}).get(port) or model.create_input_buffer_by_name(name, port)
            for port in self.input_details
        }
        self.outputs = {
            port: self.inputs.get(port) or model.create_output_buffer_by_name(name, port)
            for port in self.output_details
        }

    def write(self, port: str, values: npt.ArrayLike) -> None:
        self.inputs[port].write(np.asarray(values, self.input_details[port]["dtype"]))

    def run(self) -> None:
        self._model.run_by_name(self._name, self.inputs, self.outputs)

    def read(self, port: str) -> Array:
        details = self.output_details[port]
        values: Array = self.outputs[port].read(
            math.prod(details["shape"]), np.dtype(details["dtype"]).type
        )
        return values
