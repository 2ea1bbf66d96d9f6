"""Sound files, as windows of samples or of the features that small speech models take."""

import dataclasses
import enum
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from litegpu import media
from litegpu._library import LitegpuError
from litegpu.layout import OPEN
from litegpu.media import Frame
from litegpu.runner import Array, Details

_SPEECH_RATE = 16000
_FULL_SCALE = 32768
# Both kinds of features give a row for each 30 ms of sound, from 40 mel bands.
_ROW_SAMPLES = 480
_BANDS = 40
# Models of one-second clips have 49 rows, 20 ms apart. The micro front end makes one each 10 ms.
_CLIP_ROWS = 49
_CLIP_STEP = 320
_MICRO_STEP = 160
# Models on the micro front end quantise its range, 0 to 26.
_MICRO_QUANTIZATION = (26 / 255, -128)
_MFCC_SHAPE = [_CLIP_ROWS, 10]
_MFCC_HERTZ = (20, 4000)
_MFCC_TRANSFORM_SIZE = 512
# A shorter window is a piece of a stream, and a longer one is a clip that a word must fit in.
_LEAST_CLIP_SECONDS = 0.5
_HOPS_IN_A_CLIP = 4


class Features(str, enum.Enum):
    SAMPLES = "samples"
    MICRO = "micro"
    MFCC = "mfcc"

    __str__ = str.__str__


@dataclasses.dataclass(frozen=True)
class Listening:
    """How sound becomes an input. What is None is taken from the model."""

    features: Features | None = None
    sample_rate: int | None = None
    hop_seconds: float | None = None


class SoundInput:
    def __init__(self, tensor: Details, asked: Listening, keeps_state: bool) -> None:
        self._tensor, self._asked = tensor, asked
        self._shape: list[int] = tensor["shape"].tolist()
        self._sides: list[int] = [size for size in self._shape if size != 1]
        self._size = math.prod(self._shape)
        self._is_real = np.dtype(tensor["dtype"]).kind == "f" or tensor["quantization"][0] != 0
        if not self._is_real and tensor["dtype"] != np.int16:
            raise self._misfit(f"and its plain {np.dtype(tensor['dtype'])} values are no sound")
        self._features = asked.features or self._recognised()
        self._rate = asked.sample_rate or _SPEECH_RATE
        if self._features is not Features.SAMPLES and self._rate != _SPEECH_RATE:
            raise LitegpuError(f"{self._features} features are made at {_SPEECH_RATE} Hz")
        self._window = self._window_samples()
        is_clip = self._window >= _LEAST_CLIP_SECONDS * self._rate and not keeps_state
        self._hop = self._window // _HOPS_IN_A_CLIP if is_clip else self._window
        if asked.hop_seconds:
            self._hop = round(asked.hop_seconds * self._rate)
        step = _MICRO_STEP if self._features is Features.MICRO else 1
        self._hop = max(self._hop // step, 1) * step

    def __str__(self) -> str:
        what = "samples" if self._features is Features.SAMPLES else f"{self._features} features"
        window, hop = (f"{1000 * n / self._rate:.0f} ms" for n in (self._window, self._hop))
        return f"{what} at {self._rate} Hz" + f", {window} every {hop}" * (not self._takes_all)

    def guesses(self) -> list[str]:
        """What neither the caller nor the model's metadata has said, as flags."""
        stated = {
            f"--features={self._features}": self._asked.features,
            f"--sample-rate={self._rate}": self._asked.sample_rate,
            f"--hop={self._hop / self._rate:g}": self._asked.hop_seconds or self._takes_all,
        }
        return [flag for flag, given in stated.items() if not given]

    @property
    def _takes_all(self) -> bool:
        return self._size == 1 and OPEN in self._tensor["shape_signature"]

    def _misfit(self, why: str) -> LitegpuError:
        return LitegpuError(f"input {self._tensor['name']!r} has shape {self._shape}, {why}")

    def _recognised(self) -> Features:
        if np.allclose(self._tensor["quantization"], _MICRO_QUANTIZATION, atol=0.002):
            return Features.MICRO
        if self._sides == _MFCC_SHAPE:
            return Features.MFCC
        if len(self._sides) <= 1:
            return Features.SAMPLES
        raise self._misfit("which is not a run of samples; say what it takes with --features")

    @property
    def _row_step(self) -> int:
        is_clip = self._features is Features.MFCC or self._size == _CLIP_ROWS * _BANDS
        return _CLIP_STEP if is_clip else _MICRO_STEP

    def _window_samples(self) -> int:
        if self._features is Features.SAMPLES:
            return self._size
        if self._features is Features.MICRO:
            if self._size % _BANDS:
                raise self._misfit(f"and micro features come in rows of {_BANDS}")
            return self._size // _BANDS * self._row_step
        if len(self._sides) != 2 or self._sides[1] > _BANDS:
            raise self._misfit(f"and mfcc features come in rows of at most {_BANDS}")
        return (self._sides[0] - 1) * self._row_step + _ROW_SAMPLES

    def frames_of(self, path: Path) -> Iterator[Frame]:
        """Silence fills the last window."""
        samples = _read(path, self._rate)
        if self._takes_all:
            axis = max(np.flatnonzero(self._tensor["shape_signature"] == OPEN))
            shape = [OPEN if i == axis else 1 for i in range(len(self._shape))]
            yield Frame(path, self._scaled(samples).reshape(shape))
            return
        # A tail too short for a row of features is no reason for another window.
        tail = 0 if self._features is Features.SAMPLES else _ROW_SAMPLES
        starts = range(0, max(len(samples) - tail - self._window, 0) + self._hop, self._hop)
        samples = np.pad(samples, (0, starts[-1] + self._window + _ROW_SAMPLES - len(samples)))
        rows = _micro_rows(samples, path) if self._features is Features.MICRO else None
        for start in starts:
            end = start + self._window
            if rows is not None:
                step = self._row_step // _MICRO_STEP
                value = rows[start // _MICRO_STEP : end // _MICRO_STEP : step]
            elif self._features is Features.MFCC:
                value = _mfcc(samples[start:end])[:, : self._sides[1]]
            else:
                value = self._scaled(samples[start:end])
            yield Frame(path, value.reshape(self._shape), start / self._rate)

    def _scaled(self, samples: Array) -> Array:
        return samples / np.float32(_FULL_SCALE) if self._is_real else samples


def _read(path: Path, rate: int) -> Array:
    """One channel of 16-bit samples."""
    av = media.extra("av", path)
    resampler, pieces = av.AudioResampler("s16", "mono", rate), []
    with path.open("rb") as file:
        try:
            with av.open(file) as container:
                for stream in container.streams.audio[:1]:
                    for decoded in container.decode(stream):
                        pieces += [piece.to_ndarray()[0] for piece in resampler.resample(decoded)]
            pieces += [piece.to_ndarray()[0] for piece in resampler.resample(None)]
        except (av.FFmpegError, OSError) as error:
            raise LitegpuError(
                f"the sound {str(path)!r} cannot be read: {error.strerror}"
            ) from None
    if not pieces:
        raise LitegpuError(f"{str(path)!r} holds no sound")
    return np.concatenate(pieces)


def _micro_rows(samples: Array, path: Path) -> Array:
    """The rows of TensorFlow Lite Micro's audio front end."""
    front_end = media.extra("pymicro_features", path).MicroFrontend()
    pieces = samples[: len(samples) // _MICRO_STEP * _MICRO_STEP].reshape(-1, _MICRO_STEP)
    rows = (front_end.process_samples(piece.tobytes()).features for piece in pieces)
    return np.fromiter(filter(None, rows), np.dtype((np.float32, _BANDS)))


def _mfcc(samples: Array) -> Array:
    """Mel-frequency cepstral coefficients, as MLPerf Tiny's keyword model was trained on."""

    def mel(hertz: object) -> Array:
        return np.asarray(1127 * np.log1p(np.asarray(hertz) / 700))

    loudest = max(int(samples.max()), 1)
    rows = np.lib.stride_tricks.sliding_window_view(samples / loudest, _ROW_SAMPLES)[::_CLIP_STEP]
    spectrum = np.abs(np.fft.rfft(rows * np.hanning(_ROW_SAMPLES + 1)[:-1], _MFCC_TRANSFORM_SIZE))
    pitches = mel(np.fft.rfftfreq(_MFCC_TRANSFORM_SIZE, 1 / _SPEECH_RATE))
    lowest, highest = mel(_MFCC_HERTZ)
    edges, spacing = np.linspace(lowest, highest, _BANDS + 2, retstep=True)
    triangles = np.maximum(1 - np.abs(pitches[:, None] - edges[1:-1]) / spacing, 0)
    cosines = np.cos(np.pi / _BANDS * np.outer(np.arange(_BANDS) + 0.5, np.arange(_BANDS)))
    return np.asarray(np.log(spectrum @ triangles + 1e-6) @ cosines * math.sqrt(2 / _BANDS))
