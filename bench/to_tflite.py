"""Writes a network as a .tflite model: `python -m bench.to_tflite NAME FILE`."""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from bench.networks import NETWORKS, Layer, Network
from bench.trained import TRAINED
from litegpu import model_file
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Runner


class _Writer:
    """Norms and attention are spelled out in the ops that converters emit."""

    def __init__(self, network: Network, ranges: list[Quantization] | None) -> None:
        self.builder = ModelBuilder()
        self.tensors: list[int] = []
        self._ranges = ranges
        for layer in network.layers:
            self.tensors.append(
                getattr(self, f"_{layer.kind}")(layer, *(self.tensors[i] for i in layer.inputs))
            )

    def _typed(self, layer: Layer) -> dict[str, Any]:
        if self._ranges is None:
            return {"shape": layer.shape}
        return {
            "shape": layer.shape,
            "dtype": "int8",
            "quantization": self._ranges[len(self.tensors)],
        }

    def _parameters(self, layer: Layer, axis: int) -> list[Any]:
        assert layer.weights is not None and layer.bias is not None
        if self._ranges is None:
            return [layer.weights, layer.bias]
        others = tuple(i for i in range(layer.weights.ndim) if i != axis)
        scales = np.abs(layer.weights).max(others, keepdims=True) / 127
        bias_scales = scales.ravel() * self._ranges[layer.inputs[0]].scales[0]
        return [
            self.builder.constant(
                np.round(layer.weights / scales).astype(np.int8),
                Quantization(scales.ravel().tolist(), axis=axis),
            ),
            self.builder.constant(
                np.round(layer.bias / bias_scales).astype(np.int32),
                Quantization(bias_scales.tolist()),
            ),
        ]

    def _window(self, layer: Layer) -> dict[str, Any]:
        stride = layer.options["stride"]
        activation = layer.options.get("activation", "NONE")
        return {
            "padding": "SAME",
            "stride_w": stride,
            "stride_h": stride,
            "activation": activation,
            **self._typed(layer),
        }

    def _input(self, layer: Layer) -> int:
        return self.builder.input(**self._typed(layer))

    def _convolution(self, layer: Layer, x: int) -> int:
        return self.builder.op("CONV_2D", x, *self._parameters(layer, 0), **self._window(layer))

    def _depthwise(self, layer: Layer, x: int) -> int:
        return self.builder.op(
            "DEPTHWISE_CONV_2D",
            x,
            *self._parameters(layer, 3),
            depth_multiplier=1,
            **self._window(layer),
        )

    def _dense(self, layer: Layer, x: int) -> int:
        return self.builder.op(
            "FULLY_CONNECTED",
            x,
            *self._parameters(layer, 0),
            keep_num_dims=True,
            **self._typed(layer),
        )

    def _sum(self, layer: Layer, a: int, b: int) -> int:
        return self.builder.op(
            "ADD", a, b, activation=layer.options["activation"], **self._typed(layer)
        )

    def _max_pool(self, layer: Layer, x: int) -> int:
        return self.builder.op(
            "MAX_POOL_2D",
            x,
            filter_w=layer.options["size"],
            filter_h=layer.options["size"],
            **self._window(layer),
        )

    def _mean(self, layer: Layer, x: int) -> int:
        return self.builder.op(
            "MEAN", x, list(range(1, len(self.builder.shape(x)) - 1)), **self._typed(layer)
        )

    def _softmax(self, layer: Layer, x: int) -> int:
        return self.builder.op("SOFTMAX", x, beta=1.0, **self._typed(layer))

    def _gelu(self, layer: Layer, x: int) -> int:
        return self.builder.op("GELU", x)

    def _reshape(self, x: int, shape: list[int]) -> int:
        return self.builder.op("RESHAPE", x, shape, shape=shape)

    def _transpose(self, x: int, order: list[int]) -> int:
        return self.builder.op(
            "TRANSPOSE", x, order, shape=[self.builder.shape(x)[axis] for axis in order]
        )

    def _convolution_1d(self, layer: Layer, x: int) -> int:
        """As PyTorch's, whose weights are [outputs, inputs, taps], with padding on both sides."""
        assert layer.weights is not None
        (batch, steps, inputs), half = self.builder.shape(x), layer.weights.shape[2] // 2
        padded = self.builder.op(
            "PAD",
            self._reshape(x, [batch, 1, steps, inputs]),
            [[0, 0], [0, 0], [half, half], [0, 0]],
            shape=[batch, 1, steps + 2 * half, inputs],
        )
        line = self.builder.op(
            "CONV_2D",
            *(padded, layer.weights.transpose(0, 2, 1)[:, None].copy(), layer.bias),
            padding="VALID",
            stride_w=layer.options["stride"],
            stride_h=1,
            shape=[batch, 1, *layer.shape[1:]],
        )
        return self._reshape(line, layer.shape)

    def _tokens(self, layer: Layer, x: int) -> int:
        return self.builder.op("ADD", self._reshape(x, layer.shape), layer.weights)

    def _layer_norm(self, layer: Layer, x: int) -> int:
        op, rows = self.builder.op, [*layer.shape[:-1], 1]
        mean = op("MEAN", x, [2], keep_dims=True, shape=rows)
        variance = op("MEAN", op("SQUARED_DIFFERENCE", x, mean), [2], keep_dims=True, shape=rows)
        normal = op(
            "MUL", op("SUB", x, mean), op("RSQRT", op("ADD", variance, layer.options["epsilon"]))
        )
        return op("ADD", op("MUL", normal, layer.weights), layer.bias)

    def _attention(self, layer: Layer, packed: int) -> int:
        op, (batch, tokens, width), heads = self.builder.op, layer.shape, layer.options["heads"]
        split = [batch, tokens, heads, width // heads]
        parts = [
            op("SLICE", packed, [0, 0, i * width], layer.shape, shape=layer.shape) for i in range(3)
        ]
        query, key, value = (
            self._transpose(self._reshape(part, split), [0, 2, 1, 3]) for part in parts
        )
        scores = op("BATCH_MATMUL", query, key, adj_y=True, shape=[batch, heads, tokens, tokens])
        shares = op("SOFTMAX", op("MUL", scores, 1 / math.sqrt(width // heads)), beta=1.0)
        mixed = op("BATCH_MATMUL", shares, value, shape=self.builder.shape(value))
        return self._reshape(self._transpose(mixed, [0, 2, 1, 3]), layer.shape)


def _calibrate(network: Network) -> list[Quantization]:
    """Each layer's int8 range, from one float run on the CPU."""
    writer = _Writer(network, None)
    writer.builder.finish()
    image = np.random.default_rng(0).uniform(-1, 1, network.shape(0)).astype(np.float32)
    values = [
        image,
        *Runner(model_file.with_outputs(writer.builder.model, writer.tensors[1:]))([image]),
    ]
    ranges: list[Quantization] = []
    for layer, value in zip(network.layers, values, strict=True):
        low, high = min(float(value.min()), 0), max(float(value.max()), 0)
        scale = (high - low) / 255
        fitted = Quantization([scale], [round(-128 - low / scale)])
        ranges.append(
            Quantization([1 / 256], [-128])
            if layer.kind == "softmax"
            else ranges[layer.inputs[0]]
            if layer.kind == "max_pool"
            else fitted
        )
    return ranges


def to_tflite(network: Network, int8: bool = False, logits: bool = False) -> bytes:
    """With `logits`, an int8 classifier also gives its dequantised logits, as a second output.

    Its int8 probabilities are nearly all zero, whatever the input.
    """
    writer = _Writer(network, _calibrate(network) if int8 else None)
    outputs = [writer.tensors[-1]]
    if logits:
        outputs.append(writer.builder.op("DEQUANTIZE", writer.tensors[-2]))
    return writer.builder.build(*outputs)


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(to_tflite((NETWORKS | TRAINED)[sys.argv[1]](1)))
