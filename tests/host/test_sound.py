"""Sound files become windows of samples or features."""

import wave

import numpy as np
import pytest

from litegpu import LitegpuError
from litegpu.feed import Feed
from litegpu.frames import Preparation
from litegpu.media.sound import Features, Listening
from litegpu.model_builder import ModelBuilder, Quantization
from metadata_files import with_metadata


def write_sound(path, samples, rate=16000, width=2, channels=1):
    integers = np.repeat(np.round(samples * 2.0 ** (8 * width - 1)), channels).astype("<i4")
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        integers += 128 * (width == 1)
        file.writeframes(integers.view("u1").reshape(-1, 4)[:, :width].tobytes())


def tone(hertz=440, seconds=1.0, rate=16000):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def windows(path, shape, dtype="float32", quantization=None, described=lambda x: x, **listening):
    model = ModelBuilder()
    content = described(model.build(model.input(shape, dtype, quantization)))
    feed = Feed(content, None, [str(path)], Preparation(), Listening(**listening))
    return np.stack([frame.value for frame in feed.stream.frames()])


@pytest.mark.parametrize(
    ("rate", "width", "channels"), [(16000, 2, 1), (44100, 2, 2), (48000, 3, 2), (8000, 1, 1)]
)
def test_each_form_of_wav_gives_the_same_samples(tmp_path, rate, width, channels):
    write_sound(tmp_path / "a.wav", tone(rate=rate), rate, width, channels)
    samples = windows(tmp_path / "a.wav", [1, 3000]).ravel()
    np.testing.assert_allclose(samples[100:15900], tone()[100:15900], atol=0.01)
    assert len(samples) == 18000 and not samples[16010:].any()


def test_windows_follow_the_model(tmp_path):
    write_sound(path := tmp_path / "a.wav", tone(seconds=2))
    assert windows(path, [1, -1]).shape == (1, 1, 32000)
    assert windows(path, [16000]).shape == (5, 16000)
    assert windows(path, [16000], hop_seconds=1).shape == (2, 16000)
    assert windows(path, [-1], described=lambda x: with_metadata(x, sample_rate=8000)).size == 16000
    with pytest.raises(LitegpuError, match=r"a\.wav.*--features"):
        windows(path, [1, 80, 300])
    with pytest.raises(LitegpuError, match="no sound"):
        windows(path, [1, 256], "int32")


@pytest.mark.parametrize(("shape", "count"), [([1, 3, 40], 33), ([1, 1960], 1)])
def test_a_tone_lights_its_band_of_the_micro_features(tmp_path, shape, count):
    write_sound(tmp_path / "a.wav", tone(1000))
    rows = windows(tmp_path / "a.wav", shape, "int8", Quantization([26 / 255], [-128]))
    centres = np.linspace(*np.log1p(np.array([125, 7500]) / 700), 42)[1:-1]
    assert len(rows) == count
    assert (
        abs(rows.reshape(-1, 40)[0].argmax() - np.abs(centres - np.log1p(1000 / 700)).argmin()) <= 1
    )


def test_mfcc_is_the_cosine_transform_of_log_mel_bands(tmp_path):
    write_sound(tmp_path / "a.wav", np.concatenate([tone(1000, 0.5), np.zeros(8000)]))
    rows = windows(tmp_path / "a.wav", [49, 40], features=Features.MFCC)[0]
    np.testing.assert_allclose(rows[-1], [np.sqrt(80) * np.log(1e-6)] + [0] * 39, atol=1e-4)
    bands = np.cos(np.pi / 40 * np.outer(np.arange(40) + 0.5, np.arange(1, 40))) @ rows[0, 1:]
    centres = np.linspace(*np.log1p(np.array([20, 4000]) / 700), 42)[1:-1]
    assert bands.argmax() == np.abs(centres - np.log1p(1000 / 700)).argmin()


@pytest.mark.parametrize("data", [b"", b"RIFF\0\0\0\0WAVEfmt ", b"text"])
def test_a_damaged_sound_is_refused_by_name(tmp_path, data):
    (tmp_path / "a.wav").write_bytes(data)
    with pytest.raises(LitegpuError, match=r"a\.wav"):
        windows(tmp_path / "a.wav", [160])
