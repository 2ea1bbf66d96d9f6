"""`python -m bench.overhead` times warm calls on a device that does nothing, with an H100's plans.

The clock runs while the host is in the library's kernel. Tensors are resident or tiny, so that
copies do not count. A backend's own submission and wait are left out with its driver.
"""

import ctypes
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.interpreter import Delegate

from bench import llama_tflite
from bench.llama import LLAMAS
from bench.networks import mobilenet_v2
from bench.to_tflite import to_tflite
from litegpu._library import environment_of
from litegpu.language.decoder import Decoder
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner

PLUGIN = str(Path(__file__).parents[2] / "build/bench/overhead/libidle_plugin.so")
Call = Callable[[], object]


def _small_model(delegate: Any) -> Call:
    model = ModelBuilder()
    runner = Runner(model.build(model.op("ADD", model.input([4]), model.input([4]))), delegate)
    return lambda: runner([np.ones(4, np.float32)] * 2)


def _mobilenet(delegate: Any) -> Call:
    model = CompiledModel.from_buffer(
        to_tflite(mobilenet_v2()),
        environment=environment_of(delegate, PLUGIN),
        hardware_accel=HardwareAccelerator.GPU,
    )
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    return lambda: model.run_by_index(0, inputs, outputs)


def _token(delegate: Any) -> Call:
    """The token, its position and the mask are written for each call, as in `litegpu generate`."""
    decoder = Decoder(llama_tflite.to_tflite(LLAMAS["135m"]), environment_of(delegate, PLUGIN))
    tokens = decoder.generate(0, lambda _: 0)
    return lambda: next(tokens)


def main() -> None:
    seconds_invoking = ctypes.CDLL(PLUGIN).litegpu_seconds_invoking
    seconds_invoking.restype = ctypes.c_double
    rows = {
        "One ADD, Interpreter": _small_model,
        "MobileNetV2, CompiledModel": _mobilenet,
        "A token of the 135M model": _token,
    }
    for name, make in rows.items():
        for precision, options in {"fp32": {}, "fp16": {"precision": "fp16"}}.items():
            call, times = make(Delegate(PLUGIN, options)), []
            for _ in range(500):
                call()
                times.append(seconds_invoking())
            print(f"{name:28} {precision} {statistics.median(times) * 1e6:6.1f} us", flush=True)


if __name__ == "__main__":
    main()
