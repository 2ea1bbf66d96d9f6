"""Runs models through CompiledModel, and has two with state."""

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.tensor_buffer import TensorBuffer

import litegpu
from litegpu._library import environment_of
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Runner
from support import BUILD, delegate, floats

GPU_AND_CPU = HardwareAccelerator.GPU | HardwareAccelerator.CPU
CACHE = (2, 32, 32)


def environment(backend, library="liblitegpu.so", **options):
    return environment_of(delegate(backend, library, **options), str(BUILD / library))


class Compiled:
    """One signature with a set of buffers. With no environment, it runs on the CPU."""

    def __init__(self, content, environment=None, signature=0):
        self.delegate = environment and environment.delegate
        self.model = CompiledModel.from_buffer(
            content,
            environment=environment,
            hardware_accel=GPU_AND_CPU if environment else HardwareAccelerator.CPU,
        )
        self.select(signature)

    def select(self, signature):
        self.signature = signature
        self.inputs = self.model.create_input_buffers(signature)
        self.outputs = self.model.create_output_buffers(signature)

    def run(self, *values):
        """Writes the first inputs."""
        for buffer, value in zip(self.inputs, values, strict=False):
            buffer.write(value)
        self.model.run_by_index(self.signature, self.inputs, self.outputs)

    def __call__(self, values):
        self.run(*values)
        return [read(buffer) for buffer in self.outputs]

    def copied(self):
        """The bytes of resident buffers that have gone in, and that have come out."""
        state = litegpu.report(self.delegate)
        return np.array([state["resident_copied_in_bytes"], state["resident_copied_out_bytes"]])


class CompiledRunner(Runner):
    """For `comparison`. The interpreter only describes the tensors."""

    def __init__(self, content, environment, signature):
        super().__init__(content, signature=signature)
        self.compiled = Compiled(content, environment)
        self.delegate, model = self.compiled.delegate, self.compiled.model
        self.compiled.select(model.get_signature_index(signature) if signature else 0)
        self.ports = model.get_signature_by_index(self.compiled.signature)

    def __call__(self, inputs):
        given = dict(zip(self.input_names, inputs, strict=True))
        results = self.compiled([given[name] for name in self.ports["inputs"]])
        return [results[self.ports["outputs"].index(name)] for name in self.output_names]


def read(buffer):
    details = buffer.get_tensor_details()
    shape = details["shape"]
    return buffer.read(int(np.prod(shape)), np.dtype(details["dtype"])).reshape(shape)


class Guarded:
    """A buffer in the application's memory, with a canary behind it."""

    CANARY = 0xA5

    def __init__(self, shape, dtype=np.float32):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = np.full(size + 65536, self.CANARY, np.uint8)
        memory = memory[-memory.ctypes.data % 64 :]
        self.values, self._behind = memory[:size].view(dtype).reshape(shape), memory[size:]
        self.buffer = TensorBuffer.create_from_host_memory(self.values)

    def intact(self):
        return (self._behind == self.CANARY).all()


def on_cpu(content, *values):
    return Runner(content)(values)


def lines(capfd):
    return [line for line in capfd.readouterr().err.splitlines() if "litegpu:" in line]


def dense(model, x, seed):
    weights = floats(32, 32, seed=seed) / 4
    return model.op("FULLY_CONNECTED", x, weights, None, keep_num_dims=True)


def cache_model(axis=1, also_reads="the new cache"):
    """(x, starts, cache) -> (sums, cache), with a row of two layers' result put in the cache."""
    model = ModelBuilder()
    x, starts, cache = model.input([2, 1, 32]), model.input([3], "int32"), model.input(CACHE)
    row = dense(model, dense(model, x, 1), 2)
    if axis == 2:
        row = model.op("RESHAPE", row, [2, 32, 1], shape=[2, 32, 1])
    updated = model.op("DYNAMIC_UPDATE_SLICE", cache, row, starts)
    summed = updated if also_reads == "the new cache" else cache
    return model.build(model.op("SUM", summed, [1], shape=[2, 32]), updated)


def token(step, axis=1):
    starts = np.zeros(3, np.int32)
    starts[axis] = step * 9 - 3  # The first and the fifth are out of range.
    return floats(2, 1, 32, seed=step), starts


def state_model():
    """(x, state) -> (the old state, a new one whose every element depends on all of the old)."""
    model = ModelBuilder()
    x, state = model.input([8, 32]), model.input([8, 32])
    old = model.op("RESHAPE", state, [256], shape=[256])
    return model.build(
        old, model.op("ADD", dense(model, dense(model, x, 1), 2), dense(model, state, 3))
    )


def with_state(content, environment):
    """The last output is bound to the last input's buffer."""
    compiled = Compiled(content, environment)
    compiled.outputs[-1] = compiled.inputs[-1]
    return compiled
