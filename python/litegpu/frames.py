"""Puts resizing and normalising into a model, so that it takes frames as cameras give them."""

import copy
import dataclasses
import enum
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from litegpu import metadata, model_file
from litegpu._library import LitegpuError
from litegpu.layout import OPEN, ImageLayout, Size
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.results import yolo
from litegpu.runner import Array, Cpu, Details, Runner

# It makes pixels span -1 to 1.
_USUAL_MEAN_AND_STD = [127.5]
_LETTERBOX_GREY = 114.0
_PIXELS = Quantization([1.0])


class Fit(str, enum.Enum):
    STRETCH = "stretch"
    LETTERBOX = "letterbox"

    __str__ = str.__str__


@dataclasses.dataclass(frozen=True)
class Preparation:
    """How frames become an input. What is None is taken from the model."""

    fit: Fit | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    swap_red_blue: bool | None = None

    def over(self, other: "Preparation") -> "Preparation":
        given = {key: value for key, value in vars(self).items() if value is not None}
        return dataclasses.replace(other, **given)


@dataclasses.dataclass(frozen=True)
class Region:
    """A part of an image, in shares of its width and height."""

    left: float = 0
    top: float = 0
    width: float = 1
    height: float = 1


def for_frames(
    model: str | Path | bytes,
    *,
    fit: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    swap_red_blue: bool | None = None,
    signature: str | None = None,
) -> bytes:
    """The model, with its first image input changed to uint8 [1, height, width, channels].

    The height and width are open. `fit` is "stretch" or "letterbox", and the model gets
    (pixel - mean) / std. What is not given is taken from the model; see docs/command-line.md.
    """
    content = model if isinstance(model, bytes) else model_file.read(model)
    if fit not in (None, *Fit):
        raise LitegpuError(f"fit is {fit!r}; valid: {', '.join(Fit)}")
    runner = Runner(content, cpu=Cpu.BUILTIN, signature=signature)
    tensor = next((t for t in runner.inputs if ImageLayout.of_input(t)), None)
    if tensor is None:
        raise LitegpuError("no input of the model has the shape of an image")
    means, stds = (None if x is None else np.ravel(x).tolist() for x in (mean, std))
    asked = Preparation(Fit(fit) if fit else None, means, stds, swap_red_blue)
    return ImageInput(content, runner, tensor, asked).attached_to(content)


class ImageInput:
    """One of the inputs of `runner`, and how frames become its values."""

    def __init__(self, content: bytes, runner: Runner, tensor: Details, asked: Preparation) -> None:
        layout = ImageLayout.of_input(tensor)
        if layout is None:
            shape = tensor["shape_signature"].tolist()
            raise LitegpuError(f"input {tensor['name']!r} has shape {shape}, which is no image's")
        self.layout, self._tensor, self._subgraph = layout, tensor, runner.subgraph
        known = metadata.read(content, runner.subgraph)
        expects = known.of_input(tensor["index"])
        self.head = yolo.head_of(layout, runner.outputs, known)
        self._stated = asked.over(Preparation(mean=expects.mean, std=expects.std))
        chosen = self._stated.over(self._convention(known))
        self.fit = chosen.fit or Fit.STRETCH
        self.swap_red_blue = bool(chosen.swap_red_blue) and layout.channels > 1
        self.mean, self.std = self._normalisation(asked, chosen)
        for name, values in (("mean", self.mean), ("std", self.std)):
            if len(values) not in (1, layout.channels) or not all(map(math.isfinite, values)):
                raise LitegpuError(f"{name} is {values}, for {layout.channels} channels")
        if 0 in self.std:
            raise LitegpuError("std is 0, and pixels are divided by it")

    def _convention(self, known: metadata.Metadata) -> Preparation:
        if self.head is yolo.Head.YOLOX:
            return Preparation(Fit.LETTERBOX, [0], [1], swap_red_blue=True)
        if self.head or known.ultralytics_task:
            return Preparation(Fit.LETTERBOX if self.head else None, [0], [255])
        return Preparation()

    def _normalisation(
        self, asked: Preparation, chosen: Preparation
    ) -> tuple[list[float], list[float]]:
        dtype, (scale, zero_point) = np.dtype(self._tensor["dtype"]), self._tensor["quantization"]
        lowest = -128 if dtype == np.int8 else 0
        if dtype.kind != "f" and not scale:
            if asked.mean or asked.std:
                raise LitegpuError(
                    f"input {self._tensor['name']!r} takes plain {dtype} pixels, "
                    "so mean and std do not apply"
                )
            return [-lowest], [1]
        if dtype.itemsize == 1 and not (chosen.mean or chosen.std):
            # Calibration on real pictures makes the quantised range that of the pixels.
            return [zero_point - lowest], [1 / scale]
        return list(chosen.mean or _USUAL_MEAN_AND_STD), list(chosen.std or _USUAL_MEAN_AND_STD)

    def __str__(self) -> str:
        mean, std = (",".join(f"{x:.4g}" for x in values) for values in (self.mean, self.std))
        verb = "letterboxed" if self.fit is Fit.LETTERBOX else "stretched"
        width, height = ("any" if side == OPEN else side for side in self.layout.size)
        size = f"{verb} to {width}x{height}" if self.layout.is_fixed else f"{width}x{height}"
        return f"{size}, {'BGR, ' * self.swap_red_blue}(pixel - {mean}) / {std}"

    def guesses(self) -> list[str]:
        """What neither the caller nor the model's metadata has said, as flags."""
        flags, stated = [], self._stated
        if stated.fit is None and self.layout.is_fixed:
            flags.append(f"--fit={self.fit}")
        if np.dtype(self._tensor["dtype"]).kind == "f" or self._tensor["quantization"][0]:
            for name in ("mean", "std"):
                if getattr(stated, name) is None:
                    flags.append(f"--{name}={','.join(f'{x:g}' for x in getattr(self, name))}")
        if stated.swap_red_blue is None and self.layout.channels > 1:
            flags.append("--bgr" if self.swap_red_blue else "--no-bgr")
        return flags

    def region_of(self, frame: Size) -> Region:
        """Where a frame lies in the input."""
        if self.fit is Fit.STRETCH or not self.layout.is_fixed:
            return Region()
        full = self.layout.size
        width = max(1, min(full.width, round(frame.width * full.height / frame.height)))
        height = max(1, min(full.height, round(frame.height * full.width / frame.width)))
        return Region(
            left=(full.width - width) // 2 / full.width,
            top=(full.height - height) // 2 / full.height,
            width=width / full.width,
            height=height / full.height,
        )

    def attached_to(self, content: bytes) -> bytes:
        model = model_file.editable(model_file.unpack(content))
        builder, index = ModelBuilder.editing(model, self._subgraph), self._tensor["index"]
        graph = builder.graph
        nodes, graph.operators = graph.operators, []
        frame = self._add_nodes(builder, index)
        graph.operators += nodes
        graph.inputs = [frame if tensor == index else tensor for tensor in graph.inputs]
        graph.tensors[index] = copy.copy(graph.tensors[index])
        graph.tensors[index].name = f"{self._tensor['name']}/prepared"
        for signature in model.signatureDefs:
            for port in signature.inputs or [] if signature.subgraphIndex == self._subgraph else []:
                if port.tensorIndex == index:
                    port.tensorIndex = frame
        # It describes the old input, and counts the old nodes.
        model.metadata = None
        return model_file.repack(model)

    def prepared(self, frame: Array) -> Array:
        """The input's value for a frame, worked out on the CPU."""
        builder, (scale, zero_point) = ModelBuilder(), self._tensor["quantization"]
        result = builder.tensor(
            self._tensor["shape_signature"].tolist(),
            self._tensor["dtype"],
            Quantization([scale], [zero_point]) if scale else None,
        )
        builder.graph.inputs = [self._add_nodes(builder, result)]
        return Runner(builder.build(result), cpu=Cpu.BUILTIN)([frame])[0]

    def _add_nodes(self, builder: ModelBuilder, result: int) -> int:
        """Gives the new tensor for frames, from which the nodes write `result`."""
        layout = self.layout
        shape = [1, OPEN, OPEN, layout.channels]
        frame = builder.tensor(shape, "uint8", _PIXELS, name=self._tensor["name"])
        shape[1:3] = layout.size.height, layout.size.width
        builder.graph.tensors[frame].shape = [max(size, 1) for size in shape]

        x = self._resized(builder, frame)
        if self.swap_red_blue:
            x = builder.op("GATHER", x, [2, 1, 0, 3][: layout.channels], shape=shape, axis=3)
        x = builder.op("SUB", x, np.array(self.mean, np.float32), shape=shape)
        x = builder.op("MUL", x, 1 / np.array(self.std, np.float32), shape=shape)
        if layout.batch > 1:
            shape[0] = layout.batch
            x = builder.op("TILE", x, [layout.batch, 1, 1, 1], shape=shape)
        if layout.planar:
            shape = [shape[axis] for axis in (0, 3, 1, 2)]
            x = builder.op("TRANSPOSE", x, [0, 3, 1, 2], shape=shape)
        if layout.absent_axis is not None:
            del shape[layout.absent_axis]
            x = builder.op("SQUEEZE", x, shape=shape, squeeze_dims=[layout.absent_axis])
        if self._tensor["dtype"] == np.float32:
            builder.graph.operators[-1].outputs = [result]
        else:
            builder.node("QUANTIZE" if self._tensor["quantization"][0] else "CAST", [x], [result])
        return frame

    def _resized(self, builder: ModelBuilder, frame: int) -> int:
        """Float pixels. Resizing comes first, so that the whole frame is never widened."""
        full = np.array([self.layout.size.height, self.layout.size.width], np.int32)
        open_shape = [1, OPEN, OPEN, self.layout.channels]
        full_shape = [1, *full.tolist(), self.layout.channels]

        def resize(size: int | Array, shape: list[int]) -> int:
            small = builder.tensor(shape, "uint8", _PIXELS)
            builder.node("RESIZE_BILINEAR", [frame, size], [small], half_pixel_centers=True)
            return builder.op("DEQUANTIZE", small, shape=shape)

        def integers(op: str, *inputs: object, shape: Sequence[int] = (2,)) -> int:
            return builder.op(op, *inputs, shape=shape, dtype="int32")

        if (full == OPEN).all():
            return builder.op("DEQUANTIZE", frame, shape=open_shape)
        if self.layout.is_fixed and self.fit is Fit.STRETCH:
            return resize(full, full_shape)

        # Each side's length when the other side fills the input, to the nearest pixel.
        given = builder.op("SHAPE", frame, shape=[4], dtype="int32", out_type=2)
        sides, others = integers("GATHER", given, [1, 2]), integers("GATHER", given, [2, 1])
        scaled = integers("MUL", sides, full[::-1].copy())
        scaled = integers("ADD", scaled, integers("FLOOR_DIV", others, [2, 2]))
        scaled = integers("MAXIMUM", integers("FLOOR_DIV", scaled, others), [1, 1])
        if not self.layout.is_fixed:
            return resize(integers("SELECT_V2", full == OPEN, scaled, full), full_shape)
        size = integers("MINIMUM", scaled, full)
        spare = integers("SUB", full, size)
        before = integers("FLOOR_DIV", spare, [2, 2])
        bars = [before, integers("SUB", spare, before)]
        margins = builder.op("PACK", *bars, shape=[2, 2], dtype="int32", values_count=2, axis=1)
        margins = integers("PAD", margins, [[1, 1], [0, 0]], shape=[4, 2])
        small = resize(size, open_shape)
        return builder.op("PADV2", small, margins, np.float32(_LETTERBOX_GREY), shape=full_shape)
