"""Times start-up, narrow weights and how costs grow: `python -m bench.costs BACKEND`."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import litegpu
from bench.networks import mobilenet_v2
from bench.to_tflite import to_tflite
from litegpu import comparison, inputs, timing
from litegpu.cli.output import device_line
from litegpu.model_builder import ModelBuilder, Quantization
from litegpu.runner import Cpu, Runner


def _delegate(cache_dir: str = "none", **options: str) -> Any:
    return litegpu.load_delegate(
        backend=sys.argv[1], device="any", fallback="error", cache_dir=cache_dir, **options
    )


def _first_result(cache_dir: str) -> float:
    content = to_tflite(mobilenet_v2())
    start = time.perf_counter()
    runner = Runner(content, _delegate(cache_dir))
    runner(inputs.random_inputs(runner.inputs, 0))
    return time.perf_counter() - start


def _start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The drivers' own caches start empty too.
        environment = os.environ | {"XDG_CACHE_HOME": folder, "POCL_CACHE_DIR": f"{folder}/pocl"}
        for state in ("cold", "warm"):
            command = [sys.executable, "-m", "bench.costs", sys.argv[1], folder]
            seconds = float(
                subprocess.run(command, env=environment, capture_output=True, check=True).stdout
            )
            print(f"MobileNetV2's first result, {state}: {seconds:.2f} s")


def _planning_seconds(nodes: int, delegate: Any) -> float:
    model = ModelBuilder()
    x, step = model.input([4, 4]), model.constant(0.5)
    for index in range(nodes):
        x = model.op("SOFTMAX", x, beta=1.0) if index % 4 == 0 else model.op("ADD", x, step)
    content = model.build(x)
    start = time.perf_counter()
    Runner(content, delegate).interpreter.allocate_tensors()
    return time.perf_counter() - start


def _matrix_vector(int4: bool) -> bytes:
    model, generator = ModelBuilder(), np.random.default_rng(0)
    weights: Any = generator.standard_normal((4096, 4096), np.float32)
    if int4:
        weights = model.tensor(
            [4096, 4096], "int4", Quantization([0.1] * 4096), data=generator.bytes(2**23)
        )
    return model.build(model.op("FULLY_CONNECTED", model.input([1, 4096]), weights, None))


def _compare(title: str, first: bytes, second: bytes) -> None:
    engines = {}
    for name, content in (("first", first), ("second", second)):
        runner = Runner(content, _delegate())
        values = inputs.random_inputs(runner.inputs, 0)
        oracle = Cpu.REFERENCE if values[0].dtype == np.int8 else Cpu.XNNPACK
        if not all(
            v.right for v in comparison.compare(content, runner, None, [values], "fp32", [oracle])
        ):
            raise SystemExit(f"{title}: a result is wrong")
        engines[name] = functools.partial(runner, values)
    a, b = timing.median_milliseconds(engines, 2).values()
    print(f"{title}: {a:.2f} ms / {b:.2f} ms = {a / b:.2f}")


def _top_100(size: int) -> tuple[bytes, list[Any]]:
    model = ModelBuilder()
    values, positions = model.tensor([1, 100]), model.tensor([1, 100], "int32")
    model.node("TOPK_V2", [model.input([1, size]), np.int32(100)], [values, positions])
    scores = np.random.default_rng(0).standard_normal((1, size), np.float32)
    return model.build(values, positions), [scores]


def _scatter(size: int, one_row: bool = False) -> tuple[bytes, list[Any]]:
    model, generator = ModelBuilder(), np.random.default_rng(0)
    operands = model.input([size, 1], "int32"), model.input([size])
    sums = model.op("SCATTER_ND", *operands, np.array([size], np.int32), shape=[size])
    rows = generator.integers(0, 1 if one_row else size, (size, 1), np.int32)
    # Small whole numbers have the same sum in any grouping.
    return model.build(sums), [rows, generator.integers(-9, 10, size).astype(np.float32)]


def _growth(title: str, job: Callable[[int], tuple[bytes, list[Any]]]) -> None:
    engines = {}
    for size in (100_000, 1_000_000):
        content, values = job(size)
        device = functools.partial(Runner(content, _delegate(placement="all")), values)
        host = functools.partial(Runner(content), values)
        if not all(map(np.array_equal, device(), host())):
            raise SystemExit(f"{title}: a result is wrong")
        engines[str(size)] = device
    few, many, on_host = timing.median_milliseconds(engines | {"host": host}, 2).values()
    print(
        f"{title}, a million / 100,000: {many:.2f} ms / {few:.2f} ms = {many / few:.1f}"
        f" (the host takes {on_host:.2f} ms for a million)"
    )


def _growths() -> None:
    _growth("Top 100", _top_100)
    _growth("Scatter", _scatter)
    _growth("Scatter into one row", functools.partial(_scatter, one_row=True))


def main() -> None:
    delegate = _delegate()
    print(device_line(litegpu.report(delegate)["device"]))
    _start_up()
    rounds = [[_planning_seconds(nodes, delegate) for nodes in (6000, 60000)] for _ in range(5)]
    few, many = map(statistics.median, zip(*rounds, strict=True))
    print(f"Planning 60,000 nodes / 6,000: {many:.2f} s / {few:.2f} s = {many / few:.1f}")
    plain = to_tflite(mobilenet_v2())
    _compare("MobileNetV2, batch 10 / batch 1", to_tflite(mobilenet_v2(10)), plain)
    _compare("MobileNetV2, int8 / fp32", to_tflite(mobilenet_v2(), int8=True), plain)
    _compare(
        "4096 x 4096 matrix times a vector, fp32 / int4",
        _matrix_vector(False),
        _matrix_vector(True),
    )
    _growths()


if __name__ == "__main__":
    if len(sys.argv) > 2:
        print(_first_result(sys.argv[2]))
    else:
        main()
