"""The layers that hold most of the benchmark's work, as conformance cases, and their plans."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Plan = dict[str, Any]


def _convolution(size: int, channels: int, taps: int, filters: int, source: str = "") -> str:
    weights = f"#f32[{filters},{taps},{taps},{channels}]~-0.1:0.1 #f32[{filters}]"
    source = source or f"f32[1,{size},{size},{channels}]"
    return f"CONV_2D {source} {weights} -> f32 padding=SAME stride_w=1 stride_h=1"


def _in_float16(size: int, channels: int, taps: int, filters: int) -> str:
    """Inputs and outputs stay in float32, so the convolution stands between two other nodes."""
    pool = "-> f32 padding=SAME stride_w=1 stride_h=1 filter_w=2 filter_h=1"
    return (
        f"MAX_POOL_2D f32[1,{size},{size},{channels}] {pool}"
        f" ; {_convolution(size, channels, taps, filters, '%0')} ; MAX_POOL_2D %1 {pool} @fp16"
    )


PROBLEMS = {
    "ResNet-50, 3x3 at 56x56": _convolution(56, 64, 3, 64),
    "ResNet-50, 3x3 at 7x7": _convolution(7, 512, 3, 512),
    "ResNet-50, 1x1 at 14x14": _convolution(14, 1024, 1, 256),
    "ResNet-50, 3x3 at 28x28, fp16": _in_float16(28, 128, 3, 128),
    "MobileNetV2, 1x1 at 56x56": _convolution(56, 24, 1, 144),
    "MobileNetV2, depthwise at 56x56": (
        "DEPTHWISE_CONV_2D f32[1,56,56,144] #f32[1,3,3,144] #f32[144] -> f32"
        " padding=SAME stride_w=1 stride_h=1 depth_multiplier=1"
    ),
    "ViT-B, dense": "FULLY_CONNECTED f32[197,768] #f32[3072,768] _ -> f32",
    "ViT-B, dense, fp16": _in_float16(14, 768, 1, 3072),
    "ViT-B, attention": (
        "BATCH_MATMUL f32[12,197,64] f32[12,197,64] -> f32 adj_y=1 ; SOFTMAX %0 -> f32 beta=0.125"
        " ; BATCH_MATMUL %1 f32[12,197,64] -> f32"
    ),
    "Decoding, int4": "FULLY_CONNECTED f32[1,2048] #i4(0.1*32)[2048,2048] _ -> f32",
}


def plans(program: Path, cases: Iterable[str], *flags: str) -> Iterator[Plan]:
    """What the conformance `program` prints for each case."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(*cases, sep="\n", file=file, flush=True)
        command = [str(program), f"--cases={file.name}", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
    yield from map(json.loads, done.stdout.splitlines())
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr.strip() or "the conformance program crashed")


def contestants(program: Path, problem: str, *flags: str) -> list[str]:
    """The problem, and then the same with each other variant forced that takes its main op."""
    listed = subprocess.check_output([program, "--list", "--filter=@variant="], text=True)
    variants = dict.fromkeys(re.findall(r"@variant=(\w+)", listed))
    forced = [f"{problem} @variant={variant}" for variant in variants]
    cases: dict[str, str] = {}
    for plan in plans(program, [problem, *forced], "--plan", *flags):
        if plan["result"] == "passed":
            cases.setdefault(choices(plan), plan["case"])
        elif plan["case"] == problem:
            raise RuntimeError(f"{problem}: {plan['message']}")
    return list(cases.values())


def own_dispatches(plan: Plan) -> list[dict[str, Any]]:
    """Without those of the nodes around a float16 problem."""
    wrapped = "@fp16" in plan["case"]
    return [one for one in plan["dispatches"] if 1 in one["nodes"] or not wrapped]


def choices(plan: Plan) -> str:
    """Tells the plans of one problem apart."""
    return "; ".join(dict.fromkeys(one["choice"] for one in own_dispatches(plan)))
