"""The benchmark's networks that have trained weights, from their Hugging Face checkpoints."""

from collections.abc import Callable

import numpy as np

from bench.networks import Layer, Network
from bench.peers import UnavailableError, require
from litegpu.runner import Array


class _Trained(Network):
    """Its methods take the name of a module of the checkpoint, which follows `prefix`."""

    def __init__(self, shape: list[int], repository: str, prefix: str, epsilon: float) -> None:
        super().__init__(shape)
        require("huggingface_hub")
        require("safetensors")
        import huggingface_hub
        import safetensors.numpy

        try:
            file = huggingface_hub.hf_hub_download(repository, "model.safetensors")
        except OSError as error:
            raise UnavailableError(f"{repository} cannot be downloaded: {error}") from None
        tensors = safetensors.numpy.load_file(file)
        self.tensors: dict[str, Array] = {k.removeprefix(prefix): v for k, v in tensors.items()}
        self._epsilon = epsilon

    def _parameters(self, name: str) -> tuple[Array, Array]:
        weights = self.tensors[f"{name}.weight"]
        return weights, self.tensors.get(f"{name}.bias", np.zeros(len(weights), np.float32))

    def linear(self, x: int, *names: str) -> int:
        """The results of several modules stand side by side."""
        weights, bias = map(np.concatenate, zip(*map(self._parameters, names), strict=True))
        return self.add(Layer("dense", [x], [*self.shape(x)[:-1], len(bias)], weights, bias))

    def norm(self, x: int, name: str) -> int:
        options = {"epsilon": self._epsilon}
        return self.add(Layer("layer_norm", [x], self.shape(x), *self._parameters(name), options))

    def along_time(self, x: int, name: str, stride: int) -> int:
        weights, bias = self._parameters(name)
        batch, steps, _ = self.shape(x)
        shape = [batch, steps // stride, len(bias)]
        return self.add(Layer("convolution_1d", [x], shape, weights, bias, {"stride": stride}))

    def attention(self, x: int, heads: int, *projections: str) -> int:
        packed = self.linear(x, *projections)
        return self.add(Layer("attention", [packed], self.shape(x), options={"heads": heads}))

    def gelu(self, x: int) -> int:
        return self.add(Layer("gelu", [x], self.shape(x)))


def whisper_tiny(batch: int = 1) -> Network:
    """Its encoder, from 30 seconds of a spectrogram, with time as the middle axis."""
    net = _Trained([batch, 3000, 80], "openai/whisper-tiny", "model.encoder.", 1e-5)
    x = net.gelu(net.along_time(net.gelu(net.along_time(0, "conv1", 1)), "conv2", 2))
    x = net.add(Layer("tokens", [x], net.shape(x), net.tensors["embed_positions.weight"]))
    for layer in (f"layers.{number}" for number in range(4)):
        projections = (f"{layer}.self_attn.{part}_proj" for part in "qkv")
        mixed = net.attention(net.norm(x, f"{layer}.self_attn_layer_norm"), 6, *projections)
        x = net.sum(x, net.linear(mixed, f"{layer}.self_attn.out_proj"))
        wide = net.linear(net.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        x = net.sum(x, net.linear(net.gelu(wide), f"{layer}.fc2"))
    net.norm(x, "layer_norm")
    return net


def minilm(batch: int = 1) -> Network:
    """From 128 embedded tokens to their encodings."""
    net = _Trained([batch, 128, 384], "sentence-transformers/all-MiniLM-L6-v2", "encoder.", 1e-12)
    positions = net.tensors["embeddings.position_embeddings.weight"][:128]
    positions = positions + net.tensors["embeddings.token_type_embeddings.weight"][0]
    x = net.norm(net.add(Layer("tokens", [0], net.shape(0), positions)), "embeddings.LayerNorm")
    for layer in (f"layer.{number}" for number in range(6)):
        projections = (f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
        mixed = net.linear(net.attention(x, 12, *projections), f"{layer}.attention.output.dense")
        x = net.norm(net.sum(x, mixed), f"{layer}.attention.output.LayerNorm")
        wide = net.gelu(net.linear(x, f"{layer}.intermediate.dense"))
        x = net.sum(x, net.linear(wide, f"{layer}.output.dense"))
        x = net.norm(x, f"{layer}.output.LayerNorm")
    return net


TRAINED: dict[str, Callable[[int], Network]] = {"whisper_tiny": whisper_tiny, "minilm": minilm}
