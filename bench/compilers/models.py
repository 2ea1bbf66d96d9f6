"""The models whose kernels are counted."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench import llama_tflite
from bench.compilers.places import ROOT
from bench.llama import LLAMAS
from bench.networks import NETWORKS
from bench.to_tflite import to_tflite
from litegpu.model_builder import ModelBuilder, Quantization


@dataclasses.dataclass(frozen=True)
class Model:
    content: Callable[[], bytes]
    precision: str = "fp32"
    signature: str | None = None


@functools.lru_cache(maxsize=1)
def _network(name: str, int8: bool = False) -> bytes:
    return to_tflite(NETWORKS[name](1), int8)


@functools.lru_cache(maxsize=1)
def _llama(name: str) -> bytes:
    """Two layers and a small vocabulary have the kernels of the whole model."""
    return llama_tflite.to_tflite(dataclasses.replace(LLAMAS[name], layers=2, words=4096))


def _int4_product(rows: int, size: int = 4096, block: int = 32) -> bytes:
    random = np.random.default_rng(0)
    builder = ModelBuilder()
    x = builder.input([rows, size])
    scales = builder.constant(random.uniform(0.01, 0.1, (size, size // block)).astype(np.float16))
    weights = builder.tensor(
        [size, size], "int4", Quantization([]), data=random.bytes(size * size // 2)
    )
    quantization = builder.graph.tensors[weights].quantization
    quantization.zeroPoint = None
    quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    blocks = quantization.details = schema.BlockwiseQuantizationT()
    blocks.scales, blocks.zeroPoints, blocks.blockSize = scales, -1, block
    return builder.build(builder.op("FULLY_CONNECTED", x, weights, None, shape=[rows, size]))


MODELS = {
    "mobilenet_v1": Model(lambda: _network("mobilenet_v1")),
    "mobilenet_v2": Model(lambda: _network("mobilenet_v2")),
    "mobilenet_v2:fp16": Model(lambda: _network("mobilenet_v2"), "fp16"),
    "mobilenet_v2:int8": Model(lambda: _network("mobilenet_v2", int8=True)),
    "resnet50": Model(lambda: _network("resnet50")),
    "resnet50:fp16": Model(lambda: _network("resnet50"), "fp16"),
    "vit_b16": Model(lambda: _network("vit_b16")),
    "vit_b16:fp16": Model(lambda: _network("vit_b16"), "fp16"),
    "text_encoder": Model(lambda: _network("text_encoder")),
    "int4_1_row": Model(lambda: _int4_product(1)),
    "int4_1_row:fp16": Model(lambda: _int4_product(1), "fp16"),
    "int4_4_rows": Model(lambda: _int4_product(4)),
    "int4_4_rows:fp16": Model(lambda: _int4_product(4), "fp16"),
}
MODELS |= {
    f"{name}_{step}{suffix}": Model(functools.partial(_llama, name), precision, signature)
    for name in ("135m", "1b")
    for step, signature in [("prefill", "prefill_128"), ("decode", "decode")]
    for suffix, precision in [("", "fp32"), (":fp16", "fp16")]
}
# Empty where that folder is absent.
PUBLISHED = {
    file.stem: Model(file.read_bytes) for file in sorted(ROOT.parent.glob("shared/models/*.tflite"))
}
MODELS |= PUBLISHED
