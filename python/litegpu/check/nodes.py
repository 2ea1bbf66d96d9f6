"""Checks a model's nodes one by one, and finds the one that is at fault."""

import bisect
import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from litegpu import model_file
from litegpu.check import oracle
from litegpu.check.dataflow import Dataflow
from litegpu.check.measures import Measure, Verdict, judge, worst
from litegpu.check.oracle import Calls, Recorded
from litegpu.runner import Cpu, Details, Runner

# How many elements the nodes that are checked together may read and write.
_BATCH_ELEMENTS = 4 << 20


@dataclasses.dataclass
class Fault:
    node: int
    op: str
    verdict: Verdict

    def __str__(self) -> str:
        return (
            f"node {self.node} ({self.op}), tensor {self.verdict.output!r}, "
            f"{self.verdict.measure} {self.verdict.error:.3g}"
        )


@dataclasses.dataclass
class Probe:
    """Runs changed copies of one signature, on the device and on the CPU."""

    flow: Dataflow
    signature: str | None
    # The tensors that each call gives values for.
    inputs: list[int]
    calls: Calls
    precision: str
    oracles: Sequence[Cpu]
    new_delegate: Callable[[], Any]
    progress: Callable[[str], None]

    def on_device(self, content: bytes) -> tuple[list[Details], Recorded]:
        runner = Runner(content, self.new_delegate(), cpu=Cpu.BUILTIN, signature=self.signature)
        return runner.outputs, Recorded(map(runner, self.calls))

    def with_outputs(self, tensors: list[int], nodes: int | None = None) -> bytes:
        return model_file.with_outputs(self.flow.model, tensors, self.flow.subgraph, nodes)

    def verdicts(self, tensors: list[int], nodes: int | None = None) -> list[Verdict]:
        """How right these tensors are, when the model or its first `nodes` nodes run."""
        content = self.with_outputs(tensors, nodes)
        outputs, results = self.on_device(content)
        content = oracle.with_float_weights(content)
        expected = oracle.results(content, self.signature, self.calls, self.oracles)
        return judge_calls(outputs, results, expected, self.precision)


def judge_calls(
    outputs: list[Details], results: Calls, expected: Calls, precision: str
) -> list[Verdict]:
    """The worst verdict of each output over all calls."""
    each_call = [
        [judge(*output, precision) for output in zip(outputs, got, want, strict=True)]
        for got, want in zip(results, expected, strict=True)
    ]
    return [worst(verdicts) for verdicts in zip(*each_call, strict=True)]


def first_wrong_node(probe: Probe) -> Fault | None:
    """The first node whose result on the device is not the CPU's for the very same inputs.

    No error passes from node to node, so the usual limits hold however ill-conditioned the model.
    """
    for batch in _batches(probe.flow):
        probe.progress(f"checking each node: {batch[0]} of {len(probe.flow.nodes)}")
        if fault := _check_batch(probe, batch):
            return fault
    return None


def _batches(flow: Dataflow) -> Iterator[list[int]]:
    varying = flow.varying()
    batch: list[int] = []
    elements = 0
    for index, node in enumerate(flow.nodes):
        if varying.isdisjoint(node.outputs) or not flow.stands_alone(node):
            continue
        batch.append(index)
        shapes = (flow.graph.tensors[t].shape for t in node.inputs + node.outputs if t in varying)
        elements += sum(math.prod(map(int, shape)) for shape in shapes if shape is not None)
        if elements >= _BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def _check_batch(probe: Probe, batch: list[int]) -> Fault | None:
    flow = probe.flow
    varying = flow.varying()
    nodes = [flow.nodes[index] for index in batch]
    read = sorted({t for node in nodes for t in node.inputs if t in varying})
    written = [t for node in nodes for t in node.outputs]
    # The model's inputs are taken from the calls, or a device that is a call behind would pass.
    exposed = sorted({*read, *written} - set(probe.inputs))
    details, values = probe.on_device(probe.with_outputs(exposed))
    position = {t: i for i, t in enumerate([d["index"] for d in details] + probe.inputs)}

    def only(tensors: list[int]) -> Calls:
        for results, given in zip(values, probe.calls, strict=True):
            yield [[*results, *given][position[t]] for t in tensors]

    apart = oracle.with_float_weights(_apart(flow, batch, read, written))
    inputs, outputs = Recorded(only(read)), [details[position[t]] for t in written]

    def against(paths: Sequence[Cpu]) -> list[Verdict]:
        expected = oracle.results(apart, None, inputs, paths)
        return judge_calls(outputs, only(written), expected, probe.precision)

    wrong = {t: v for t, v in zip(written, against(probe.oracles), strict=True) if not v.right}
    # The reference kernels add long sums in one float, and are then the least exact.
    for path in (Cpu.XNNPACK, Cpu.BUILTIN):
        if any(verdict.measure is Measure.RELATIVE_L2 for verdict in wrong.values()):
            for t, verdict in zip(written, against([path, *probe.oracles]), strict=True):
                if verdict.right and verdict.measure is Measure.RELATIVE_L2:
                    wrong.pop(t, None)
    for index, node in zip(batch, nodes, strict=True):
        if faults := [wrong[t] for t in node.outputs if t in wrong]:
            return Fault(index, flow.op(node), faults[0])
    return None


def _apart(flow: Dataflow, batch: list[int], read: list[int], written: list[int]) -> bytes:
    """A model of these nodes, in which each takes what it reads from an input of the model."""
    model = model_file.editable(flow.model)
    graph = model.subgraphs[flow.subgraph]
    stand_in = {t: len(graph.tensors) + i for i, t in enumerate(read)}
    graph.tensors += [graph.tensors[t] for t in read]

    nodes = [copy.copy(flow.nodes[index]) for index in batch]
    for node in nodes:
        node.inputs = [stand_in.get(t, t) for t in node.inputs]
    # Nodes such as DEQUANTIZE may compute the weights.
    needed = {t for node in nodes for t in node.inputs}
    for node in reversed(flow.nodes):
        if not needed.isdisjoint(node.outputs):
            nodes.insert(0, node)
            needed.update(node.inputs)

    alone = copy.copy(graph)
    alone.operators, alone.inputs, alone.outputs = nodes, list(stand_in.values()), written
    # No node calls the first subgraph, so its place is free.
    model.subgraphs[0], model.signatureDefs, model.metadata = alone, [], None
    return model_file.repack(model)


def first_departure(probe: Probe) -> Fault | None:
    """The first node with which the model departs from the CPU, for faults of fused nodes.

    It bisects on how many nodes run, which keeps the fusion of those that do.
    """
    flow = probe.flow
    varying = flow.varying()
    last_read = {t: i for i, node in enumerate(flow.nodes) for t in node.inputs}
    last_read.update(dict.fromkeys(flow.graph.outputs, len(flow.nodes)))
    writer = {
        t: i
        for i, node in enumerate(flow.nodes)
        for t in node.outputs
        if t in varying and model_file.holds_numbers(flow.graph.tensors[t])
    }
    found: dict[int, Verdict] = {}

    def departs(last: int) -> bool:
        probe.progress(f"running the first {last + 1} of {len(flow.nodes)} nodes")
        alive = [t for t, i in writer.items() if i == last or i < last < last_read.get(t, 0)]
        for verdict in probe.verdicts(alive, last + 1) if alive else []:
            if not verdict.right:
                found[last] = verdict
        return last in found

    first = bisect.bisect_left(range(len(flow.nodes)), True, key=departs)
    return Fault(first, flow.op(flow.nodes[first]), found[first]) if first in found else None
