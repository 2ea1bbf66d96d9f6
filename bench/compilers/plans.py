"""The dispatches that litegpu plans for a profile, of a model or of conformance cases."""

import dataclasses
import json
import math
import subprocess
from typing import Any

import litegpu
from bench.compilers.hot_loop import PlannedLoop
from bench.compilers.places import BUILD
from bench.compilers.profiles import TOOLCHAINS
from bench.compilers.toolchain import Program, ToolError
from litegpu import model_file
from litegpu.runner import Cpu, Runner

CONFORMANCE = BUILD / "litegpu-conformance"


@dataclasses.dataclass(frozen=True)
class Dispatch:
    kernel: str
    choice: str
    flops: float
    bytes: float
    groups: int
    threads: int
    # Of the GPU that it is planned for.
    cores: int
    # At most how often one thread goes round all its loops.
    most_rounds: int
    loop: PlannedLoop
    program: Program
    # The independent dispatches that it joins, if any, each as it would be alone.
    parts: tuple["Dispatch", ...] = ()

    @property
    def leaves(self) -> tuple["Dispatch", ...]:
        return self.parts or (self,)

    @property
    def variant(self) -> str:
        return self.choice.partition(" ")[0]


@dataclasses.dataclass(frozen=True)
class Plan:
    dispatches: list[Dispatch]
    weight_bytes: int = 0


@dataclasses.dataclass(frozen=True)
class CasePlan:
    case: str
    # As in the conformance program's results.
    result: str
    message: str
    dispatches: list[Dispatch]


def read(given: dict[str, Any], device: dict[str, Any]) -> Dispatch:
    """Reads a dispatch of a report."""
    needs, groups = given["needs"], math.prod(given["groups"])
    subgroup_size = device["features"]["subgroup_size"] if needs["full_subgroups"] else None
    multiply_adds = given["loop_multiply_adds"]
    threads = groups * math.prod(given["group_size"])
    rounds = max(round(given["flops"] / (2 * multiply_adds * threads)), 1) if multiply_adds else 1
    return Dispatch(
        kernel=given["kernel"],
        choice=given["choice"],
        flops=given["flops"],
        bytes=given["bytes"],
        groups=groups,
        threads=threads,
        cores=device["cores"],
        most_rounds=given["rounds"],
        loop=PlannedLoop(multiply_adds, rounds, given["inner_trips"]),
        program=Program(given["source"], subgroup_size, needs["integer_dot"]),
        parts=tuple(read(part, device) for part in given.get("parts", [])),
    )


def of_runner(runner: Runner, content: bytes) -> Plan:
    """Of the signature that is selected. A loop's body is in it once."""
    report = litegpu.report(runner.delegate, sources=True)
    reached = model_file.subgraphs_reached(model_file.unpack(content), runner.subgraph)
    stages = [
        stage
        for index, subgraph in enumerate(report["subgraphs"])
        if index in reached
        for partition in subgraph["partitions"]
        for stage in partition["stages"]
    ]
    return Plan(
        [read(dispatch, report["device"]) for stage in stages for dispatch in stage["dispatches"]],
        sum(stage["weight_bytes"] for stage in stages),
    )


def of_model(content: bytes, profile: str, precision: str, signature: str | None = None) -> Plan:
    delegate = litegpu.load_delegate(
        target=profile,
        backend=TOOLCHAINS[profile].backend,
        precision=precision,
        placement="all",
        fallback="error",
    )
    runner = Runner(content, delegate, cpu=Cpu.BUILTIN, signature=signature)
    runner.allocate()
    return of_runner(runner, content)


def flags_for(profile: str) -> list[str]:
    """Those with which the conformance program plans for the profile's compiler."""
    return [f"--target={profile}", f"--backend={TOOLCHAINS[profile].backend}"]


def of_cases(profile: str, *selection: str) -> list[CasePlan]:
    """`selection` is flags of the conformance program."""
    command = [str(CONFORMANCE), *flags_for(profile), "--sources", *selection]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise ToolError(done.stderr.strip() or "the conformance program crashed")
    return [
        CasePlan(
            plan["case"],
            plan["result"],
            plan["message"],
            [read(dispatch, plan["device"]) for dispatch in plan["dispatches"]],
        )
        for plan in map(json.loads, done.stdout.splitlines())
    ]
