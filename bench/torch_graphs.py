"""PyTorch as its users run it for speed: CUDA graphs, pinned memory and cuDNN's search."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from bench.peers import UnavailableError
from litegpu.runner import Array

_WARM_UP_CALLS = 3


def set_up(device: str, precision: str) -> tuple[str, Any]:
    """Gives the device's name and the type to compute in. The device `cpu` is for rehearsals."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UnavailableError("it sees no CUDA device")
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU, with no CUDA graph"
    return name, torch.float16 if precision == "fp16" else torch.float32


class Replay:
    """A function of one tensor, on NumPy arrays. The first call searches and captures."""

    def __init__(self, function: Callable[[Any], Any], device: str) -> None:
        self._function, self._device = function, device
        self._run: Callable[[], None] | None = None

    def __call__(self, x: Array) -> Array:
        if self._run is None:
            self._run = self._capture(torch.from_numpy(x))
        np.copyto(self._input, x)
        self._run()
        return np.array(self._output)

    def _capture(self, first: Any) -> Callable[[], None]:
        on_gpu = self._device == "cuda"
        like = self._function(first.to(self._device))
        source, result = (
            torch.empty(one.shape, dtype=one.dtype, pin_memory=on_gpu) for one in (first, like)
        )
        source.copy_(first)
        self._input, self._output = source.numpy(), result.numpy()

        def step() -> None:
            computed = self._function(source.to(self._device, non_blocking=True))
            result.copy_(computed, non_blocking=True)

        if not on_gpu:
            return step
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(_WARM_UP_CALLS):
                step()
        torch.cuda.synchronize()
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        with torch.cuda.graph(graph):
            step()

        # The graph reads the memory that `step` owns.
        def replay(_owner: object = step) -> None:
            graph.replay()
            stream.synchronize()

        return replay
