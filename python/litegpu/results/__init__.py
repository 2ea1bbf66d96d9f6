"""What a model's outputs mean: classes, boxes, a mask or an image."""

import dataclasses

from litegpu.runner import Array


@dataclasses.dataclass
class Finding:
    index: int
    label: str
    # For a mask, the share of the picture that the class covers.
    score: float
    # Left, top, right and bottom, in the picture's pixels.
    box: list[float] | None = None


@dataclasses.dataclass
class Classes:
    findings: list[Finding]


@dataclasses.dataclass
class Boxes:
    findings: list[Finding]


@dataclasses.dataclass
class Mask:
    findings: list[Finding]
    # The class of each place, over the whole picture.
    classes: Array


@dataclasses.dataclass
class NewImage:
    # Rows of 8-bit grey or RGB.
    pixels: Array


Result = Classes | Boxes | Mask | NewImage


@dataclasses.dataclass
class Detections:
    """A row for each, best first."""

    # Left, top, right and bottom, in shares of the model's input.
    corners: Array
    classes: Array
    scores: Array
