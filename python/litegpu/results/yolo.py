"""The outputs of YOLO detectors, which leave decoding and suppression to the application."""

import enum
import math

import numpy as np

from litegpu.layout import ImageLayout, Size
from litegpu.metadata import Metadata
from litegpu.results import Detections
from litegpu.runner import Array, Details

# A head has a grid of cells for each stride, and predicts boxes from each cell.
_STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_COARSE_STRIDE = 32
_ANCHORS = 3
_END_TO_END_SHAPE = [300, 6]
# Larger coordinates are in pixels, and smaller ones in shares of the input or of a cell.
_MOST_SHARE = 4
_MOST_OVERLAP = 0.45
_MOST_BOXES = 300


class Head(enum.Enum):
    V5 = enum.auto()  # Rows of centre, size, objectness and classes, three a cell.
    YOLOX = enum.auto()  # The same, one a cell, and mostly relative to it.
    V8 = enum.auto()  # Columns of centre, size and classes, one a cell.
    END_TO_END = enum.auto()  # Rows of corners, score and class, already suppressed.


def _grids(size: Size, strides: tuple[int, ...]) -> list[Size]:
    return [Size(math.ceil(size.width / s), math.ceil(size.height / s)) for s in strides]


def _strides_by_cell_count(size: Size) -> dict[int, tuple[int, ...]]:
    return {sum(map(math.prod, _grids(size, strides))): strides for strides in _STRIDE_SETS}


def head_of(layout: ImageLayout, outputs: list[Details], known: Metadata) -> Head | None:
    """Heads for masks and poses add columns, which only the model's metadata tells from classes."""
    shapes = [tensor["shape"].tolist()[1:] for tensor in outputs if len(tensor["shape"]) == 3]
    has_boxes = known.ultralytics_task in ("detect", "segment", "pose")
    is_plain = known.ultralytics_task is None and len(outputs) == 1
    has_whole_cells = all(side % _COARSE_STRIDE == 0 for side in layout.size)
    if len(shapes) != 1 or not has_whole_cells or not (has_boxes or is_plain):
        return None
    (rows, columns), cells = shapes[0], _strides_by_cell_count(layout.size)
    if columns in cells and rows > 4:
        return Head.V8
    if columns > 5 and rows / _ANCHORS in cells:
        return Head.V5
    if columns > 5 and rows in cells:
        return Head.YOLOX
    return Head.END_TO_END if has_boxes or [rows, columns] == _END_TO_END_SHAPE else None


def _output(outputs: list[Array]) -> Array:
    return np.asarray(next(value for value in outputs if value.ndim == 3)[0], np.float64)


def class_count(head: Head, outputs: list[Array]) -> int | None:
    rows, columns = _output(outputs).shape
    return None if head is Head.END_TO_END else rows - 4 if head is Head.V8 else columns - 5


def decode(
    head: Head, outputs: list[Array], size: Size, classes: int | None, threshold: float
) -> Detections:
    rows = _output(outputs).T if head is Head.V8 else _output(outputs)
    boxes = rows[:, :4]
    if head is Head.YOLOX and np.median(boxes[:, :2]) < _MOST_SHARE:
        boxes = _from_cells(boxes, size)
    if np.nanmax(boxes, initial=0) > _MOST_SHARE:
        boxes = boxes / [*size, *size]
    if head is Head.END_TO_END:
        best = [i for i in np.argsort(-rows[:, 4], kind="stable") if rows[i, 4] >= threshold]
        return Detections(boxes[best], rows[best, 5].round(), rows[best, 4])
    scores = (rows[:, 4:] if head is Head.V8 else rows[:, 5:] * rows[:, 4:5])[:, :classes]
    centres, halves = boxes[:, :2], boxes[:, 2:] / 2
    corners = np.hstack([centres - halves, centres + halves])
    return _suppressed(Detections(corners, scores.argmax(1), scores.max(1)), threshold)


def _from_cells(boxes: Array, size: Size) -> Array:
    """In pixels, from offsets within cells and logarithms of sizes."""
    strides = _strides_by_cell_count(size)[len(boxes)]
    grids = _grids(size, strides)
    places = np.vstack([np.indices((g.height, g.width)).reshape(2, -1).T[:, ::-1] for g in grids])
    scales = np.repeat(strides, [math.prod(grid) for grid in grids])[:, None]
    return np.asarray(np.hstack([boxes[:, :2] + places, np.exp(boxes[:, 2:])]) * scales)


def _suppressed(found: Detections, threshold: float) -> Detections:
    """Without the boxes that overlap a better one of their class."""
    corners = found.corners
    areas = np.prod(corners[:, 2:] - corners[:, :2], axis=1)
    order = np.argsort(-found.scores, kind="stable")
    order = order[found.scores[order] >= threshold]
    kept: list[int] = []
    while len(order) and len(kept) < _MOST_BOXES:
        best, order = order[0], order[1:]
        kept.append(best)
        low = np.maximum(corners[order, :2], corners[best, :2])
        high = np.minimum(corners[order, 2:], corners[best, 2:])
        shared = np.prod(np.maximum(high - low, 0), axis=1)
        overlaps = shared > _MOST_OVERLAP * (areas[order] + areas[best] - shared)
        order = order[~(overlaps & (found.classes[order] == found.classes[best]))]
    return Detections(corners[kept], found.classes[kept], found.scores[kept])
