"""Show each signature's dispatches, copies and memory, and why a node stays on the CPU."""

import argparse
import collections
import json
from pathlib import Path
from typing import Any

from litegpu import model_file, profile
from litegpu._library import LitegpuError, report
from litegpu.cli import plan_summary
from litegpu.cli.arguments import add_model, check_destination, delegate_of, inputs_of
from litegpu.cli.output import (
    device_line,
    placement_line,
    print_json,
    print_table,
    progress,
)
from litegpu.runner import Details, Runner, signatures_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, {"device": "any"})
    parser.add_argument("--all", action="store_true", help="list every dispatch and CPU node")
    parser.add_argument(
        "--target", metavar="PROFILE", help="plan for this GPU, such as h100, with no device"
    )
    parser.add_argument("--dump", metavar="FOLDER", help="write each dispatch's final source")
    parser.add_argument(
        "--node-data", metavar="FILE", help="write placement and times for Model Explorer"
    )


def execute(arguments: argparse.Namespace) -> int:
    content = model_file.read(arguments.model)
    check_destination(arguments, arguments.node_data)
    if arguments.target and arguments.node_data:
        raise LitegpuError("--node-data holds times, and with --target nothing runs")
    one = arguments.signature or arguments.input or arguments.node_data
    names = [arguments.signature] if one else signatures_of(content)
    runner = Runner(content, delegate_of(arguments, target=arguments.target), signature=names[0])
    model = model_file.unpack(content)
    signatures = [_try(arguments, content, model, runner, name) for name in names]
    progress("")

    state = report(runner.delegate, sources=bool(arguments.dump))
    state["signatures"] = signatures
    state["failure"] = next((s["failure"] for s in signatures if s["failure"]), None)
    if arguments.dump:
        _dump(state, Path(arguments.dump))
    if arguments.node_data and state["subgraphs"]:
        nodes = state["subgraphs"][runner.subgraph]["nodes"]
        data = profile.node_data(content, runner.subgraph, nodes, profile.measure(runner.delegate))
        Path(arguments.node_data).write_text(json.dumps(data, indent=1))
    if arguments.json:
        print_json(state)
        return 0
    print(device_line(state["device"]))
    if len(signatures) > 1:
        print(placement_line(state))
    for signature in signatures:
        plan_summary.print_signature(signature, state, model)
    _print_origins(state)
    if arguments.all:
        _print_all(state)
    return 0


def _try(
    arguments: argparse.Namespace, content: bytes, model: Any, runner: Runner, name: str | None
) -> dict[str, Any]:
    """Plans one signature, and runs it once if there is a device to run on."""
    runner.select(name)
    values, failure = inputs_of(arguments, content, runner), None
    try:
        runner.allocate(values) if arguments.target else runner(values)
    except RuntimeError as error:
        # The placement is most wanted when the model does not run.
        failure = " ".join(str(error).split())
    return {
        "name": name,
        "subgraphs": model_file.subgraphs_reached(model, runner.subgraph),
        "inputs": _ports(runner.inputs, runner.input_names),
        "outputs": _ports(runner.outputs, runner.output_names),
        "failure": failure,
    }


def _ports(tensors: list[Details], names: list[str]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "type": tensor["dtype"]().dtype.name,
            "shape": tensor["shape"].tolist(),
            "bytes": int(tensor["shape"].prod(dtype="int64")) * tensor["dtype"]().itemsize,
        }
        for tensor, name in zip(tensors, names, strict=True)
    ]


def _print_origins(state: dict[str, Any]) -> None:
    kinds = collections.Counter(dispatch["tuning"] for dispatch in profile.dispatches(state))
    if kinds:
        choices = ", ".join(f"{kinds[kind]} {kind}" for kind in ("tuned", "borrowed", "default"))
        print(
            f"\nKernel choices: {choices}. Programs: {state['programs_compiled']} compiled, "
            f"{state['programs_loaded']} loaded from the cache"
        )


def _print_all(state: dict[str, Any]) -> None:
    if dispatches := profile.dispatches(state):
        print("\nEvery dispatch, in order:")
        print_table(
            ["subgraph", "partition", "kernel", "choice", "MFLOP", "MB", "nodes"],
            (
                [
                    *(d[key] for key in ("subgraph", "partition", "kernel", "tuning")),
                    *(f"{d[key] / 1e6:.2f}" for key in ("flops", "bytes")),
                    d["label"],
                ]
                for d in dispatches
            ),
        )
    left = [
        [index, node["index"], node["op"], node["reason"]]
        for index, subgraph in enumerate(state["subgraphs"])
        for node in subgraph["nodes"]
        if node["partition"] is None
    ]
    if left:
        print("\nEvery node on the CPU:")
        print_table(["subgraph", "node", "op", "reason"], left)


def _dump(state: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stages = [s for graph in state["subgraphs"] for p in graph["partitions"] for s in p["stages"]]
    for number, dispatch in enumerate(d for stage in stages for d in stage["dispatches"]):
        ending = "comp" if state["device"]["backend"] == "vulkan" else "cl"
        file = folder / f"{number:03}_{dispatch['kernel']}.{ending}"
        file.write_text(dispatch.pop("source"), "utf-8")
        dispatch["source_file"] = str(file)
