"""Whether a model's outputs on a device are right, and if not, where they go wrong."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from litegpu.check import nodes, oracle
from litegpu.check.dataflow import Dataflow
from litegpu.check.measures import FLOAT_LIMITS, Measure, Verdict, judge, relative_l2
from litegpu.check.nodes import Fault, Probe, judge_calls
from litegpu.check.oracle import Calls, NoOracleError, Recorded, with_float_weights
from litegpu.runner import Array, Cpu, Details, Runner

__all__ = [
    "FLOAT_LIMITS",
    "Comparison",
    "NoOracleError",
    "Verdict",
    "compare",
    "cpu_results",
    "judge",
    "relative_l2",
    "with_float_weights",
]

# Of integers made from floats, as by a cast or a comparison, this share may fall the other way.
_SHARE_AT_A_BOUNDARY = 1e-3


@dataclasses.dataclass
class _Announced:
    calls: Calls
    where: str
    progress: Callable[[str], None]

    def __iter__(self) -> Iterator[Sequence[Array]]:
        for number, inputs in enumerate(self.calls, 1):
            self.progress(f"call {number} on the {self.where}")
            yield inputs


class Comparison:
    """Runs `calls` on a new `runner` and on the CPU, and judges each output by its worst call.

    An output beyond the usual limit may still be right, which `widen_limits` finds out.
    The checks of nodes use the runner's delegate again, or one from `new_delegate`.
    """

    def __init__(
        self,
        content: bytes,
        runner: Runner,
        signature: str | None,
        calls: Calls,
        precision: str,
        oracles: Sequence[Cpu],
        *,
        new_delegate: Callable[[], Any] | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._results = Recorded(map(runner, _Announced(calls, "device", progress)))
        runner.require_device()
        flow, delegate = Dataflow(content, runner.subgraph), runner.delegate
        steps = flow.steps()
        self._outputs: list[Details] = [
            tensor | {"step": steps.get(tensor["index"])} for tensor in runner.outputs
        ]
        self._content = content
        self._probe = Probe(
            flow,
            signature,
            [tensor["index"] for tensor in runner.inputs],
            calls,
            precision,
            oracles,
            new_delegate or (lambda: delegate),
            progress,
        )
        self._expected = oracle.results(
            with_float_weights(content), signature, _Announced(calls, "CPU", progress), oracles
        )
        self.verdicts = self._judge(self._results, self._expected)
        self.nodes_checked = False
        self.wrong_node: Fault | None = None

    @property
    def right(self) -> bool:
        return self.wrong_node is None and all(verdict.right for verdict in self.verdicts)

    def check_nodes(self) -> None:
        if not self.nodes_checked:
            self.wrong_node, self.nodes_checked = nodes.first_wrong_node(self._probe), True

    def settle(self) -> None:
        """Widens the limits, and checks the nodes too where right outputs would prove little.

        That is so when one call's outputs would pass for the next one's.
        """
        self.widen_limits()
        if self.right and any(
            all(verdict.right for verdict in self._judge([one], [following]))
            for one, following in itertools.pairwise(self._expected)
        ):
            self.check_nodes()

    def locate(self) -> Fault | None:
        self.check_nodes()
        return self.wrong_node or nodes.first_departure(self._probe)

    def widen_limits(self) -> None:
        """Gives each output the wider limit that the model allows it, if every node is right."""
        beyond = [i for i, verdict in enumerate(self.verdicts) if not verdict.right]
        if not any(math.isfinite(self.verdicts[i].error) for i in beyond):
            return
        wider = {i: v for i, v in self._excuses(beyond).items() if v.right}
        if wider:
            self.check_nodes()
        for i, verdict in wider.items():
            if self.wrong_node:
                self.verdicts[i].note = f"wrong on the same inputs: {self.wrong_node}"
            else:
                self.verdicts[i] = verdict

    def _judge(self, results: Calls, expected: Calls) -> list[Verdict]:
        return judge_calls(self._outputs, results, expected, self._probe.precision)

    def _excuses(self, beyond: list[int]) -> dict[int, Verdict]:
        """The verdicts on these outputs, with the widest limits that they could have."""
        flow = self._probe.flow
        inexact, chosen = flow.after_float_arithmetic(), flow.chosen()
        excused = {
            i: dataclasses.replace(self.verdicts[i])
            for i in beyond
            if self._outputs[i]["index"] in inexact | chosen
        }

        def allow(i: int, limit: float, note: str) -> None:
            if not excused[i].right and limit > excused[i].limit:
                excused[i].limit, excused[i].note = limit, note

        for i, verdict in excused.items():
            if verdict.measure is Measure.SHARE:
                allow(i, _SHARE_AT_A_BOUNDARY, "a few values lie at a boundary")
        for path in (Cpu.XNNPACK, Cpu.BUILTIN):
            rounded = [i for i in excused if self._outputs[i]["index"] in inexact]
            if any(not excused[i].right for i in rounded) and (spread := self._spread(path)):
                for i in rounded:
                    if spread[i].measure is excused[i].measure and math.isfinite(spread[i].error):
                        allow(i, spread[i].error, "the host's CPU paths differ as much")
        tied = [i for i in excused if self._outputs[i]["index"] in chosen and not excused[i].right]
        if tied and self._only_ties_differ(tied):
            for i in tied:
                allow(i, math.inf, "near ties are ranked in another order")
        return excused

    def _spread(self, path: Cpu) -> list[Verdict] | None:
        """How far another of the host's paths is from the oracle."""
        probe = self._probe
        probe.progress("measuring how far the host's CPU paths are from each other")
        try:
            content = with_float_weights(self._content)
            others = oracle.results(content, probe.signature, probe.calls, [path])
        except NoOracleError:
            return None
        return self._judge(others, self._expected)

    def _only_ties_differ(self, tied: list[int]) -> bool:
        """Whether what is ranked is right, in a run that gives these outputs again."""
        probe, ranked = self._probe, self._probe.flow.ranked()
        if not ranked or not all(verdict.right for verdict in probe.verdicts(ranked)):
            return False
        outputs = [self._outputs[i] for i in tied]
        wanted = [tensor["index"] for tensor in outputs]
        details, again = probe.on_device(probe.with_outputs(list(dict.fromkeys(wanted + ranked))))
        order = [tensor["index"] for tensor in details]
        repeats = judge_calls(
            outputs,
            ([call[i] for i in tied] for call in self._results),
            ([call[order.index(tensor)] for tensor in wanted] for call in again),
            probe.precision,
        )
        return all(verdict.right for verdict in repeats)


def compare(
    content: bytes,
    runner: Runner,
    signature: str | None,
    calls: Calls,
    precision: str,
    oracles: Sequence[Cpu],
) -> list[Verdict]:
    """The verdict on each output."""
    comparison = Comparison(content, runner, signature, calls, precision, oracles)
    comparison.widen_limits()
    return comparison.verdicts


def cpu_results(
    content: bytes, signature: str | None, calls: Calls, paths: Sequence[Cpu]
) -> list[list[Array]]:
    """The results of the first of `paths` that can run the model."""
    return list(oracle.results(content, signature, calls, paths))
