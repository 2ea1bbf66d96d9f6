"""The benchmark's networks, as layers with seeded weights that every engine can load."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from litegpu.runner import Array


@dataclasses.dataclass
class Layer:
    """Its inputs are earlier layers, by index. Images are NHWC."""

    kind: str
    inputs: list[int]
    shape: list[int]
    weights: Array | None = None
    bias: Array | None = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)


class Network:
    def __init__(self, shape: list[int]) -> None:
        self.layers = [Layer("input", [], shape)]
        self._random = np.random.default_rng(0)

    def add(self, layer: Layer) -> int:
        self.layers.append(layer)
        return len(self.layers) - 1

    def shape(self, layer: int) -> list[int]:
        return self.layers[layer].shape

    def _normal(self, shape: tuple[int, ...], deviation: float) -> Array:
        return self._random.standard_normal(shape, np.float32) * np.float32(deviation)

    def convolution(
        self, x: int, channels: int | None, size: int, stride: int = 1, activation: str = "NONE"
    ) -> int:
        """SAME padding. With no `channels`, it is depthwise."""
        batch, height, width, inputs = self.shape(x)
        shape = (1, size, size, inputs) if channels is None else (channels, size, size, inputs)
        # Scaled so that activations neither die out nor saturate.
        gain = 0.5 if activation == "NONE" else 2.0
        weights = self._normal(shape, math.sqrt(gain / (size * size * (inputs if channels else 1))))
        output = [batch, -(-height // stride), -(-width // stride), channels or inputs]
        options = {"size": size, "stride": stride, "activation": activation}
        kind = "convolution" if channels else "depthwise"
        return self.add(
            Layer(kind, [x], output, weights, self._normal((output[3],), 0.05), options)
        )

    def dense(self, x: int, outputs: int) -> int:
        *rows, inputs = self.shape(x)
        weights = self._normal((outputs, inputs), math.sqrt(1 / inputs))
        return self.add(
            Layer("dense", [x], [*rows, outputs], weights, self._normal((outputs,), 0.05))
        )

    def sum(self, a: int, b: int, activation: str = "NONE") -> int:
        return self.add(Layer("sum", [a, b], self.shape(a), options={"activation": activation}))

    def max_pool(self, x: int) -> int:
        batch, height, width, channels = self.shape(x)
        return self.add(
            Layer(
                "max_pool",
                [x],
                [batch, height // 2, width // 2, channels],
                options={"size": 3, "stride": 2},
            )
        )

    def classifier(self, x: int, classes: int = 1000) -> "Network":
        pooled = self.add(Layer("mean", [x], [self.shape(x)[0], self.shape(x)[-1]]))
        logits = self.dense(pooled, classes)
        self.add(Layer("softmax", [logits], self.shape(logits)))
        return self

    def layer_norm(self, x: int) -> int:
        width = self.shape(x)[-1]
        return self.add(
            Layer(
                "layer_norm",
                [x],
                self.shape(x),
                1 + self._normal((width,), 0.1),
                self._normal((width,), 0.05),
                {"epsilon": 1e-6},
            )
        )

    def encoder_layer(self, x: int, heads: int) -> int:
        """A pre-norm transformer layer, on [batch, tokens, width]."""
        shape = self.shape(x)
        packed = self.dense(self.layer_norm(x), 3 * shape[-1])
        attended = self.add(Layer("attention", [packed], shape, options={"heads": heads}))
        x = self.sum(x, self.dense(attended, shape[-1]))
        wide = self.dense(self.layer_norm(x), 4 * shape[-1])
        return self.sum(x, self.dense(self.add(Layer("gelu", [wide], self.shape(wide))), shape[-1]))


def mobilenet_v1(batch: int = 1) -> Network:
    net = Network([batch, 224, 224, 3])
    x = net.convolution(0, 32, 3, 2, "RELU6")
    for channels, stride in [
        (64, 1),
        (128, 2),
        (128, 1),
        (256, 2),
        (256, 1),
        (512, 2),
        *[(512, 1)] * 5,
        (1024, 2),
        (1024, 1),
    ]:
        x = net.convolution(net.convolution(x, None, 3, stride, "RELU6"), channels, 1, 1, "RELU6")
    return net.classifier(x)


def mobilenet_v2(batch: int = 1) -> Network:
    net = Network([batch, 224, 224, 3])
    x = net.convolution(0, 32, 3, 2, "RELU6")
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]
    for expansion, channels, blocks, stride in stages:
        for block in range(blocks):
            y = (
                x
                if expansion == 1
                else net.convolution(x, net.shape(x)[3] * expansion, 1, 1, "RELU6")
            )
            y = net.convolution(
                net.convolution(y, None, 3, 1 if block else stride, "RELU6"), channels, 1
            )
            x = net.sum(x, y) if block else y
    return net.classifier(net.convolution(x, 1280, 1, 1, "RELU6"))


def resnet50(batch: int = 1) -> Network:
    """The original, which strides in a block's first convolution, as Keras's does."""
    net = Network([batch, 224, 224, 3])
    x = net.max_pool(net.convolution(0, 64, 7, 2, "RELU"))
    for width, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride = 1 if block else first_stride
            shortcut = x if block else net.convolution(x, 4 * width, 1, stride)
            y = net.convolution(net.convolution(x, width, 1, stride, "RELU"), width, 3, 1, "RELU")
            x = net.sum(shortcut, net.convolution(y, 4 * width, 1), "RELU")
    return net.classifier(x)


def vit_b16(batch: int = 1) -> Network:
    """With the mean of the 196 patches in place of a class token."""
    net = Network([batch, 224, 224, 3])
    patches = net.convolution(0, 768, 16, 16)
    positions = np.random.default_rng(1).standard_normal((196, 768), np.float32) / np.float32(50)
    x = net.add(Layer("tokens", [patches], [batch, 196, 768], positions))
    for _ in range(12):
        x = net.encoder_layer(x, 12)
    return net.classifier(net.layer_norm(x))


def text_encoder(batch: int = 1, layers: int = 6) -> Network:
    """From embedded tokens to their encodings."""
    net = Network([batch, 128, 384])
    x = 0
    for _ in range(layers):
        x = net.encoder_layer(x, 12)
    net.layer_norm(x)
    return net


NETWORKS: dict[str, Callable[[int], Network]] = {
    "mobilenet_v1": mobilenet_v1,
    "mobilenet_v2": mobilenet_v2,
    "resnet50": resnet50,
    "vit_b16": vit_b16,
    "text_encoder": text_encoder,
}
