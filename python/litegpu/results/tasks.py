"""Recognises what a model does, and reads its outputs accordingly."""

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from litegpu import model_file
from litegpu._library import LitegpuError
from litegpu.frames import ImageInput
from litegpu.labels import Labels
from litegpu.layout import Size
from litegpu.metadata import Metadata
from litegpu.results import Boxes, Classes, Detections, Finding, Mask, NewImage, Result, ssd, yolo
from litegpu.runner import Array

# Ops that may stand between the one that gives an output its meaning and the output.
_PASSING = {
    *("CAST", "DEQUANTIZE", "EXPAND_DIMS", "QUANTIZE", "RESHAPE"),
    *("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SQUEEZE", "TRANSPOSE"),
}
_RANGE_AFTER = {"LOGISTIC": (0, 1), "TANH": (-1, 1)}
# An output that is a map of the input has its proportions, to within this factor.
_MOST_DISTORTION = 1.25


class Task(str, enum.Enum):
    CLASSIFY = "classify"
    DETECT = "detect"
    SEGMENT = "segment"
    IMAGE = "image"

    __str__ = str.__str__


# From one call's real values, and the size of its picture.
Reader = Callable[[list[Array], Size], Result]


@dataclasses.dataclass
class Interpretation:
    model: Any
    subgraph: int
    # The tensor of the first output.
    output: int
    known: Metadata
    image: ImageInput | None
    # The user's, which go before the model's own.
    labels: Labels | None
    top: int
    threshold: float

    def recognise(self, outputs: list[Array], size: Size) -> Task | None:
        first = outputs[0]
        if self.image and (self.image.head or ssd.fits(outputs)):
            return Task.DETECT
        if (values := self._as_map(first, size)) is not None:
            return self._task_of_map(values)
        is_vector = sum(size != 1 for size in first.shape) <= 1 and first.dtype.kind in "fiu"
        if self.labels or (is_vector and (self.known.labels or _are_shares(first))):
            return Task.CLASSIFY
        return None

    def _task_of_map(self, values: Array) -> Task:
        assert self.image
        channels = values.shape[-1]
        if self.labels or self.known.labels or self._source_op() in ("ARG_MAX", "SOFTMAX"):
            return Task.SEGMENT
        if channels == 1 and self.image.layout.channels > 1:
            is_mask = values.dtype.kind != "f" or _are_shares(values)
            return Task.SEGMENT if is_mask else Task.IMAGE
        return Task.IMAGE if channels in (1, 3) else Task.SEGMENT

    def reader(self, task: Task, outputs: list[Array], size: Size) -> Reader:
        """For calls whose outputs are like these."""
        values = self._as_map(outputs[0], size)
        if task is Task.CLASSIFY and outputs[0].size and outputs[0].dtype.kind in "biuf":
            return functools.partial(self._classes, self._names(len(_scores(outputs[0]))))
        if task is Task.DETECT and self.image and (self.image.head or ssd.fits(outputs)):
            return self._box_reader(self.image, outputs)
        if task is Task.SEGMENT and values is not None:
            return functools.partial(self._mask, self._mask_names(values))
        if task is Task.IMAGE and values is not None and values.shape[-1] in (1, 3, 4):
            return functools.partial(self._new_image, self._range_of(values))
        shapes = ", ".join(str(list(value.shape)) for value in outputs)
        needs = "" if self.image or task is Task.CLASSIFY else "an image as input, and "
        raise LitegpuError(f"the task {task} needs {needs}other outputs than {shapes}")

    def _names(self, count: int | None) -> dict[int, str]:
        labels = self.labels or self.known.labels
        return labels.for_classes(count) if labels else {}

    def _classes(self, names: dict[int, str], outputs: list[Array], _: Size) -> Classes:
        scores = _scores(outputs[0])
        best = np.argsort(-scores, kind="stable")[: self.top].tolist()
        return Classes([_finding(names, index, scores[index]) for index in best])

    def _box_reader(self, image: ImageInput, outputs: list[Array]) -> Reader:
        decode: Callable[[list[Array]], Detections]
        if image.head is None:
            count = ssd.class_count(self.model, self.subgraph)
            decode = functools.partial(ssd.decode, threshold=self.threshold)
        else:
            count = yolo.class_count(image.head, outputs)
            if self.known.ultralytics_task and self.known.labels:
                count = len(self.known.labels.names)
            decode = functools.partial(
                yolo.decode,
                image.head,
                size=image.layout.size,
                classes=count,
                threshold=self.threshold,
            )
        names = self._names(count)

        def read(outputs: list[Array], size: Size) -> Boxes:
            found, region = decode(outputs), image.region_of(size)
            shares = (found.corners - [region.left, region.top] * 2) / (
                [region.width, region.height] * 2
            )
            boxes = (shares.clip(0, 1) * [*size, *size]).round(1)
            return Boxes(
                [
                    _finding(names, int(index), score, box.tolist())
                    for index, score, box in zip(found.classes, found.scores, boxes, strict=True)
                    if np.isfinite([index, *box]).all()
                ]
            )

        return read

    def _as_map(self, value: Array, size: Size) -> Array | None:
        """As rows, columns and channels, if the output has a value for each place of the input."""
        if self.image is None or value.dtype.kind not in "biuf":
            return None
        layout = self.image.layout
        if value.ndim == 4:
            last, first = value[0], np.moveaxis(value[0], 0, -1)
            forms = [first, last] if layout.planar else [last, first]
        elif value.ndim == 3:
            forms = [value[0, ..., None] if len(value) == 1 else value]
        else:
            return None
        width, height = layout.size if layout.is_fixed else size
        for form in forms:
            rows, columns, _ = form.shape
            if min(rows, columns) > 1 and form.size:
                distortion = columns * height / (rows * width)
                if 1 / _MOST_DISTORTION <= distortion <= _MOST_DISTORTION:
                    return np.asarray(form)
        return None

    def _over_picture(self, outputs: list[Array], size: Size) -> Array:
        """The first output's map, without a letterbox's bars."""
        values = self._as_map(outputs[0], size)
        if values is None or self.image is None:
            raise LitegpuError(f"an output of shape {list(outputs[0].shape)} is no picture")
        region, (rows, columns, _) = self.image.region_of(size), values.shape
        top, left = int(region.top * rows + 0.5), int(region.left * columns + 0.5)
        height, width = round(region.height * rows), round(region.width * columns)
        top, left = min(top, rows - 1), min(left, columns - 1)
        return values[top : top + max(height, 1), left : left + max(width, 1)]

    def _source(self) -> Any:
        """The node that gives the first output its meaning."""
        tensor = self.output
        for node in reversed(self.model.subgraphs[self.subgraph].operators):
            if tensor in node.outputs:
                if model_file.op_name(self.model, node) not in _PASSING:
                    return node
                tensor = node.inputs[0]
        return None

    def _source_op(self) -> str:
        node = self._source()
        return model_file.op_name(self.model, node) if node else ""

    def _mask_names(self, values: Array) -> dict[int, str]:
        if values.shape[-1] > 1:
            return self._names(values.shape[-1])
        if self._source_op() == "ARG_MAX":
            tensors = self.model.subgraphs[self.subgraph].tensors
            scores, axis = (tensors[index] for index in self._source().inputs)
            if model_file.is_constant(self.model, axis) and scores.shape is not None:
                data = bytes(self.model.buffers[axis.buffer].data)
                position = int.from_bytes(data, "little", signed=True)
                return self._names(int(scores.shape[position]))
        if values.dtype.kind == "f":
            return self._names(2) or {0: "background", 1: "foreground"}
        return self._names(None)

    def _mask(self, names: dict[int, str], outputs: list[Array], size: Size) -> Mask:
        values = np.nan_to_num(self._over_picture(outputs, size))
        if values.shape[-1] > 1:
            classes = values.argmax(-1)
        elif values.dtype.kind == "f" and self._source_op() != "ARG_MAX":
            classes = (values[..., 0] >= self.threshold).astype(np.int64)
        else:
            classes = values[..., 0].astype(np.int64)
        indices, counts = np.unique(classes, return_counts=True)
        largest = np.argsort(-counts, kind="stable")
        found = [_finding(names, int(indices[i]), counts[i] / classes.size) for i in largest]
        return Mask(found, classes)

    def _range_of(self, values: Array) -> tuple[float, float]:
        """The values of black and white. One channel, such as a depth, may have any range."""
        if self._source_op() in _RANGE_AFTER:
            return _RANGE_AFTER[self._source_op()]
        low, high = np.percentile(np.nan_to_num(values.astype(np.float64)), [1, 99])
        if values.shape[-1] == 1 and self.image and self.image.layout.channels > 1 and low < high:
            return low, high
        if high > 4 or values.dtype.kind in "iu":
            return 0, 255
        return (-1, 1) if low < -0.25 else (0, 1)

    def _new_image(self, span: tuple[float, float], outputs: list[Array], size: Size) -> NewImage:
        black, white = span
        values = np.nan_to_num(self._over_picture(outputs, size)[..., :3].astype(np.float32))
        if self.image and self.image.swap_red_blue:
            values = values[..., ::-1]
        shares = (values.clip(black, white) - black) / (white - black)
        return NewImage((shares * 255).round().astype(np.uint8))


def _finding(
    names: dict[int, str], index: int, score: float, box: list[float] | None = None
) -> Finding:
    return Finding(index, names.get(index) or f"class {index}", float(score), box)


def _are_shares(values: Array) -> bool:
    return values.dtype.kind == "f" and values.size > 0 and bool(np.all(abs(values - 0.5) <= 0.5))


def _scores(value: Array) -> Array:
    """The first row along the last axis that is longer than 1."""
    length = next((size for size in reversed(value.shape[1:]) if size > 1), 1)
    return np.asarray(value.reshape(-1, length if value.ndim > 1 else value.size)[0], np.float64)
