"""How planning grows with a model: `python -m bench.planning [NODES]`. It needs no driver."""

import sys
import time
from collections.abc import Callable

import numpy as np

import litegpu
from litegpu.cli.output import print_table
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner

_WIDTH = 16
_GROWTH = 10
_RUNS = 3


def _layer(model: ModelBuilder, x: int) -> int:
    weights = np.random.default_rng(x).standard_normal((_WIDTH, _WIDTH), np.float32)
    return model.op("TANH", model.op("FULLY_CONNECTED", x, weights, None))


def chain(nodes: int) -> bytes:
    model = ModelBuilder()
    x = model.input([32, _WIDTH])
    for _ in range(nodes // 3):
        x = model.op("ADD", x, _layer(model, x))
    return model.build(x)


def partitions(nodes: int) -> bytes:
    """Every third node stays on the CPU."""
    model = ModelBuilder()
    x = model.input([32, _WIDTH])
    rows = model.constant(np.arange(32, dtype=np.int32))
    for _ in range(nodes // 3):
        outputs = [model.tensor([32, _WIDTH]), model.tensor([32], "uint8")]
        model.node("HASHTABLE_LOOKUP", [rows, rows, _layer(model, x)], outputs)
        x = outputs[0]
    return model.build(x)


def cpu_seconds(content: bytes) -> float:
    delegate = litegpu.load_delegate(target="rtx3060", placement="all", fallback="error")
    start = time.process_time()
    runner = Runner(content, delegate, cpu=Cpu.BUILTIN)
    runner.allocate()
    return time.process_time() - start


def _row(build: Callable[[int], bytes], nodes: int) -> list[object]:
    small, large = (
        min(cpu_seconds(content) for _ in range(_RUNS))
        for content in (build(nodes), build(_GROWTH * nodes))
    )
    return [build.__name__, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}"]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 900
    print_table(
        ["model", f"CPU s, {count} nodes", f"{_GROWTH * count} nodes", "ratio"],
        [_row(build, count) for build in (chain, partitions)],
    )
