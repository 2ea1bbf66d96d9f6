"""Writes what `run` gives, in the form that the destination's ending asks for."""

import collections
import contextlib
import fractions
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from litegpu import media
from litegpu._library import LitegpuError
from litegpu.media import Frame
from litegpu.results import Result
from litegpu.runner import Array

if TYPE_CHECKING:
    from PIL.Image import Image

_PICTURE_ENDINGS = media.IMAGE_ENDINGS - media.HEIF_ENDINGS
_SLIDES_PER_SECOND = 1

# Takes one call's frame, outputs by name, and result.
Writer = Callable[[Frame | None, dict[str, Array], Result | None], None]


def is_folder(destination: str) -> bool:
    return destination.endswith(("/", os.sep)) or Path(destination).expanduser().is_dir()


def writer_for(destination: str | None, several: bool) -> contextlib.AbstractContextManager[Writer]:
    if not destination:
        return contextlib.nullcontext(lambda *_: None)
    path = Path(destination).expanduser()
    ending = path.suffix.lower()
    if is_folder(destination):
        return contextlib.nullcontext(_folder(path))
    if ending == ".npz":
        return _archive(path, several)
    if media.is_video(path):
        return _video(path)
    if ending != ".npy" and ending not in _PICTURE_ENDINGS:
        raise LitegpuError(
            f"{destination!r} does not end as a picture, a video, .npy or .npz does, "
            "nor in / for a folder"
        )
    if several:
        raise LitegpuError(
            f"{destination!r} holds one frame; save several as a folder/, a video or a .npz file"
        )
    return _array(path) if ending == ".npy" else _picture(path)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` once it is whole."""
    if not path.parent.is_dir():
        raise LitegpuError(f"there is no folder {str(path.parent)!r} to save in")
    with tempfile.TemporaryDirectory(prefix=".litegpu", dir=path.resolve().parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path.resolve())


def _drawn(frame: Frame | None, result: Result | None, path: Path) -> "Image":
    if frame is None or frame.picture is None:
        raise LitegpuError(f"{str(path)!r} needs a picture as input; save the outputs as .npz")
    if result is None:
        raise LitegpuError(
            f"the outputs are not classes, boxes, a mask or an image to draw in {str(path)!r}; "
            "give --task, or save them as .npz"
        )
    from litegpu.results import drawing

    return drawing.draw(result, frame.picture)


@contextlib.contextmanager
def _picture(path: Path) -> Iterator[Writer]:
    with _replacing(path) as file:
        yield lambda frame, _, result: _drawn(frame, result, path).save(file)


def _folder(path: Path) -> Writer:
    uses: collections.Counter[str] = collections.Counter()

    def write(frame: Frame | None, _: dict[str, Array], result: Result | None) -> None:
        image = _drawn(frame, result, path)
        assert frame
        stem = name = frame.path.stem
        if frame.seconds is not None or uses[stem]:
            name = f"{stem}.{uses[stem]:06}"
        uses[stem] += 1
        path.mkdir(parents=True, exist_ok=True)
        image.save(path / f"{name}.png")

    return write


@contextlib.contextmanager
def _array(path: Path) -> Iterator[Writer]:
    def write(_: Frame | None, outputs: dict[str, Array], __: Result | None) -> None:
        if len(outputs) != 1:
            raise LitegpuError(f"{str(path)!r} holds one array; save {len(outputs)} as .npz")
        with file.open("wb") as opened:
            np.save(opened, next(iter(outputs.values())), allow_pickle=False)

    with _replacing(path) as file:
        yield write


@contextlib.contextmanager
def _archive(path: Path, several: bool) -> Iterator[Writer]:
    """Not np.savez, which gives some names a meaning and holds all frames in memory."""
    count = 0

    def write(_: Frame | None, outputs: dict[str, Array], __: Result | None) -> None:
        nonlocal count
        for name, value in outputs.items():
            key = f"{count}/{name}" if several else name
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
        count += 1

    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        yield write


@contextlib.contextmanager
def _video(path: Path) -> Iterator[Writer]:
    av = media.extra("av", path)
    stream: Any = None

    def write(frame: Frame | None, _: dict[str, Array], result: Result | None) -> None:
        nonlocal stream
        image = _drawn(frame, result, path)
        if stream is None:
            assert frame and frame.picture
            rate = fractions.Fraction(frame.picture.frames_per_second or _SLIDES_PER_SECOND)
            stream = container.add_stream(
                container.default_video_codec, rate.limit_denominator(1001)
            )
            # Colour is stored for pairs of rows and columns.
            stream.width, stream.height = (side + side % 2 for side in image.size)
            stream.pix_fmt = "yuv420p"
        image = image.resize((stream.width, stream.height))
        container.mux(stream.encode(av.VideoFrame.from_image(image)))

    try:
        with _replacing(path) as file, av.open(os.fspath(file), "w") as container:
            yield write
            container.mux(stream.encode(None))
    except av.FFmpegError as error:
        raise LitegpuError(f"the video {str(path)!r} cannot be written: {error.strerror}") from None
