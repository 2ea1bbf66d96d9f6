"""Pictures become inputs: each form of file, each form of input, and `for_frames` on a device."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import litegpu
from litegpu import LitegpuError
from litegpu.feed import Feed
from litegpu.frames import Preparation
from litegpu.media.sound import Listening
from litegpu.model_builder import ModelBuilder, Quantization
from metadata_files import with_metadata
from support import on_device, partitions

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
GREY = PIXELS[..., 0]
RAW = {"mean": [0], "std": [1]}


def passing(shape=(1, 6, 10, 3), dtype="float32", quantization=None):
    """A model whose output is its input."""
    model = ModelBuilder()
    x = model.input(shape, dtype, quantization, name="image")
    y = model.op("MAXIMUM", x, x, shape=shape, dtype=dtype, quantization=quantization)
    return model.build(y, signature="main")


def value_of(path, content=None, **preparation):
    feed = Feed(content or passing(), None, [str(path)], Preparation(**preparation), Listening())
    return feed.first_call()[0]


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(path, exif=exif)


def saved(array, mode=None):
    return lambda path: Image.fromarray(array).convert(mode).save(path)


def clear_black(path):
    """The left half is transparent, and holds black as editors leave it."""
    rgba = np.dstack([PIXELS, np.full_like(GREY, 255)])
    rgba[:, :5] = 0
    Image.fromarray(rgba).save(path)


ON_WHITE = np.where(np.arange(10)[:, None] < 5, 255, PIXELS)
FILES = {
    "upper.PNG": (saved(PIXELS), PIXELS),
    "plain.bmp": (saved(PIXELS), PIXELS),
    "opaque.png": (saved(PIXELS, "RGBA"), PIXELS),
    "cmyk.tiff": (saved(PIXELS, "CMYK"), PIXELS),
    "turned.png": (turned, PIXELS),
    "transparent.png": (clear_black, ON_WHITE),
    "transparent.gif": (clear_black, ON_WHITE),
    "grey.png": (saved(GREY), GREY[..., None]),
    "grey_alpha.png": (saved(GREY, "LA"), GREY[..., None]),
    "two_tone.png": (saved(GREY > 127), 255 * (GREY[..., None] > 127)),
    "sixteen_bits.png": (saved(GREY.astype(np.uint16) * 257), GREY[..., None]),
    "eight_in_sixteen.tiff": (saved(GREY.astype(np.uint16)), GREY[..., None]),
    "integers.tiff": (saved(GREY.astype(np.int32)), GREY[..., None]),
    "unit_floats.tiff": (saved(GREY / np.float32(255)), GREY[..., None]),
    "byte_floats.tiff": (saved(GREY.astype(np.float32)), GREY[..., None]),
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_of_image_gives_its_pixels(name, tmp_path):
    write, expected = FILES[name]
    write(tmp_path / name)
    assert (value_of(tmp_path / name, **RAW)[0] == expected).all()


def png_claiming(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))


def cut_short(path):
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[:120])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("huge.png", png_claiming(16320, 12240), "200 megapixels"),
        ("cut.png", cut_short, "truncated"),
        ("empty.jpg", lambda path: path.touch(), "not an image"),
        ("text.mp4", lambda path: path.write_text("no video"), "cannot be read"),
        ("signed.tiff", saved(GREY - np.float32(128)), "values from"),
        ("depths.tiff", saved(GREY / np.float32(50)), "values from"),
        ("holes.tiff", saved(GREY * np.float32("nan")), "values from"),
        ("nothing", lambda path: path.mkdir(), "holds no image"),
    ],
)
def test_a_bad_image_is_refused_by_name(name, write, cause, tmp_path):
    write(tmp_path / name)
    with pytest.raises(LitegpuError, match=f"{name}.*{cause}"):
        value_of(tmp_path / name)


def test_a_phones_200_megapixel_jpeg_is_read(tmp_path):
    image = Image.new("L", (16320, 12240), 40)
    image.paste(200, (8160, 0, 16320, 12240))
    image.save(tmp_path / "huge.jpg")
    row = value_of(tmp_path / "huge.jpg", **RAW)[0, 3, :, 0]
    np.testing.assert_allclose(row, [40] * 5 + [200] * 5, atol=2)


UNIT = (PIXELS - 127.5) / 127.5


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([1, 6, 10, 3], UNIT[None]),
        ([-1, -1, -1, 3], UNIT[None]),
        ([1, 6, -1, 3], UNIT[None]),
        ([2, 6, 10, 3], np.stack([UNIT, UNIT])),
        ([1, 3, 6, 10], UNIT.transpose(2, 0, 1)[None]),
        ([1, 3, -1, -1], UNIT.transpose(2, 0, 1)[None]),
        ([6, 10, 3], UNIT),
        ([3, 6, 10], UNIT.transpose(2, 0, 1)),
        ([1, 6, 10], (np.asarray(Image.fromarray(PIXELS).convert("L"))[None] - 127.5) / 127.5),
    ],
)
def test_each_layout_of_input(shape, expected, photo):
    actual = value_of(photo, passing(shape))
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=1e-6)


WIDE = PIXELS.astype(int)
COARSE = Quantization([2 / 255], [-100])


@pytest.mark.parametrize(
    ("dtype", "quantization", "asked", "expected"),
    [
        ("uint8", None, {}, WIDE),
        ("int8", None, {}, WIDE - 128),
        ("uint8", Quantization([1 / 128], [128]), {}, WIDE),
        ("int8", Quantization([1 / 255], [-128]), {}, WIDE - 128),
        ("int8", COARSE, {"mean": [0.2], "std": [255]}, np.round((WIDE - 0.2) / 2) - 100),
        ("int16", Quantization([1 / 32640]), {}, (WIDE - 127.5) * 256),
        ("float32", None, {"mean": [1, 2, 3], "std": [2, 4, 8]}, (WIDE - [1, 2, 3]) / [2, 4, 8]),
        ("float32", None, RAW | {"swap_red_blue": True}, WIDE[..., ::-1]),
    ],
)
def test_normalisation_and_quantisation(dtype, quantization, asked, expected, photo):
    actual = value_of(photo, passing(dtype=dtype, quantization=quantization), **asked)
    assert actual.dtype == dtype and (actual[0] == expected).all()


def test_metadata_gives_the_normalisation_unless_the_user_does(photo):
    content = with_metadata(passing(), mean=[10, 20, 30], std=[2])
    assert (value_of(photo, content)[0] == (WIDE - [10, 20, 30]) / 2).all()
    assert (value_of(photo, content, mean=[0])[0] == WIDE / 2).all()


@pytest.mark.parametrize(
    ("content", "asked", "cause"),
    [
        (passing([1, 16]), {}, "no input"),
        (passing([1, 146, 2]), {}, "no input"),
        (passing([-1, 16000, 1]), {}, "no input"),
        (passing(dtype="uint8"), {"mean": 1}, "do not apply"),
        (passing(), {"mean": [1, 2]}, "3 channels"),
        (passing(), {"std": 0}, "std is 0"),
        (passing(), {"fit": "crop"}, "stretch, letterbox"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_for_frames_refuses(content, asked, cause):
    with pytest.raises(LitegpuError, match=cause):
        litegpu.for_frames(content, **asked)


def bilinear(frame, height, width):
    for axis, length in enumerate((height, width)):
        have = frame.shape[axis]
        places = (np.arange(length) + 0.5) * have / length - 0.5
        frame = np.apply_along_axis(
            lambda row, x=places: np.interp(x, range(len(row)), row), axis, frame
        )
    return frame


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_frames_of_any_size_are_prepared_on_the_device(fit, backend):
    content = litegpu.for_frames(passing([1, 3, 12, 16]), fit=fit, mean=[1, 2, 3], std=2)
    runner = on_device(content, backend, signature="main")
    assert (runner.inputs[0]["name"], runner.input_names) == ("image", ["inputs0"])
    for shape, (height, width) in {(54, 96): (9, 16), (9, 4): (12, 5)}.items():
        frame = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        expected = np.full((12, 16, 3), 114.0)
        if fit == "stretch":
            height, width = 12, 16
        top, left = (12 - height) // 2, (16 - width) // 2
        expected[top : top + height, left : left + width] = bilinear(frame, height, width)
        actual = runner([frame[None]])[0][0].transpose(1, 2, 0) * 2 + [1, 2, 3]
        # The resized frame has whole pixels.
        np.testing.assert_allclose(actual, expected, atol=0.501)
    (partition,) = partitions(runner)
    assert len(partition["stages"]) == 1
