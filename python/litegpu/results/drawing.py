"""Draws a result on its picture."""

import colorsys
import functools
import sys

import numpy as np
from PIL import Image, ImageDraw

from litegpu.media import Picture
from litegpu.results import Boxes, Classes, Finding, Mask, NewImage, Result
from litegpu.results.fonts import font_for

# Steps of this size around the circle of hues keep any few classes apart.
_GOLDEN_RATIO = 0.618034
_MOST_CAPTIONS = 5
_MOST_LETTERS = 60
_LEAST_CAPTIONED_SHARE = 0.005

Colour = tuple[int, ...]


def draw(result: Result, picture: Picture) -> Image.Image:
    if isinstance(result, NewImage):
        return _in_proportion(result, picture)
    image = picture.image.convert("RGB")
    if isinstance(result, Mask):
        image = _masked(result, image)
    pen = _Pen(image)
    if isinstance(result, Boxes):
        scale = image.width / picture.size.width
        for found in reversed(result.findings):
            box = [scale * side for side in found.box or []]
            pen.box(box, found)
    elif isinstance(result, Classes):
        for found in result.findings[:1]:
            pen.caption(0, 0, found)
    else:
        shown = [f for f in result.findings if f.index and f.score >= _LEAST_CAPTIONED_SHARE]
        for row, found in enumerate(shown[:_MOST_CAPTIONS]):
            pen.caption(0, row * pen.line_height, found, ".0%")
    return image


def _colour(index: int) -> Colour:
    return tuple(round(255 * x) for x in colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.75, 1))


def _in_proportion(result: NewImage, picture: Picture) -> Image.Image:
    """Undoes the stretching of the input."""
    pixels = result.pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).convert("RGB")
    scale = min(image.width / picture.size.width, image.height / picture.size.height)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    return image.resize((width, height), Image.Resampling.LANCZOS)


def _masked(result: Mask, image: Image.Image) -> Image.Image:
    """Class 0 is the background, and stays as it is."""
    indices, places = np.unique(result.classes, return_inverse=True)
    palette = np.array([[*_colour(index), 128 if index else 0] for index in indices], np.uint8)
    tint = Image.fromarray(palette[places.reshape(result.classes.shape)])
    tint = tint.resize(image.size, Image.Resampling.BILINEAR)
    image.paste(tint, mask=tint)
    return image


@functools.cache
def _say_that_a_font_is_missing() -> None:
    print(
        "litegpu: no installed font has the letters of some labels, so their classes are drawn as "
        "numbers; install DejaVu Sans, or Noto Sans CJK",
        file=sys.stderr,
    )


class _Pen:
    def __init__(self, image: Image.Image) -> None:
        self._draw, self._image_width = ImageDraw.Draw(image), image.width
        self._stroke = max(round(max(image.size) / 250), 2)
        self.line_height = 11 * self._stroke

    def box(self, corners: list[float], found: Finding) -> None:
        colour = _colour(found.index)
        (left, right), (top, bottom) = sorted(corners[::2]), sorted(corners[1::2])
        self._draw.rectangle((left, top, right, bottom), outline=colour, width=self._stroke)
        self.caption(left, top - self.line_height if top >= self.line_height else top, found)

    def caption(self, left: float, top: float, found: Finding, form: str = ".2f") -> None:
        score, size = format(found.score, form), 8 * self._stroke
        text = f"{' '.join(found.label.split())[:_MOST_LETTERS]} {score}"
        if font_for(text, size) is None:
            _say_that_a_font_is_missing()
            text = f"class {found.index} {score}"
        font, colour = font_for(text, size), _colour(found.index)
        width = self._draw.textlength(text, font) + 4 * self._stroke
        left = max(min(left, self._image_width - width), 0)
        self._draw.rectangle((left, top, left + width, top + self.line_height), fill=colour)
        self._draw.text((left + 2 * self._stroke, top + self._stroke), text, "black", font)
