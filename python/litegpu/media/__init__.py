"""Reads pictures, video and sound as frames: what a model takes in one call."""

import dataclasses
import importlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from litegpu._library import LitegpuError
from litegpu.layout import Size
from litegpu.runner import Array

if TYPE_CHECKING:
    from PIL.Image import Image

SOUND_ENDINGS = {".aiff", ".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav"}
VIDEO_ENDINGS = {".avi", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm"}
HEIF_ENDINGS = {".heic", ".heif", ".hif"}
IMAGE_ENDINGS = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
    *HEIF_ENDINGS,
}


@dataclasses.dataclass
class Picture:
    image: "Image"
    # As in the file, which a huge image is read smaller than.
    size: Size
    frames_per_second: float | None = None


@dataclasses.dataclass
class Frame:
    path: Path
    value: Array
    # When it starts, in a video or a sound.
    seconds: float | None = None
    picture: Picture | None = None

    def __str__(self) -> str:
        return self.path.name + ("" if self.seconds is None else f" at {self.seconds:.2f} s")


def is_sound(path: Path) -> bool:
    return path.suffix.lower() in SOUND_ENDINGS


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_ENDINGS


def in_natural_order(names: Iterable[str]) -> list[str]:
    """frame2 comes before frame10."""

    def key(name: str) -> list[str | int]:
        parts = re.split(r"(\d+)", name.casefold())
        return [int(part) if part.isdecimal() else part for part in parts]

    return sorted(sorted(names), key=key)


def files_of(path: Path) -> list[Path]:
    """The file itself, or those of a folder that hold pictures or sound."""
    if not path.is_dir():
        return [path]
    endings = IMAGE_ENDINGS | VIDEO_ENDINGS | SOUND_ENDINGS
    names = [
        file.name
        for file in path.iterdir()
        if file.suffix.lower() in endings and file.is_file() and not file.name.startswith(".")
    ]
    if not names:
        raise LitegpuError(f"the folder {str(path)!r} holds no image, video or sound")
    return [path / name for name in in_natural_order(names)]


def extra(module: str, path: Path) -> Any:
    """A module that only some files need."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LitegpuError(f"{str(path)!r} needs `pip install 'litegpu[media]'`") from None
