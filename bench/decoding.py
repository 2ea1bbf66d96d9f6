"""A language model through CompiledModel, on litegpu or on XNNPACK; or in PyTorch."""

import dataclasses
import enum
import re
import time
from pathlib import Path
from typing import Any

import numpy as np

import litegpu
from bench.llama import Llama
from bench.llama_tflite import PREFILL_LENGTH
from bench.peers import UnavailableError, require
from litegpu import model_file, profile
from litegpu.check.oracle import with_float_weights
from litegpu.cli.output import device_line
from litegpu.language.decoder import Decoder
from litegpu.runner import Array, Runner

# Lower-case letters, as tokens of a vocabulary that starts with the bytes.
PROMPT: list[int] = np.random.default_rng(0).integers(97, 123, PREFILL_LENGTH + 1).tolist()
TIMED_TOKEN = 64
# The logits after this many tokens of the prompt are checked.
CHECKED = range(TIMED_TOKEN, TIMED_TOKEN + 3)


class Step(enum.Enum):
    PREFILL = f"a prefill of {PREFILL_LENGTH}"
    TOKEN = f"token {TIMED_TOKEN}"


@dataclasses.dataclass(frozen=True)
class Traffic:
    """What litegpu's report counts. All but `uploaded` and `bandwidth` are for one token."""

    dispatches: int
    moved: int
    uploaded: int
    # Between the host and the device.
    crossing: int
    cache_crossing: int
    # Bytes a second, read and written, of a kernel that copies.
    bandwidth: float


class _Timed:
    """Checks and times anything that is called as a `Decoder` is."""

    _decoder: Any

    def logits(self) -> list[Array]:
        """One row for each of `CHECKED`."""
        rows: list[Array] = []

        def keep(row: Array) -> int:
            rows.append(row)
            return PROMPT[CHECKED.start + len(rows) - 1]

        self._decoder.prefill(PROMPT[: CHECKED.start])
        tokens = self._decoder.generate(PROMPT[CHECKED.start - 1], keep)
        for _ in CHECKED:
            next(tokens)
        return rows

    def seconds(self, step: Step, at_least: float) -> list[float]:
        """The time of each call, for one call or more."""
        times: list[float] = []
        while not times or sum(times) < at_least:
            start = time.perf_counter()
            self._run(step)
            times.append(time.perf_counter() - start)
        return times

    def peak_bytes(self) -> int:
        """`getrusage` would count the peak of the process that started this one."""
        found = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        return int(found[0]) * 1024

    def _run(self, step: Step) -> None:
        if step is Step.PREFILL:
            self._decoder.position = 0
            self._decoder.prefill(PROMPT)
        else:
            self._decoder.position = TIMED_TOKEN - 1
            next(self._decoder.generate(PROMPT[TIMED_TOKEN - 1], lambda row: int(row.argmax())))


class PyTorch(_Timed):
    def __init__(self, llama: Llama, cache: int, device: str) -> None:
        require("torch")
        from bench.torch_llama import TorchDecoder

        self._decoder = TorchDecoder(llama, cache, device)

    def device(self) -> str:
        return str(self._decoder.name)


class Engine(_Timed):
    """litegpu with these options, or with none XNNPACK."""

    def __init__(
        self, path: Path, options: dict[str, Any] | None, threads: int, widened: bool = False
    ) -> None:
        """`widened` makes the weights float first, which gives the right answer."""
        source = with_float_weights(path.read_bytes()) if widened else path
        self._path, self._threads = path, threads
        try:
            self._environment = None if options is None else litegpu.environment(**options)
        except litegpu.LitegpuError as error:
            raise UnavailableError(str(error)) from None
        self._decoder = Decoder(source, self._environment, threads=threads)
        if self._environment:
            nodes = (node for graph in self._report()["subgraphs"] for node in graph["nodes"])
            if left := next((node for node in nodes if node["partition"] is None), None):
                raise RuntimeError(f"{left['op']} stays on the CPU: {left['reason']}")

    def device(self) -> str:
        if self._environment is None:
            return f"CPU, {self._threads} threads"
        return device_line(self._report()["device"]).removeprefix("Device: ")

    def traffic(self) -> Traffic:
        ports = Runner(self._path.read_bytes(), signature="decode")
        before = self._report()
        self._run(Step.TOKEN)
        state = self._report(peaks=True)
        partitions = state["subgraphs"][ports.subgraph]["partitions"]
        crossing = sum(
            state[f"resident_{count}"]
            - before[f"resident_{count}"]
            + sum(partition[count] for partition in partitions)
            for count in ("copied_in_bytes", "copied_out_bytes")
        )
        caches: list[int] = []
        others: list[int] = []
        names = ports.input_names + ports.output_names
        for name, port in zip(names, ports.inputs + ports.outputs, strict=True):
            size = int(port["shape"].prod()) * port["dtype"]().itemsize
            (caches if name.startswith("kv_cache") else others).append(size)
        # Tensors cross whole. What is left over is a position, which may go up twice.
        caches_crossing = max(crossing - sum(others), 0) // min(caches)
        dispatches = [d for d in profile.dispatches(state) if d["subgraph"] == ports.subgraph]
        return Traffic(
            dispatches=len(dispatches),
            moved=int(sum(dispatch["bytes"] for dispatch in dispatches)),
            uploaded=before["uploaded_bytes"],
            crossing=crossing,
            cache_crossing=caches_crossing * min(caches),
            bandwidth=state["peaks"]["bytes_per_second"],
        )

    def dispatches(self) -> list[dict[str, Any]]:
        """Those of both signatures, each with its time on the device."""
        assert self._environment
        return profile.measure(self._environment.delegate)

    def _report(self, peaks: bool = False) -> dict[str, Any]:
        assert self._environment
        return litegpu.report(self._environment.delegate, peaks=peaks)


def weight_bytes(content: bytes) -> int:
    """The weights that a token's products read, with the scales of their blocks."""
    model = model_file.unpack(content)
    graph = model.subgraphs[Runner(content, signature="decode").subgraph]
    products = (n for n in graph.operators if model_file.op_name(model, n) == "FULLY_CONNECTED")
    weights = [graph.tensors[node.inputs[1]] for node in products]
    blocks = (tensor.quantization and tensor.quantization.details for tensor in weights)
    scales = [graph.tensors[block.scales] for block in blocks if block]
    return sum(len(model.buffers[tensor.buffer].data) for tensor in weights + scales)
