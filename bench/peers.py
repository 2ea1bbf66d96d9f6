"""The engines that litegpu is timed beside. Each takes and gives NumPy arrays."""

import dataclasses
import importlib.util
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.networks import Layer, Network
from litegpu import LitegpuError, load_delegate, native_log, profile, report, timing
from litegpu.cli.output import device_line
from litegpu.runner import Array, Cpu, Runner

_NCNN_ACTIVATIONS: dict[str, dict[int, Any]] = {
    "NONE": {},
    "RELU": {9: 1},
    "RELU6": {9: 3, -23310: "2,0.0,6.0"},
}


class UnavailableError(Exception):
    """The peer cannot run this network here; the message says why."""


@dataclasses.dataclass(frozen=True)
class Facts:
    device: str
    precision: str
    # Whether its kernels were chosen by timing them on these shapes.
    tuning: str = "no"


@dataclasses.dataclass
class Engine:
    """Used through its methods alone, so that it can live in another process."""

    about: Facts
    run: Callable[[Sequence[Array]], list[Array]]
    # Each dispatch with its time on the device, which only litegpu tells.
    dispatches: Callable[[], list[dict[str, Any]]] = list

    def facts(self) -> Facts:
        return self.about

    def turn(self, inputs: Sequence[Array], seconds: float) -> list[float]:
        return timing.turn(lambda: self.run(inputs), seconds)


def require(module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise UnavailableError(f"{module} is not installed")


def _delegate(**options: str | None) -> Any:
    try:
        return load_delegate(fallback="error", placement="all", **options)
    except LitegpuError as error:
        raise UnavailableError(str(error)) from None


def ours(content: bytes, precision: str, tuning: str, whole: bool, **options: str | None) -> Engine:
    """Unavailable only if the backend has no device. Any other failure is its own."""
    options["precision"] = "fp16" if precision == "fp16" else "fp32"

    def planned(tuning: str) -> Runner:
        runner = Runner(content, _delegate(tuning=tuning, **options))
        runner.allocate()
        runner.require_device()
        return runner

    # A report has only the interpreters that still live.
    runner = planned("off")
    untuned = profile.choices(report(runner.delegate))
    if tuning != "off":
        runner = planned(tuning)
    state = report(runner.delegate)
    left = [node for node in state["subgraphs"][0]["nodes"] if node["partition"] is None]
    if left and whole:
        raise RuntimeError(f"{left[0]['op']} stays on the CPU: {left[0]['reason']}")
    chosen = profile.choices(state)
    tuned = (chosen - untuned).total()
    facts = Facts(
        device_line(state["device"]).removeprefix("Device: "),
        precision,
        f"yes, {tuned} of {chosen.total()} dispatches" if tuned else "no",
    )
    return Engine(facts, runner, lambda: profile.measure(runner.delegate))


def xnnpack(content: bytes, precision: str, threads: int) -> Engine:
    """Python cannot ask it for fp16."""
    runner = Runner(content, threads=threads)
    precision = "fp32" if precision == "fp16" else precision
    return Engine(Facts(f"CPU, {threads} threads", precision), runner)


def _ncnn_layer(layer: Layer) -> tuple[str, dict[int, Any], list[Array]]:
    """The layer's type, its numbered parameters and its weights."""
    same_padding = -233
    activation = _NCNN_ACTIVATIONS[layer.options.get("activation", "NONE")]
    if layer.weights is not None and layer.bias is not None:
        channels, float32_tag = layer.shape[-1], np.zeros(1, np.uint32)
        if layer.kind == "dense":
            return (
                "InnerProduct",
                {0: channels, 1: 1, 2: layer.weights.size},
                [float32_tag, layer.weights, layer.bias],
            )
        if layer.kind in ("convolution", "depthwise"):
            window = {
                0: channels,
                1: layer.options["size"],
                3: layer.options["stride"],
                4: same_padding,
            }
            parameters = {**window, 5: 1, 6: layer.weights.size, **activation}
            if layer.kind == "depthwise":
                return (
                    "ConvolutionDepthWise",
                    {**parameters, 7: channels},
                    [float32_tag, layer.weights.transpose(3, 0, 1, 2), layer.bias],
                )
            return (
                "Convolution",
                parameters,
                [float32_tag, layer.weights.transpose(0, 3, 1, 2), layer.bias],
            )
    plain: dict[str, tuple[str, dict[int, Any]]] = {
        "input": ("Input", {}),
        "sum": ("BinaryOp", {0: 0}),
        "max_pool": ("Pooling", {0: 0, 1: 3, 2: 2, 5: 2}),
        "mean": ("Pooling", {0: 1, 4: 1}),
        "softmax": ("Softmax", {0: 0, 1: 1}),
    }
    if layer.kind not in plain:
        raise UnavailableError(f"no ncnn form is written for {layer.kind}")
    return *plain[layer.kind], []


def _ncnn_files(network: Network) -> tuple[str, bytes]:
    """ncnn gives each blob one reader, so a shared one goes through a Split."""
    lines: list[str] = []
    weights: list[Array] = []
    copies: dict[int, list[str]] = {}
    blobs = 0

    def add(kind: str, inputs: list[str], outputs: list[str], parameters: dict[int, Any]) -> None:
        nonlocal blobs
        blobs += len(outputs)
        fields = [kind, f"layer{len(lines)}", len(inputs), len(outputs), *inputs, *outputs]
        lines.append(
            " ".join(map(str, fields + [f"{key}={value}" for key, value in parameters.items()]))
        )

    for index, layer in enumerate(network.layers):
        kind, parameters, data = _ncnn_layer(layer)
        weights += data
        rectified = layer.kind == "sum" and layer.options["activation"] == "RELU"
        add(
            kind,
            [copies[i].pop() for i in layer.inputs],
            [f"sum{index}" if rectified else f"b{index}"],
            parameters,
        )
        if rectified:
            add("ReLU", [f"sum{index}"], [f"b{index}"], {})
        readers = sum(other.inputs.count(index) for other in network.layers)
        copies[index] = [f"b{index}_{i}" for i in range(readers)] if readers > 1 else [f"b{index}"]
        if readers > 1:
            add("Split", [f"b{index}"], copies[index], {})
    return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]), b"".join(
        array.tobytes() for array in weights
    )


def ncnn_vulkan(network: Network, fp16: bool, device: str) -> Engine:
    """On the Vulkan device that ours uses. It has no batches, so it runs images in turn."""
    require("ncnn")
    import ncnn

    our_device = report(_delegate(backend="vulkan", device=device))["device"]["name"]
    names = [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]
    index = next((i for i, name in enumerate(names) if our_device.startswith(name)), None)
    if index is None:
        raise UnavailableError("ncnn does not see litegpu's Vulkan device")
    parameters, weights = _ncnn_files(network)
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = fp16
    net.set_vulkan_device(index)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "param").write_text(parameters)
        Path(folder, "bin").write_bytes(weights)
        if net.load_param(f"{folder}/param") or net.load_model(f"{folder}/bin"):
            raise UnavailableError("ncnn cannot load the network")

    # The latest input, and the same in ncnn's layout, which is not charged to it.
    given = planar = np.empty(0)

    def run(inputs: Sequence[Array]) -> list[Array]:
        nonlocal given, planar
        (images,) = inputs
        if images is not given:
            given, planar = images, np.ascontiguousarray(images.transpose(0, 3, 1, 2))
        results = []
        for image in planar:
            with net.create_extractor() as extractor:
                extractor.input("b0", ncnn.Mat(image))
                results.append(np.array(extractor.extract(f"b{len(network.layers) - 1}")[1]))
        return [np.stack(results)]

    # Loading turns off what the device lacks.
    storage = net.opt.use_fp16_storage or net.opt.use_fp16_packed
    precision = "fp16 arithmetic" if net.opt.use_fp16_arithmetic else "fp16 storage"
    return Engine(Facts(names[index], precision if storage else "fp32"), run)


def ml_drift(content: bytes, fp16: bool) -> Engine:
    """LiteRT's own WebGPU accelerator."""
    from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
    from ai_edge_litert.options import GpuOptions, Options

    options = Options(
        HardwareAccelerator.GPU | HardwareAccelerator.CPU,
        gpu_options=GpuOptions(enforce_f32=not fp16),
    )
    with native_log.captured() as log:
        model = CompiledModel.from_buffer(content, options=options)
    # Only its log says which adapter WebGPU picked.
    adapters = re.findall("Selected adapter: (.*)", log.getvalue())
    if not model.is_fully_accelerated():
        raise UnavailableError("it leaves nodes to the CPU")
    sources, results = model.create_input_buffers(0), model.create_output_buffers(0)

    # The buffers follow the signature's order, and the benchmark's arrays the subgraph's.
    cpu = Runner(content, cpu=Cpu.BUILTIN)
    cpu.allocate()
    ports = next(iter(model.get_signature_list().values()))
    sources_by_name = dict(zip(ports["inputs"], sources, strict=True))
    results_by_name = dict(zip(ports["outputs"], results, strict=True))
    written = [sources_by_name[name] for name in cpu.input_names]
    read = [
        (results_by_name[name], int(tensor["shape"].prod()), tensor["dtype"])
        for name, tensor in zip(cpu.output_names, cpu.outputs, strict=True)
    ]

    def run(inputs: Sequence[Array]) -> list[Array]:
        for source, value in zip(written, inputs, strict=True):
            source.write(value)
        model.run_by_index(0, sources, results)
        return [np.asarray(result.read(count, dtype)) for result, count, dtype in read]

    adapter = adapters[-1] if adapters else "an adapter that its log does not name"
    return Engine(Facts(adapter, "fp16 where the adapter has it" if fp16 else "fp32"), run)


def pytorch(network: Network, precision: str, device: str) -> Engine:
    """`precision` is fp32, tf32 or fp16."""
    require("torch")
    from bench import torch_graphs
    from bench.torch_network import function_of

    name, dtype = torch_graphs.set_up(device, precision)
    replay = torch_graphs.Replay(function_of(network, device, dtype), device)
    return Engine(Facts(name, precision, "yes, by cuDNN"), lambda inputs: [replay(*inputs)])
