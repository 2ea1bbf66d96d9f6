"""Finds a font with a label's letters. Pillow's own has little more than ASCII."""

import functools

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow looks for these in the system's folders. Those for Chinese, Japanese and Korean come last.
_NAMES = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf", "segoeui.ttf"),
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc"),
    *("msyh.ttc", "YuGothR.ttc", "malgun.ttf"),
)
_IN_NO_FONT = "\U0010ffff"


@functools.cache
def _load(name: str | None, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size) if name else ImageFont.load_default(size)
    except OSError:
        return None


@functools.cache
def _drawn(font: Font, letter: str) -> bytes:
    return bytes(font.getmask(letter))


def font_for(text: str, size: int) -> Font | None:
    """None if no font has all its letters."""
    for name in (None, *_NAMES):
        font = _load(name, size)
        if font and all(_drawn(font, c) != _drawn(font, _IN_NO_FONT) for c in text if c != " "):
            return font
    return None
