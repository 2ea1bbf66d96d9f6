"""Each dispatch's time on the device, and the files that other tools show it from."""

import collections
import statistics
from typing import Any

from litegpu import model_file
from litegpu._library import report

_RUNS = 9


def dispatches(state: dict[str, Any]) -> list[dict[str, Any]]:
    """Every dispatch of a report, with its subgraph, its partition and the names of its nodes."""
    found = []
    for index, subgraph in enumerate(state["subgraphs"]):
        ops = {node["index"]: node["op"] for node in subgraph["nodes"]}
        for number, partition in enumerate(subgraph["partitions"]):
            for dispatch in (d for stage in partition["stages"] for d in stage["dispatches"]):
                names = [ops[node] for node in dispatch["nodes"]]
                label = " ".join(f"{ops[node]}#{node}" for node in dispatch["nodes"])
                found.append(
                    dispatch
                    | {"subgraph": index, "partition": number, "ops": names, "label": label}
                )
    return found


def choices(state: dict[str, Any]) -> collections.Counter[tuple[str, str]]:
    """Each dispatch's nodes and kernel parameters, to tell how two plans of a model differ."""
    return collections.Counter((d["label"], d["choice"]) for d in dispatches(state))


def measure(delegate: Any) -> list[dict[str, Any]]:
    """The dispatches of the last inference, each with its median time."""
    runs = [dispatches(report(delegate, times=True)) for _ in range(_RUNS)]
    return [
        same[0] | {"seconds": statistics.median(d["seconds"] for d in same)}
        for same in zip(*runs, strict=True)
    ]


def trace(timed: list[dict[str, Any]]) -> dict[str, Any]:
    """Chrome's trace format, which Perfetto opens. Dispatches are laid end to end."""
    events, start = [], 0.0
    for dispatch in timed:
        length = dispatch["seconds"] * 1e6
        events.append(
            {
                "name": dispatch["kernel"],
                "ph": "X",
                "ts": start,
                "dur": length,
                "pid": 1,
                "tid": 1,
                "args": dispatch,
            }
        )
        start += length
    return {"traceEvents": events}


def node_data(
    content: bytes, subgraph: int, nodes: list[dict[str, Any]], timed: list[dict[str, Any]]
) -> dict[str, Any]:
    """Model Explorer's node data: microseconds on the device, or the reason for the CPU.

    A node is known by its first output. Fused nodes share their dispatch's time.
    """
    microseconds: dict[int, float] = collections.defaultdict(float)
    for dispatch in timed:
        for node in dispatch["nodes"] if dispatch["subgraph"] == subgraph else []:
            microseconds[node] += dispatch["seconds"] * 1e6 / len(dispatch["nodes"])
    model = model_file.unpack(content)
    operators = model.subgraphs[subgraph].operators or []
    results = {}
    for node in nodes:
        outputs = operators[node["index"]].outputs if node["index"] < len(operators) else None
        if outputs is not None and len(outputs):
            on_cpu = {"value": f"CPU: {node['reason']}", "bgColor": "#bbbbbb"}
            timing = {"value": round(microseconds[node["index"]], 1)}
            name = model_file.tensor_name(model, outputs[0], subgraph)
            results[name] = on_cpu if node["partition"] is None else timing
    gradient = [{"stop": 0, "bgColor": "#d9f2d9"}, {"stop": 1, "bgColor": "#e05252"}]
    return {"results": results, "gradient": gradient}
