"""An engine is timed only once it has given the right answers to two different inputs."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from bench.networks import Network
from litegpu import comparison
from litegpu.inputs import random_inputs
from litegpu.runner import Array, Cpu, Runner

# Smaller probabilities are beyond what an engine's fp16 output can hold.
_LEAST_PROBABILITY = 1e-7
# XNNPACK rounds int8 in its own way, and ends many steps from the reference kernels.
_LOOSE_INT8_LIMIT = 0.08


Run = Callable[[Sequence[Array]], Sequence[Array]]


class WrongResultError(Exception):
    pass


def sample_input(network: Network, seed: int) -> Array:
    """Noise on a tint. Plain noise would give seeded networks nearly one answer for all seeds."""
    generator, shape = np.random.default_rng(seed), network.shape(0)
    tint = generator.uniform(0.3, 1, [shape[0], *[1] * (len(shape) - 2), shape[-1]])
    return np.asarray((generator.uniform(-1, 1, shape) + (-1) ** seed * tint) / 2, np.float32)


def _centred(logits: Array) -> Array:
    return np.asarray(logits - logits.mean(-1, keepdims=True))


def _logits(probabilities: Array) -> Array:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


@dataclasses.dataclass
class _Answer:
    given: Array
    outputs: list[Array]


class Checker:
    """For an int8 `content`, whose last output must be the dequantised logits, or a float one."""

    def __init__(self, network: Network, content: bytes, precision: str) -> None:
        self._precision = precision
        self._classifies = network.layers[-1].kind == "softmax"
        oracle = Runner(content, cpu=Cpu.REFERENCE if precision == "int8" else Cpu.XNNPACK)
        self._outputs = oracle.outputs
        inputs = [sample_input(network, seed) for seed in range(2)]
        if precision == "int8":
            scale, zero_point = oracle.inputs[0]["quantization"]
            inputs = [(x / scale + zero_point).round().clip(-128, 127).astype("i1") for x in inputs]
            logits = oracle.interpreter._get_ops_details()[-1]["inputs"][0]
            details = oracle.interpreter._get_tensor_details(logits, 0)
            self._outputs[-1]["step"] = details["quantization"][0]
        self._answers = [_Answer(x, oracle([x])) for x in inputs]
        first, second = (answer.outputs for answer in self._answers)
        if not all(self._fault(first, second, "fp16", exact) for exact in (True, False)):
            raise RuntimeError("the check cannot fail: one input's answer passes for another's")

    @property
    def inputs(self) -> list[Array]:
        return [self._answers[0].given]

    def check(self, run: Run, precision: str, exact_integers: bool = True) -> None:
        """`precision` is the engine's. TF32 has the digits of fp16, and so gets its limit."""
        limit = "fp16" if precision == "tf32" or self._precision == "fp16" else "fp32"
        for answer in self._answers:
            if fault := self._fault(run([answer.given]), answer.outputs, limit, exact_integers):
                raise WrongResultError(f"its result is wrong: {fault}")

    def _fault(
        self, outputs: Sequence[Array], expected: list[Array], precision: str, exact: bool
    ) -> str | None:
        outputs = [got.reshape(want.shape) for got, want in zip(outputs, expected, strict=True)]
        if self._precision == "int8" and not exact:
            return _logit_fault(outputs[-1], expected[-1], _LOOSE_INT8_LIMIT)
        for output in zip(self._outputs, outputs, expected, strict=True):
            if not (verdict := comparison.judge(*output, precision)).right:
                return f"{verdict.measure} {verdict.error:.3g}"
        if self._classifies and self._precision != "int8":
            limit = comparison.FLOAT_LIMITS[precision]
            return _logit_fault(_logits(outputs[0]), _logits(expected[0]), limit)
        return None


class FileChecker:
    """For any model, on random inputs. litegpu is judged as `litegpu verify` judges it."""

    def __init__(self, content: bytes, precision: str) -> None:
        self._content, self._precision = content, precision
        ports = Runner(content, cpu=Cpu.BUILTIN)
        self._outputs = ports.outputs
        self._calls = [random_inputs(ports.inputs, seed) for seed in range(2)]

    @property
    def inputs(self) -> list[Array]:
        return self._calls[0]

    def check(self, run: Run, precision: str, exact_integers: bool = True) -> None:
        """XNNPACK, with no `exact_integers`, is one of the host's own paths, and is trusted."""
        oracles = [Cpu.REFERENCE, Cpu.XNNPACK]
        if not exact_integers:
            run(self.inputs)
            return
        if isinstance(run, Runner):
            verdicts = comparison.compare(
                self._content, run, None, self._calls, self._precision, oracles
            )
        else:
            content = comparison.with_float_weights(self._content)
            expected = comparison.cpu_results(content, None, self._calls, oracles)
            verdicts = [
                comparison.judge(tensor, got.reshape(want.shape), want, self._precision)
                for inputs, wanted in zip(self._calls, expected, strict=True)
                for tensor, got, want in zip(self._outputs, run(inputs), wanted, strict=True)
            ]
        if wrong := next((verdict for verdict in verdicts if not verdict.right), None):
            raise WrongResultError(f"its result is wrong: {wrong.measure} {wrong.error:.3g}")


def _logit_fault(logits: Array, expected: Array, limit: float) -> str | None:
    """Near-uniform probabilities are mostly their mean, which says nothing about the input."""
    error = comparison.relative_l2(_centred(logits), _centred(expected))
    return None if error <= limit else f"centred logits, relative L2 {error:.3g}"
