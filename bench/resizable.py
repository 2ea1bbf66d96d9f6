"""Seeded models that take inputs of any size, with their shapes computed as converters do."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench.networks import Network, mobilenet_v2
from bench.to_tflite import to_tflite
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Array

_VOCABULARY = 1000
_POSITIONS = 512
_MEL_BANDS = 80


@dataclasses.dataclass(frozen=True)
class Resizable:
    content: bytes
    # The inputs of one call after another, each at a size of its own.
    calls: Sequence[list[Array]]


class _Builder(ModelBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._random = np.random.default_rng(0)

    def weights(self, *shape: int) -> Array:
        deviation = np.float32(1 / math.sqrt(math.prod(shape[1:])))
        return self._random.standard_normal(shape, np.float32) * deviation

    def integers(self, op: str, *inputs: Any, count: int, **options: Any) -> int:
        return self.op(op, *inputs, shape=[count], dtype="int32", **options)

    def size_of(self, x: int, axis: int) -> int:
        shape = self.integers("SHAPE", x, count=len(self.shape(x)), out_type=2)
        return self.integers("SLICE", shape, [axis], [1], count=1)

    def dense(self, x: int, outputs: int) -> int:
        weights = self.weights(outputs, self.shape(x)[-1])
        bias = self.weights(outputs)
        return self.op(
            "FULLY_CONNECTED", x, weights, bias, keep_num_dims=True, shape=[1, -1, outputs]
        )

    def layer_norm(self, x: int) -> int:
        op, width = self.op, self.shape(x)[-1]
        mean = op("MEAN", x, [2], keep_dims=True, shape=[1, -1, 1])
        squares = op("SQUARED_DIFFERENCE", x, mean)
        variance = op("MEAN", squares, [2], keep_dims=True, shape=[1, -1, 1])
        normal = op("MUL", op("SUB", x, mean), op("RSQRT", op("ADD", variance, 1e-6)))
        return op("ADD", op("MUL", normal, self.weights(width)), self.weights(width))

    def attention(self, x: int, mask: int, heads: int) -> int:
        op, width = self.op, self.shape(x)[-1]
        split, by_head = [1, -1, heads, width // heads], [1, heads, -1, width // heads]
        parts = [op("RESHAPE", self.dense(x, width), split, shape=split) for _ in range(3)]
        query, key, value = (op("TRANSPOSE", one, [0, 2, 1, 3], shape=by_head) for one in parts)
        scores = op("BATCH_MATMUL", query, key, adj_y=True, shape=[1, heads, -1, -1])
        scores = op("ADD", op("MUL", scores, 1 / math.sqrt(width // heads)), mask)
        mixed = op("BATCH_MATMUL", op("SOFTMAX", scores, beta=1.0), value, shape=by_head)
        mixed = op("TRANSPOSE", mixed, [0, 2, 1, 3], shape=split)
        return self.dense(op("RESHAPE", mixed, [1, -1, width], shape=[1, -1, width]), width)

    def convolution(self, x: int, channels: int, taps: int, dilation: int = 1) -> int:
        return self.op(
            "CONV_2D",
            self.op("LEAKY_RELU", x, alpha=0.1),
            self.weights(channels, 1, taps, self.shape(x)[-1]),
            self.weights(channels),
            shape=[1, 1, -1, channels],
            padding="SAME",
            stride_w=1,
            stride_h=1,
            dilation_w=dilation,
        )

    def upsample(self, x: int, stride: int) -> int:
        channels = self.shape(x)[-1] // 2
        length = self.integers("MUL", self.size_of(x, 2), [stride], count=1)
        return self.op(
            "TRANSPOSE_CONV",
            self.integers("CONCATENATION", [1, 1], length, [channels], count=4),
            self.weights(channels, 1, 2 * stride, 2 * channels),
            self.op("LEAKY_RELU", x, alpha=0.1),
            self.weights(channels),
            shape=[1, 1, -1, channels],
            padding="SAME",
            stride_w=stride,
            stride_h=1,
            version=3,
        )


def _floats(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def cnn(sizes: Sequence[tuple[int, int]], network: Network | None = None) -> Resizable:
    """MobileNetV2 unless told otherwise, on images of these heights and widths."""
    content = to_tflite(network or mobilenet_v2())
    return Resizable(content, [[_floats(1, height, width, 3)] for height, width in sizes])


def text_encoder(
    lengths: Sequence[int], layers: int = 6, width: int = 384, heads: int = 12
) -> Resizable:
    """BERT's layers, from tokens and their mask."""
    model = _Builder()
    op = model.op
    tokens, mask = model.input([1, -1], "int32"), model.input([1, -1])
    mask = op("RESHAPE", op("MUL", op("SUB", mask, 1.0), 1e4), [1, 1, 1, -1], shape=[1, 1, 1, -1])
    extent = model.integers("CONCATENATION", model.size_of(tokens, 1), [width], count=2)
    positions = op("SLICE", model.weights(_POSITIONS, width), [0, 0], extent, shape=[-1, width])
    x = op("GATHER", model.weights(_VOCABULARY, width), tokens, shape=[1, -1, width])
    x = model.layer_norm(op("ADD", x, positions))
    for _ in range(layers):
        x = model.layer_norm(op("ADD", x, model.attention(x, mask, heads)))
        x = model.layer_norm(
            op("ADD", x, model.dense(op("GELU", model.dense(x, 4 * width)), width))
        )
    calls = [
        [np.arange(n, dtype=np.int32)[None] * 7 % _VOCABULARY, np.ones((1, n), np.float32)]
        for n in lengths
    ]
    return Resizable(model.build(x), calls)


def vocoder(
    frames: Sequence[int],
    channels: int = 128,
    strides: Sequence[int] = (8, 5, 2, 2),
    blocks: int = 3,
) -> Resizable:
    """As HiFi-GAN: transposed convolutions, each followed by dilated residual blocks."""
    model = _Builder()
    x = model.convolution(model.input([1, 1, -1, _MEL_BANDS]), channels, 7)
    for stride in strides:
        x = model.upsample(x, stride)
        width = model.shape(x)[-1]
        for taps in (3, 7, 11)[:blocks]:
            for dilation in (1, 3, 5)[:blocks]:
                y = model.convolution(model.convolution(x, width, taps, dilation), width, taps)
                x = model.op("ADD", x, model.op("MUL", y, 0.3))
    content = model.build(model.op("TANH", model.convolution(x, 1, 7)))
    return Resizable(content, [[_floats(1, 1, n, _MEL_BANDS)] for n in frames])


def _shuffled(low: int, high: int, count: int) -> list[int]:
    return [int(size) for size in np.random.default_rng(low).permutation(range(low, high))[:count]]


MODELS: dict[str, Callable[[], Resizable]] = {
    "cnn": lambda: cnn(list(zip(_shuffled(64, 321, 50), _shuffled(65, 321, 50), strict=True))),
    "text_encoder": lambda: text_encoder(_shuffled(2, 202, 200)),
    "vocoder": lambda: vocoder(_shuffled(2, 101, 50)),
}
