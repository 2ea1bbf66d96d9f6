"""Models with resource variables."""

import numpy as np

from litegpu.model_builder import ModelBuilder
from support import SAME, floats


class Stateful(ModelBuilder):
    def initialize(self, **values):
        """Adds the subgraph that sets variables once, and gives its index."""
        start = Stateful(self)
        for name, value in values.items():
            start.assign(name, value)
        self.call_once(start.index)
        return start.index

    def call_once(self, index):
        self.node("CALL_ONCE", [], [], init_subgraph_index=index)

    def tensor_like(self, other):
        tensor = self.tensor(other.shape)
        self.graph.tensors[tensor].type = other.type
        return tensor

    def input_like(self, other):
        self.graph.inputs.append(self.tensor_like(other))
        return self.graph.inputs[-1]

    def handle(self, name):
        return self.op("VAR_HANDLE", shape=[], dtype="resource", shared_name=name, container="")

    def read(self, name, shape, dtype="float32"):
        return self.op("READ_VARIABLE", self.handle(name), shape=shape, dtype=dtype)

    def assign(self, name, value):
        self.node("ASSIGN_VARIABLE", [self.handle(name), value], [])


def streaming_convolution(channels=4, width=1):
    """Each call takes two rows of a stream, and remembers the last three. It also counts calls."""
    model, row = Stateful(), [width, channels]
    model.initialize(past=floats(1, 3, *row), calls=np.int32(0))
    x = model.input([1, 2, *row])
    window = model.op(
        "CONCATENATION", model.read("past", [1, 3, *row]), x, axis=1, shape=[1, 5, *row]
    )
    weights = floats(channels, 3, 1, channels) / channels
    y = model.op("CONV_2D", window, weights, floats(channels), activation="RELU6", **SAME)
    model.assign("past", model.op("SLICE", y, [0, 2, 0, 0], [1, 3, *row], shape=[1, 3, *row]))
    calls = model.op("ADD", model.read("calls", [], "int32"), np.int32(1), dtype="int32")
    model.assign("calls", calls)
    return model.build(y, calls, signature="step")


def running_sum(size=4, more=None):
    """`add` adds its input to a sum and gives the first elements. `set` replaces the sum.

    `more` may add to a third signature.
    """
    add = Stateful()
    start = add.initialize(sum=np.ones(size, np.float32))
    total = add.op("ADD", add.read("sum", [size]), add.input([1]))
    add.assign("sum", total)
    add.finish(add.op("SLICE", total, [0], [4], shape=[4]), signature="add")
    other = Stateful(add)
    other.call_once(start)
    before = other.op("SLICE", other.read("sum", [size]), [0], [4], shape=[4])
    other.assign("sum", other.op("TILE", other.input([1]), [size], shape=[size]))
    if more:
        third = Stateful(add)
        third.call_once(start)
        third.finish(more(third), signature="third")
    return other.build(before, signature="set")
