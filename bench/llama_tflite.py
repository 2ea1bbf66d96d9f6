"""Writes a Llama with seeded weights, in the ops that litert-torch's plain export has."""

import argparse
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from bench.llama import BLOCK, LLAMAS, NORM_EPSILON, Llama, Storage
from litegpu import model_file
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Array

CACHE_LENGTH = 1024
PREFILL_LENGTH = 128


@dataclasses.dataclass(frozen=True)
class _Stored:
    """A matrix in the model's buffers, which all signatures share."""

    shape: Sequence[int]
    buffer: int
    scales: Array
    scales_buffer: int | None


def finish_with_names(builder: ModelBuilder, signature: str, outputs: dict[str, int]) -> None:
    """The signature's inputs are named as their tensors are."""
    builder.finish(*outputs.values(), signature=signature)
    ports = builder.model.signatureDefs[-1]
    for port in ports.inputs:
        port.name = builder.graph.tensors[port.tensorIndex].name
    for port, name in zip(ports.outputs, outputs, strict=True):
        port.name = name


class Signature(ModelBuilder):
    """Takes in `count` tokens. One token also gives logits, and needs no transposes."""

    def __init__(self, llama: Llama, cache: int, count: int, parent: "Signature | None") -> None:
        super().__init__(parent)
        self.llama, self.cache, self.count = llama, cache, count
        self._stored: dict[str, _Stored] = parent._stored if parent else {}
        self._tensors: dict[str, int] = {}
        self._tokens = self.input([1, count], "int32", name="tokens")
        self._positions = self.input([count], "int32", name="input_pos")
        self._mask = self.input([1, 1, count, cache], name="mask")

    def define(self) -> None:
        llama, decodes = self.llama, self.count == 1
        words = self._reshape(self._tokens, self.count, dtype="int32")
        table = self._matrix("token_embd")
        x = self.op("EMBEDDING_LOOKUP", words, table, shape=[self.count, llama.width])
        x = self._reshape(x, 1, self.count, llama.width)
        outputs: dict[str, int] = {}
        for layer in range(llama.layers):
            block = f"blk.{layer}"
            normed = self._norm(x, f"{block}.attn_norm")
            # A prefill gives only the cache, so its last layer ends there.
            ends = not decodes and layer == llama.layers - 1
            turning = [f"{block}.attn_k"] if ends else [f"{block}.attn_q", f"{block}.attn_k"]
            unturned = [self._heads(self._linear(normed, name), 0, 2, 1, 3) for name in turning]
            *queries, new_keys = map(self._rotate, unturned)
            new_values = self._heads(self._linear(normed, f"{block}.attn_v"), 0, 2, 3, 1)
            keys, values = self._updated_cache(layer, new_keys, new_values)
            outputs |= {f"kv_cache_k_{layer}": keys, f"kv_cache_v_{layer}": values}
            if ends:
                break
            mixed = self._attend(queries[0], keys, values)
            x = self.op("ADD", x, self._linear(mixed, f"{block}.attn_output"))
            x = self.op("ADD", x, self._feed_forward(self._norm(x, f"{block}.ffn_norm"), block))
        if decodes:
            outputs["logits"] = self._linear(self._norm(x, "output_norm"), "token_embd")
        finish_with_names(self, "decode" if decodes else f"prefill_{self.count}", outputs)

    @functools.cached_property
    def cosines_and_sines(self) -> tuple[int, int]:
        shape = [1, self.count, self.llama.depth // 2]
        column = self.op("CAST", self._reshape(self._positions, 1, self.count, 1, dtype="int32"))
        angles = self._concat(
            [self.op("MUL", column, self.llama.frequencies(), shape=shape)] * 2, 2
        )
        return self.op("COS", angles), self.op("SIN", angles)

    @functools.cached_property
    def group_mask(self) -> int:
        """The mask, once for each of the heads that share their keys."""
        return self._concat([self._mask] * (self.llama.heads // self.llama.key_heads), 2)

    @functools.cached_property
    def _cache_starts(self) -> tuple[int, int]:
        """Where the new keys go, and where the new values do."""
        first = self._positions
        if self.count > 1:
            first = self.op("SLICE", first, [0], [1], shape=[1], dtype="int32")
        first = self.op("RESHAPE", first, np.zeros(0, np.int32), shape=[], dtype="int32")
        zero = self.constant(0)
        keys, values = (
            self.op("PACK", *starts, values_count=4, shape=[4], dtype="int32")
            for starts in ([zero, zero, first, zero], [zero, zero, zero, first])
        )
        return keys, values

    def _buffer(self, data: Array) -> int:
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = data.reshape(-1).view(np.uint8)
        return len(self.model.buffers) - 1

    def _store(self, name: str) -> _Stored:
        matrix, scales_buffer = self.llama.matrix(name), None
        data = matrix.real() if self.llama.storage is Storage.FLOAT32 else matrix.steps
        if self.llama.storage is Storage.INT4:
            data, scales_buffer = (
                data[:, ::2] & 15 | data[:, 1::2] << 4,
                self._buffer(matrix.scales),
            )
        return _Stored(matrix.steps.shape, self._buffer(data), matrix.scales, scales_buffer)

    def _matrix(self, name: str) -> int:
        if name in self._tensors:
            return self._tensors[name]
        if name not in self._stored:
            self._stored[name] = self._store(name)
        stored, storage = self._stored[name], self.llama.storage
        by_row = Quantization(stored.scales[:, 0].tolist()) if storage is Storage.INT8 else None
        index = self._tensors[name] = self.tensor(stored.shape, storage.value, by_row, name=name)
        tensor = self.graph.tensors[index]
        tensor.buffer = stored.buffer
        if stored.scales_buffer is not None:
            blocks = schema.BlockwiseQuantizationT()
            blocks.scales = self.tensor(stored.scales.shape, "float16", name=f"{name}_scales")
            blocks.zeroPoints, blocks.blockSize = -1, BLOCK
            self.graph.tensors[blocks.scales].buffer = stored.scales_buffer
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
            tensor.quantization.details = blocks
        return index

    def _reshape(self, x: int, *shape: int, dtype: str = "float32") -> int:
        return self.op("RESHAPE", x, list(shape), shape=shape, dtype=dtype)

    def _transpose(self, x: int, *order: int) -> int:
        return self.op("TRANSPOSE", x, list(order), shape=[self.shape(x)[axis] for axis in order])

    def _concat(self, parts: list[int], axis: int) -> int:
        shape = self.shape(parts[0])
        shape[axis] *= len(parts)
        return self.op("CONCATENATION", *parts, axis=axis, shape=shape)

    def _linear(self, x: int, name: str) -> int:
        weights = self._matrix(name)
        return self.op(
            "FULLY_CONNECTED",
            *(x, weights, None),
            keep_num_dims=True,
            shape=[*self.shape(x)[:-1], self.shape(weights)[0]],
            version=5,
        )

    def _norm(self, x: int, name: str) -> int:
        body = ModelBuilder(self)
        row = body.input(self.shape(x), name=f"{name}_arg0")
        gain = body.input([self.llama.width], name=f"{name}_arg1")
        mean = body.op(
            "MEAN", body.op("MUL", row, row), [2], keep_dims=True, shape=[1, self.count, 1]
        )
        scale = body.op("RSQRT", body.op("ADD", mean, [NORM_EPSILON]))
        body.finish(body.op("MUL", body.op("MUL", row, scale), gain))
        attributes = flexbuffers.Dumps({"epsilon": float(np.float32(NORM_EPSILON))})
        return self.op(
            "STABLEHLO_COMPOSITE",
            *(x, self.llama.gain(name)),
            name="odml.rms_norm",
            composite_attributes=list(attributes),
            decomposition_subgraph_index=body.index,
        )

    def _heads(self, x: int, *order: int) -> int:
        """From [1, token, head, depth] to this order."""
        shape = [1, self.count, self.shape(x)[-1] // self.llama.depth, self.llama.depth]
        if self.count == 1:
            return self._reshape(x, *(shape[axis] for axis in order))
        return self._transpose(self._reshape(x, *shape), *order)

    def _rotate(self, x: int) -> int:
        cosines, sines = self.cosines_and_sines
        half = self.llama.depth // 2
        shape, straight = [*self.shape(x)[:3], half], self.op("MUL", x, cosines)
        first, second = (self.op("SLICE", x, [0, 0, 0, at], shape, shape=shape) for at in (0, half))
        turned = self._concat([self.op("MUL", second, -1.0), first], 3)
        return self.op("ADD", straight, self.op("MUL", turned, sines))

    def _updated_cache(self, layer: int, new_keys: int, new_values: int) -> tuple[int, int]:
        heads, depth = self.llama.key_heads, self.llama.depth
        keys = self.input([1, heads, self.cache, depth], name=f"kv_cache_k_{layer}")
        values = self.input([1, heads, depth, self.cache], name=f"kv_cache_v_{layer}")
        key_starts, value_starts = self._cache_starts
        return (
            self.op("DYNAMIC_UPDATE_SLICE", keys, new_keys, key_starts),
            self.op("DYNAMIC_UPDATE_SLICE", values, new_values, value_starts),
        )

    def _attend(self, queries: int, keys: int, values: int) -> int:
        llama = self.llama
        rows = [1, llama.key_heads, llama.heads // llama.key_heads * self.count]
        queries = self._reshape(self.op("MUL", queries, llama.depth**-0.5), *rows, llama.depth)
        scores = self.op("BATCH_MATMUL", queries, keys, adj_y=True, shape=[*rows, self.cache])
        shares = self.op("SOFTMAX", self.op("ADD", scores, self.group_mask), beta=1)
        mixed = self.op("BATCH_MATMUL", shares, values, adj_y=True, shape=[*rows, llama.depth])
        if self.count == 1:
            return self._reshape(mixed, 1, llama.width)
        by_head = self._reshape(mixed, 1, llama.heads, self.count, llama.depth)
        return self._reshape(self._transpose(by_head, 0, 2, 1, 3), 1, self.count, llama.width)

    def _feed_forward(self, x: int, block: str) -> int:
        gate = self._linear(x, f"{block}.ffn_gate")
        gate = self.op("MUL", gate, self.op("LOGISTIC", gate))
        gated = self.op("MUL", gate, self._linear(x, f"{block}.ffn_up"))
        return self._linear(gated, f"{block}.ffn_down")


def to_tflite(
    llama: Llama,
    cache: int = CACHE_LENGTH,
    prefill: int = PREFILL_LENGTH,
    spelling: type[Signature] = Signature,
) -> bytes:
    """Subgraph 0 is the prefill, and subgraph 1 is `decode`."""
    first = spelling(llama, cache, prefill, None)
    for signature in (first, spelling(llama, cache, 1, first)):
        signature.define()
    return model_file.repack(first.model)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.llama_tflite", description=__doc__)
    parser.add_argument("model", choices=LLAMAS)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cache", type=int, default=CACHE_LENGTH, help="its length")
    parser.add_argument("--layers", type=int, help="in place of the model's own number")
    arguments = parser.parse_args()
    llama = LLAMAS[arguments.model]
    llama = dataclasses.replace(llama, layers=arguments.layers or llama.layers)
    arguments.file.write_bytes(to_tflite(llama, arguments.cache))


if __name__ == "__main__":
    main()
