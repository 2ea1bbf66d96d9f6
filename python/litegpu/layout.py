"""Which tensors have the shape of an image, and where its axes are."""

import dataclasses
from typing import NamedTuple

import numpy as np

from litegpu.runner import Details

# A size that the model leaves to the caller, as its file writes it.
OPEN = -1
_CHANNEL_COUNTS = (1, 3, 4)


class Size(NamedTuple):
    width: int
    height: int


@dataclasses.dataclass(frozen=True)
class ImageLayout:
    size: Size
    channels: int
    batch: int = 1
    # Channels come before rows.
    planar: bool = False
    # Which of the four axes a tensor with three lacks.
    absent_axis: int | None = None

    @property
    def is_fixed(self) -> bool:
        return OPEN not in self.size

    @classmethod
    def of_input(cls, tensor: Details) -> "ImageLayout | None":
        if np.dtype(tensor["dtype"]).kind not in "fiu":
            return None
        match tensor["shape_signature"].tolist():
            case [batch, height, width, channels] if channels in _CHANNEL_COUNTS:
                layout = cls(Size(width, height), channels, max(batch, 1))
            case [batch, channels, height, width] if channels in _CHANNEL_COUNTS:
                layout = cls(Size(width, height), channels, max(batch, 1), planar=True)
            case [-1, length, channels] if length != OPEN and channels in _CHANNEL_COUNTS:
                return None  # A batch of sequences.
            case [height, width, channels] if channels in _CHANNEL_COUNTS:
                layout = cls(Size(width, height), channels, absent_axis=0)
            case [1 | -1, height, width] if not {height, width} & {2, 3, 4}:
                layout = cls(Size(width, height), 1, absent_axis=3)
            case [3, height, width]:
                layout = cls(Size(width, height), 3, planar=True, absent_axis=0)
            case _:
                return None
        return None if {0, 1} & set(layout.size) else layout
