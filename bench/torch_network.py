"""The benchmark's networks in PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from bench.networks import Layer, Network

_ACTIVATIONS = {"NONE": lambda x: x, "RELU": functional.relu, "RELU6": functional.relu6}


def _windowed(layer: Layer, x: Any, weights: Any, bias: Any) -> Any:
    """Tensors stay NHWC in memory, which PyTorch calls channels-last."""
    size, stride = layer.options["size"], layer.options["stride"]
    total = max((layer.shape[1] - 1) * stride + size - x.shape[1], 0)
    x = x.permute(0, 3, 1, 2)
    if layer.kind == "max_pool":
        return functional.max_pool2d(x, size, stride, ceil_mode=True).permute(0, 2, 3, 1)
    if total % 2:
        x = functional.pad(x, (0, 1, 0, 1))
    groups = layer.shape[3] if layer.kind == "depthwise" else 1
    return functional.conv2d(x, weights, bias, stride, total // 2, 1, groups).permute(0, 2, 3, 1)


def _attention(layer: Layer, packed: Any) -> Any:
    heads = packed.unflatten(2, (3, layer.options["heads"], -1)).permute(2, 0, 3, 1, 4)
    return functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)


def _compute(layer: Layer, inputs: list[Any], weights: Any, bias: Any) -> Any:
    x = inputs[0]
    kinds: dict[str, Callable[[], Any]] = {
        "attention": lambda: _attention(layer, x),
        "convolution_1d": lambda: (
            functional.conv1d(
                x.mT, weights, bias, layer.options["stride"], weights.shape[2] // 2
            ).mT
        ),
        "dense": lambda: functional.linear(x, weights, bias),
        "gelu": lambda: functional.gelu(x),
        "layer_norm": lambda: functional.layer_norm(
            x, x.shape[-1:], weights, bias, layer.options["epsilon"]
        ),
        "mean": lambda: x.flatten(1, -2).mean(1),
        "softmax": lambda: x.softmax(-1),
        "sum": lambda: x + inputs[1],
        "tokens": lambda: x.flatten(1, -2) + weights,
    }
    result = kinds.get(layer.kind, lambda: _windowed(layer, x, weights, bias))()
    return _ACTIVATIONS[layer.options.get("activation", "NONE")](result)


def function_of(network: Network, device: str, dtype: Any) -> Callable[[Any], Any]:
    parameters = []
    for layer in network.layers[1:]:
        weights, bias = (
            None if a is None else torch.from_numpy(a).to(device, dtype)
            for a in (layer.weights, layer.bias)
        )
        if weights is not None and weights.ndim == 4:
            order = (3, 0, 1, 2) if layer.kind == "depthwise" else (0, 3, 1, 2)
            weights = weights.permute(order).contiguous(memory_format=torch.channels_last)
        parameters.append((weights, bias))

    def forward(x: Any) -> Any:
        values = [x.to(dtype)]
        for layer, (weights, bias) in zip(network.layers[1:], parameters, strict=True):
            values.append(_compute(layer, [values[i] for i in layer.inputs], weights, bias))
        return values[-1].float()

    return forward
