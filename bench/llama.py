"""The sizes of Llama models, and seeded weights for them."""

import dataclasses
import enum
import zlib
from collections.abc import Iterator

import numpy as np

from litegpu.runner import Array

# The weights of a row that share a scale, in int4.
BLOCK = 32
NORM_EPSILON = 1e-6
ROTARY_BASE = 1e4


class Storage(enum.Enum):
    FLOAT32 = "float32"
    INT8 = "int8"
    INT4 = "int4"


@dataclasses.dataclass(frozen=True)
class Matrix:
    """A row for each output. The scales are float16, which every engine's format holds exactly."""

    steps: Array
    # A column for each run of a row's weights that share one.
    scales: Array

    def real(self) -> Array:
        runs = self.steps.reshape(*self.scales.shape, -1)
        return (runs * self.scales[..., None].astype(np.float32)).reshape(self.steps.shape)


@dataclasses.dataclass(frozen=True)
class Llama:
    """Its embedding is also its last product's matrix. Weights are named as in GGUF."""

    words: int
    layers: int
    heads: int
    key_heads: int
    depth: int
    hidden: int
    storage: Storage

    @property
    def width(self) -> int:
        return self.heads * self.depth

    def frequencies(self) -> Array:
        """The angle by which each pair of a head turns from one position to the next."""
        return (ROTARY_BASE ** -(np.arange(0, self.depth, 2) / self.depth)).astype(np.float32)

    def matrix_names(self) -> Iterator[str]:
        yield "token_embd"
        for layer in range(self.layers):
            yield from (f"blk.{layer}.{kind}" for kind in self._layer_shapes())

    def gain_names(self) -> Iterator[str]:
        for layer in range(self.layers):
            yield from (f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm")
        yield "output_norm"

    def gain(self, name: str) -> Array:
        """What a norm multiplies by."""
        return _generator(name).uniform(0.5, 1.5, self.width).astype(np.float32)

    def matrix(self, name: str) -> Matrix:
        """Scaled so that a product keeps the size of its input."""
        shapes = self._layer_shapes() | {"token_embd": (self.words, self.width)}
        rows, columns = shapes[name.rpartition(".")[2]]
        largest, runs = (7, columns // BLOCK) if self.storage is Storage.INT4 else (127, 1)
        generator = _generator(name)
        steps = generator.integers(-largest, largest, (rows, columns), np.int8, endpoint=True)
        scales = generator.uniform(0.5, 1.5, (rows, runs)) * (3 / columns) ** 0.5 / largest
        return Matrix(steps, scales.astype(np.float16))

    def _layer_shapes(self) -> dict[str, tuple[int, int]]:
        keys = self.key_heads * self.depth
        return {
            "attn_q": (self.width, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, self.width),
            "ffn_gate": (self.hidden, self.width),
            "ffn_up": (self.hidden, self.width),
            "ffn_down": (self.width, self.hidden),
        }


def _generator(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


# The shapes of SmolLM2-135M and Llama-3.2-1B, and one that is quick on any device.
LLAMAS = {
    "135m": Llama(
        words=49152, layers=30, heads=9, key_heads=3, depth=64, hidden=1536, storage=Storage.INT8
    ),
    "1b": Llama(
        words=128256, layers=16, heads=32, key_heads=8, depth=64, hidden=8192, storage=Storage.INT4
    ),
    "tiny": Llama(
        words=258, layers=2, heads=4, key_heads=2, depth=32, hidden=256, storage=Storage.INT8
    ),
}
