"""Seeded random programs. All their values are small integers, so every path must agree exactly."""

import dataclasses
import random

import numpy as np

from bench.loops import call, while_loop
from litegpu import model_file
from litegpu.model_builder import Quantization, type_code
from streams import Stateful
from support import SAME

ROW = [4, 4, 4]
ROW_SIZE = 64
MOST_ROWS = 3


def integers(shape, seed):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def wrapped(graph, x, shape):
    """Brings any number back to an integer from -3 to 3."""
    positive = graph.op("FLOOR_MOD", graph.op("ROUND", x, shape=shape), 7.0, shape=shape)
    return graph.op("SUB", positive, 3.0, shape=shape)


class Signature:
    """Each step makes a tensor of `shape` from one or two others."""

    def __init__(self, graph, rows, choose):
        self.graph, self.shape, self.choose = graph, [rows, *ROW], choose
        self.flat = [max(rows * ROW_SIZE, -1)]
        self.selections = []

    def op(self, name, *inputs, **options):
        return self.graph.op(name, *inputs, **{"shape": self.shape} | options)

    def reshaped(self, x, shape):
        return self.op("RESHAPE", x, shape, shape=shape)

    def total(self, x, rank=4):
        return self.op("SUM", x, list(range(rank)), shape=[])

    def arithmetic(self, x, y):
        return self.op(self.choose.choice(["ADD", "SUB", "MUL", "MAXIMUM"]), x, y)

    def transposition(self, x, _):
        return self.op("TRANSPOSE", x, [0, 3, 1, 2])

    def convolution(self, x, _):
        weights = integers([4, 3, 3, 4], self.choose.randrange(9))
        return self.op("CONV_2D", x, weights, integers([4], 0), **SAME)

    def product(self, x, y):
        return self.op("BATCH_MATMUL", x, y)

    def quantised(self, x, y):
        int8 = {"dtype": "int8", "quantization": Quantization([1.0], [5])}
        x, y = (self.op("QUANTIZE", one, **int8) for one in (x, y))
        return self.op("DEQUANTIZE", self.op("ADD", x, y, version=2, **int8), version=2)

    def on_the_cpu(self, x, _):
        return self.op("CAST", self.op("CAST", x, dtype="float64"))

    def variable(self, x, y):
        name = self.choose.choice("ab")
        before = self.graph.read(name, ROW)
        rows = self.op("SUM", x, [0], shape=ROW)
        self.graph.assign(name, wrapped(self.graph, self.op("ADD", rows, before, shape=ROW), ROW))
        return self.op("ADD", y, before)

    def selection(self, x, y):
        flat = self.reshaped(x, self.flat)
        mask = self.op("GREATER", flat, 0.0, shape=self.flat, dtype="bool")
        places = self.op("WHERE", mask, shape=[-1, 1], dtype="int64")
        self.selections.append(self.op("GATHER_ND", flat, places, shape=[-1]))
        return self.op("ADD", y, self.total(self.selections[-1], 1))

    def unique(self, x, _):
        values, positions = self.graph.tensor([-1]), self.graph.tensor(self.flat, "int32")
        self.graph.node(
            "UNIQUE", [self.reshaped(x, self.flat)], [values, positions], idx_out_type=2
        )
        gathered = self.op("GATHER", values, positions, shape=self.flat)
        return self.op("NEG", self.reshaped(gathered, self.shape))

    def _part(self, op):
        """For a subgraph, which may have a node that stays on the CPU."""
        leaves = self.choose.random() < 0.2

        def part(graph, x, y):
            inner = Signature(graph, self.shape[0], self.choose)
            result = inner.op(op, inner.on_the_cpu(x, y) if leaves else x, y)
            return wrapped(graph, result, self.shape)

        return part

    def loop(self, x, y):
        part, limit = self._part("ADD"), self.graph.constant(np.int32(3))
        if self.choose.random() < 0.5:
            left = self.op("FLOOR_MOD", self.total(x), 4.0, shape=[])
            limit = self.op("CAST", left, shape=[], dtype="int32")

        def condition(graph, i, limit, *_):
            return graph.op("LESS", i, limit, dtype="bool")

        def body(graph, i, limit, x, y):
            return graph.op("ADD", i, np.int32(1), dtype="int32"), limit, part(graph, x, y), y

        return while_loop(self.graph, [np.int32(0), limit, x, y], condition, body)[2]

    def branch(self, x, y):
        positive = self.op("GREATER", self.total(x), 0.0, shape=[], dtype="bool")
        sides = [call(self.graph, self._part(op), [x, y]) for op in ("MUL", "SUB")]
        return self.op(
            "IF", positive, x, y, then_subgraph_index=sides[0], else_subgraph_index=sides[1]
        )

    STEPS = (
        *(arithmetic, transposition, convolution, product, quantised, on_the_cpu),
        *(variable, selection, unique, loop, branch),
    )

    def build(self, name):
        """Inputs are flat. So is the first output, which may be the second input's next value."""
        choose = self.choose
        tensors = [self.reshaped(self.graph.input(self.flat), self.shape) for _ in range(2)]
        for flat in self.graph.graph.inputs:
            self.graph.graph.tensors[flat].shape = [2 * ROW_SIZE]
        outputs = []
        for _ in range(choose.randint(1, 5)):
            step = choose.choice(self.STEPS)
            result = step(self, tensors[-1], choose.choice(tensors))
            tensors.append(wrapped(self.graph, result, self.shape))
            outputs += tensors[-1:] * (choose.random() < 0.25)
        state = self.op(
            "NEG", self.reshaped(choose.choice(tensors[1:]), self.flat), shape=self.flat
        )
        outputs = dict.fromkeys([state, *outputs, self.op("MUL", tensors[-1], tensors[1])])
        self.graph.finish(*outputs, *self.selections[: choose.randint(0, 1)], signature=name)


@dataclasses.dataclass
class Program:
    content: bytes
    # Each signature's name, in their order, and whether its shapes are dynamic.
    dynamic: dict[str, bool]
    # A signature's name and its inputs. If the second is missing, the state is fed back.
    calls: list[tuple[str, list[np.ndarray]]]


def program(seed):
    choose = random.Random(seed)
    first, dynamic = Stateful(), {}
    start = first.initialize(a=integers(ROW, 1), b=integers(ROW, 2))
    for name in ["first", "second"][: choose.randint(1, 2)]:
        graph = first if name == "first" else Stateful(first)
        if graph is not first:
            graph.call_once(start)
        dynamic[name] = choose.random() < 0.4
        Signature(graph, -1 if dynamic[name] else 2, choose).build(name)
        if not any(tensor.type == type_code("resource") for tensor in graph.graph.tensors):
            del graph.graph.operators[0]
    calls = []
    for number in range(5):
        name = choose.choice(list(dynamic))
        size = ROW_SIZE * (choose.choice([2, MOST_ROWS]) if dynamic[name] else 2)
        feeds_back = not dynamic[name] and name in dict(calls) and choose.random() < 0.7
        calls.append((name, [integers(size, [seed, number, i]) for i in range(2 - feeds_back)]))
    return Program(model_file.pack(first.model), dynamic, calls)
