"""Times models with loops or several partitions under the default placement, beside the host alone.

python -m bench.loops [FILE_OR_FOLDER...] [--backend opencl] [--seconds 1]
"""

import argparse
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import litegpu
from litegpu import inputs, model_file, timing
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner

MOST_RATIO = 1.5
# Steps, batch, inputs and units: from a loop that cannot pay to one that does on a GPU.
LSTMS = [(100, 1, 16, 32), (50, 1, 256, 512), (50, 16, 128, 256), (20, 128, 512, 512)]

Part = Callable[..., Any]


def call(model: ModelBuilder, part: Part, like: Sequence[int]) -> int:
    """Adds a subgraph that is `part(graph, *arguments)`, and gives its index."""
    graph = ModelBuilder(model)
    for tensor in like:
        graph.input()
        graph.graph.tensors[-1] = copy_of(model, tensor)
    results = part(graph, *graph.graph.inputs)
    graph.finish(*(results if isinstance(results, Sequence) else [results]))
    return graph.index


def copy_of(model: ModelBuilder, tensor: int) -> Any:
    source = model.graph.tensors[tensor]
    copy = type(source)()
    vars(copy).update(vars(source), buffer=0)
    return copy


def while_loop(model: ModelBuilder, state: Sequence[Any], condition: Part, body: Part) -> list[int]:
    """Adds a WHILE. Its state has tensors, or the values of constants."""
    first = [x if type(x) is int else model.constant(x) for x in state]
    last = list(range(len(model.graph.tensors), len(model.graph.tensors) + len(first)))
    model.graph.tensors += [copy_of(model, tensor) for tensor in first]
    parts = [call(model, part, first) for part in (condition, body)]
    model.node("WHILE", first, last, cond_subgraph_index=parts[0], body_subgraph_index=parts[1])
    return last


def with_row(graph: ModelBuilder, rows: int, index: int, row: int) -> int:
    """rows[index] = row, as the converter spells it."""

    def along_first_axis(position: int, rest: int) -> int:
        position = graph.op("RESHAPE", position, [1], shape=[1], dtype="int32")
        return graph.op("CONCATENATION", position, [rest, rest], shape=[3], dtype="int32")

    behind = along_first_axis(graph.op("ADD", index, np.int32(1), dtype="int32"), 0)
    head = graph.op("SLICE", rows, [0, 0, 0], along_first_axis(index, -1), shape=[-1] * 3)
    tail = graph.op("SLICE", rows, behind, [-1, -1, -1], shape=[-1] * 3)
    shape = [1, *graph.shape(row)]
    row = graph.op("RESHAPE", row, shape, shape=shape)
    return graph.op("CONCATENATION", head, row, tail, shape=graph.shape(rows))


def lstm(steps: int, batch: int, features: int, units: int) -> bytes:
    """A Keras LSTM that returns its sequence, as it is converted, with seeded weights."""
    random = np.random.default_rng(0)

    def weights(*shape: int) -> Any:
        return (random.uniform(-1, 1, shape) / np.sqrt(shape[-1])).astype(np.float32)

    def condition(graph: ModelBuilder, step: int, *_: int) -> int:
        return graph.op("LESS", step, np.int32(steps), dtype="bool")

    def body(graph: ModelBuilder, step: int, rows: int, h: int, c: int, xs: int) -> list[int]:
        wide = [batch, 4 * units]
        x = graph.op("GATHER", xs, step, shape=[batch, features])
        x = graph.op("FULLY_CONNECTED", x, weights(4 * units, features), None, shape=wide)
        h = graph.op("FULLY_CONNECTED", h, weights(4 * units, units), None, shape=wide)
        sums = graph.op("ADD", graph.op("ADD", x, h), weights(4 * units))
        gates = [graph.tensor([batch, units]) for _ in range(4)]
        graph.node("SPLIT", [np.int32(1), sums], gates, num_splits=4)
        enter, keep, show = (graph.op("LOGISTIC", gates[i]) for i in (0, 1, 3))
        new = graph.op("MUL", enter, graph.op("TANH", gates[2]))
        c = graph.op("ADD", graph.op("MUL", keep, c), new)
        h = graph.op("MUL", show, graph.op("TANH", c))
        after = graph.op("ADD", step, np.int32(1), dtype="int32")
        return [after, with_row(graph, rows, step, h), h, c, xs]

    model = ModelBuilder()
    zeros = np.zeros((steps, batch, units), np.float32)
    state = [np.int32(0), zeros, zeros[0], zeros[0], model.input([steps, batch, features])]
    return model.build(while_loop(model, state, condition, body)[1])


def models(paths: Sequence[Path]) -> Iterator[tuple[str, bytes, list[Any] | None]]:
    """With the inputs that lie beside a file, if any do."""
    for sizes in LSTMS:
        yield "lstm " + "x".join(map(str, sizes)), lstm(*sizes), None
    for path in paths:
        for file in sorted(path.rglob("*.tflite")) if path.is_dir() else [path]:
            values = None
            if file.with_suffix(".npz").exists():
                with np.load(file.with_suffix(".npz")) as data:
                    values = [data[f"in{i}"] for i in range(len(data)) if f"in{i}" in data]
            yield file.stem, file.read_bytes(), values


def is_divided(content: bytes) -> bool:
    """Whether it has a loop, or a node that stays on the CPU. This compiles nothing."""
    model = model_file.unpack(content)
    ops = {model_file.op_name(model, node) for g in model.subgraphs for node in g.operators or []}
    plugin = litegpu.load_delegate(target="rtx3060", placement="all", fallback="error")
    runner = Runner(content, plugin)
    nodes = [
        node for graph in litegpu.report(runner.delegate)["subgraphs"] for node in graph["nodes"]
    ]
    return "WHILE" in ops or any(node["partition"] is None for node in nodes)


def compare(
    content: bytes, values: list[Any] | None, backend: str, seconds: float
) -> tuple[float, str]:
    host = Runner(content, threads=2)
    values = values or inputs.random_inputs(host.inputs, 0)
    host(values)
    ours = Runner(content, litegpu.load_delegate(backend=backend, device="any"), threads=2)
    ours(values)
    engines = {"host": host, "ours": ours}
    times = timing.median_milliseconds(
        {name: functools.partial(runner, values) for name, runner in engines.items()}, seconds
    )
    graphs = litegpu.report(ours.delegate)["subgraphs"]
    taken = sum(bool(partition["stages"]) for graph in graphs for partition in graph["partitions"])
    ratio = times["ours"] / times["host"]
    return ratio, f"{times['host']:.3f} | {times['ours']:.3f} | {ratio:.2f} | {taken}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--backend", default="opencl", choices=["opencl", "vulkan"])
    parser.add_argument("--seconds", type=float, default=1)
    arguments = parser.parse_args()
    print("| Model | Host, ms | litegpu, ms | Ratio | Partitions on the device |")
    print("|---|--:|--:|--:|--:|")
    worst = 0.0
    for name, content, values in models(arguments.paths):
        try:
            if not is_divided(content):
                continue
            ratio, cells = compare(content, values, arguments.backend, arguments.seconds)
        except (RuntimeError, ValueError) as error:
            print(f"{name} was not timed: {str(error).partition('.')[0]}", file=sys.stderr)
            continue
        print(f"| {name} | {cells} |", flush=True)
        worst = max(worst, ratio)
    print(f"\nThe highest ratio is {worst:.2f}; the limit is {MOST_RATIO}.")
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
