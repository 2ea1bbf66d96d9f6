"""Image and video files, as 8-bit frames the right way up."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from litegpu import media
from litegpu._library import LitegpuError
from litegpu.layout import ImageLayout, Size
from litegpu.media import Frame, Picture
from litegpu.runner import Array

_MOST_PIXELS = 100_000_000
_HEIF_SIGNS = {b"ftyp" + brand for brand in (b"heic", b"heix", b"hevc", b"mif1", b"msf1")}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
# What a file of wide numbers may take for white, and by how much resampling may overshoot it.
_WHITES = (1, 255, 65535)
_OVERSHOOT = 0.25
_DIMMEST = 1 / 16
_USUAL_FRAME_MILLISECONDS = 100


def frames_of(path: Path, layout: ImageLayout) -> Iterator[Frame]:
    return _video(path, layout) if media.is_video(path) else _image(path, layout)


def _pixels(image: Image.Image, layout: ImageLayout) -> Array:
    pixels = np.asarray(image.convert(_MODES[layout.channels]))
    return pixels.reshape(1, image.height, image.width, layout.channels)


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    """Pillow's decoders raise many kinds of error. Its limit on size gives way to ours."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except LitegpuError:
        raise
    except UnidentifiedImageError:
        raise LitegpuError(f"{str(path)!r} is not an image of a kind that Pillow reads") from None
    except Exception as error:
        raise LitegpuError(f"the image {str(path)!r} cannot be read: {error}") from None
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _image(path: Path, layout: ImageLayout) -> Iterator[Frame]:
    with path.open("rb") as file:
        # Not FFmpeg, which would give one of the tiles that a phone's photograph is made of.
        if file.read(12)[4:] in _HEIF_SIGNS:
            media.extra("pillow_heif", path).register_heif_opener()
        with _decoding(path):
            opened = Image.open(file)
            # A phone's photograph may hold a depth map or a preview as a second picture.
            count = 1 if opened.format in ("MPO", "HEIF") else getattr(opened, "n_frames", 1)
        seconds = 0.0
        for number in range(count):
            with _decoding(path):
                page = ImageSequence.Iterator(opened)[number] if count > 1 else opened
                picture = _picture(page, path, layout)
            # Bilinear resizing looks at four pixels, so much larger images are averaged first.
            sides = zip(picture.image.size, layout.size, strict=True)
            factor = min(have // want for have, want in sides) if layout.is_fixed else 1
            pixels = _pixels(picture.image.reduce(max(factor, 1)), layout)
            if count == 1:
                yield Frame(path, pixels, picture=picture)
                return
            length = (page.info.get("duration") or _USUAL_FRAME_MILLISECONDS) / 1000
            picture.frames_per_second = 1 / length
            yield Frame(path, pixels, seconds, picture)
            seconds += length


def _picture(image: Image.Image, path: Path, layout: ImageLayout) -> Picture:
    size = Size(*image.size)
    if layout.is_fixed and math.prod(size) > _MOST_PIXELS:
        # A JPEG can be decoded at a fraction of its size.
        image.draft(None, (size.width // 4, size.height // 4))
    if image.width * image.height > _MOST_PIXELS:
        raise LitegpuError(
            f"the image {str(path)!r} has {math.prod(size) / 1e6:.0f} megapixels, "
            f"and the limit is {_MOST_PIXELS / 1e6:.0f}"
        )
    image = ImageOps.exif_transpose(image)
    if (image.width > image.height) != (size.width > size.height):
        size = Size(size.height, size.width)
    if image.mode == "F" or image.mode.startswith("I"):
        image = _narrowed(np.asarray(image), path)
    if not image.has_transparency_data:
        return Picture(image.convert("RGB"), size)
    image = image.convert("RGBA")
    if layout.channels == len("RGBA"):
        return Picture(image, size)
    paper = Image.new("RGB", image.size, "white")
    paper.paste(image, mask=image)
    return Picture(paper, size)


def _narrowed(values: Array, path: Path) -> Image.Image:
    low, high = values.min(), values.max()
    for white in _WHITES:
        # Floats just past one white may as well be depths or radiances.
        is_dim = values.dtype.kind == "f" and white > 1 and high < _DIMMEST * white
        if -_OVERSHOOT * high <= low and high <= (1 + _OVERSHOOT) * white and not is_dim:
            return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    raise LitegpuError(
        f"the image {str(path)!r} has values from {low:g} to {high:g}, "
        "which are not shades from 0 to 1, 255 or 65535; give it as a .npy file"
    )


def _video(path: Path, layout: ImageLayout) -> Iterator[Frame]:
    av = media.extra("av", path)
    count = 0
    # Given a name, FFmpeg would take some for addresses.
    with path.open("rb") as file:
        try:
            with av.open(file) as container:
                for stream in container.streams.video[:1]:
                    stream.thread_type = "AUTO"
                    rate = float(stream.guessed_rate or 1000 / _USUAL_FRAME_MILLISECONDS)
                    for decoded in container.decode(stream):
                        image = decoded.to_image().rotate(decoded.rotation, expand=True)
                        seconds = count / rate if decoded.time is None else decoded.time
                        picture = Picture(image, Size(*image.size), rate)
                        yield Frame(path, _pixels(image, layout), seconds, picture)
                        count += 1
        except (av.FFmpegError, OSError) as error:
            raise LitegpuError(
                f"the video {str(path)!r} cannot be read: {error.strerror}"
            ) from None
    if count == 0:
        raise LitegpuError(f"{str(path)!r} holds no video frames")
