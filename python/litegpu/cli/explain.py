"""Show a model's partitions, dispatches and memory, and why a node stays on the CPU."""

import argparse
import json
from pathlib import Path
from typing import Any

from litegpu import model_file, profile
from litegpu._library import LitegpuError, report
from litegpu.cli.arguments import add_model, check_destination, delegate_of, inputs_of
from litegpu.cli.output import (
    device_line,
    megabytes,
    placement_line,
    print_json,
    print_table,
    printable,
)
from litegpu.runner import Runner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, {"device": "any"})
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
    delegate = delegate_of(arguments, target=arguments.target)
    runner = Runner(content, delegate, signature=arguments.signature)
    inputs = inputs_of(arguments, runner)
    failure = None
    try:
        runner.allocate(inputs) if arguments.target else runner(inputs)
    except RuntimeError as error:
        # The placement is most wanted when the model does not run.
        failure = " ".join(str(error).split())
    state = report(runner.delegate, sources=bool(arguments.dump))
    state["failure"] = failure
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
    print(placement_line(state))
    for index, subgraph in enumerate(state["subgraphs"]):
        _print_subgraph(index, subgraph)
    if failure:
        print(printable(f"The model did not run: {failure}"))
    return 0


def nodes_text(subgraph: dict[str, Any], nodes: list[int]) -> str:
    ops = {node["index"]: node["op"] for node in subgraph["nodes"]}
    return " ".join(f"{ops[node]}#{node}" for node in nodes)


def _print_subgraph(index: int, subgraph: dict[str, Any]) -> None:
    for number, partition in enumerate(subgraph["partitions"]):
        size = sum(node["partition"] == number for node in subgraph["nodes"])
        print(f"\nSubgraph {index}, partition {number}: {size} nodes")
        if partition["fallback"]:
            print(printable(f"It runs on the CPU: {partition['fallback']}"))
        for stage in partition["stages"]:
            print(
                f"{len(stage['dispatches'])} dispatches; "
                f"weights {megabytes(stage['weight_bytes'])}; "
                f"arena {megabytes(stage['arena_bytes'])} "
                f"for a peak of {megabytes(stage['peak_live_bytes'])}"
            )
            if stage["dispatches"]:
                print_table(
                    ["kernel", "MFLOP", "nodes"],
                    (
                        [d["kernel"], f"{d['flops'] / 1e6:.2f}", nodes_text(subgraph, d["nodes"])]
                        for d in stage["dispatches"]
                    ),
                )
    if left := [node for node in subgraph["nodes"] if node["partition"] is None]:
        print(f"\nSubgraph {index}, on the CPU:")
        print_table(
            ["node", "op", "reason"], ([node["index"], node["op"], node["reason"]] for node in left)
        )


def _dump(state: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stages = [s for graph in state["subgraphs"] for p in graph["partitions"] for s in p["stages"]]
    for number, dispatch in enumerate(d for stage in stages for d in stage["dispatches"]):
        ending = "comp" if state["device"]["backend"] == "vulkan" else "cl"
        file = folder / f"{number:03}_{dispatch['kernel']}.{ending}"
        file.write_text(dispatch.pop("source"))
        dispatch["source_file"] = str(file)
