"""The summary that `explain` prints of a signature. It does not grow with the model."""

import collections
import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from litegpu import profile
from litegpu.cli.output import counted, megabytes, placement_of, print_table, printable

_MOST_PORT_ROWS = 5
_MOST_KERNEL_ROWS = 6
_MOST_REASON_ROWS = 4
_MOST_OPS_NAMED = 3

Item = dict[str, Any]


def print_signature(signature: Item, state: Item, model: Any) -> None:
    indices = [index for index in signature["subgraphs"] if index < len(state["subgraphs"])]
    subgraphs = [state["subgraphs"][index] for index in indices]
    partitions = [partition for subgraph in subgraphs for partition in subgraph["partitions"]]
    stages = [stage for partition in partitions for stage in partition["stages"]]
    title = f"Signature {signature['name']}" if signature["name"] else "The model"
    print("\n" + printable(f"{title}: {placement_of(subgraphs)}" if subgraphs else title))
    _print_ports(signature)
    if stages:
        print(
            f"Copied in a call: {_total(stages, 'copied_in_bytes')} to the device, "
            f"{_total(stages, 'copied_out_bytes')} back"
        )
        print(
            f"Device memory: {_total(stages, 'weight_bytes')} of weights, "
            f"{_total(stages, 'arena_bytes')} for other tensors"
        )
        dispatches = [d for d in profile.dispatches(state) if d["subgraph"] in indices]
        _print_kernels(dispatches, model)
        _print_float32(dispatches)
    _print_reasons(subgraphs)
    if signature["failure"]:
        print(printable(f"It did not run: {signature['failure']}"))


def _total(items: list[Item], key: str) -> str:
    return megabytes(sum(item[key] for item in items))


def _groups(
    items: Iterable[Item], key: Callable[[Item], Hashable], weight: Callable[[Item], float]
) -> list[list[Item]]:
    """The heaviest first."""
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.values(), key=lambda group: -sum(map(weight, group)))


def _at_most(rows: int, groups: list[list[Item]]) -> list[list[Item]]:
    """The last row takes all that is left."""
    rest = [item for group in groups[rows - 1 :] for item in group]
    return groups[: rows - 1] + [rest] * bool(rest)


def _common(values: Iterable[str]) -> str:
    first, *others = dict.fromkeys(values)
    return "others" if others else first


def _shape(sizes: Iterable[int]) -> str:
    return "x".join(str(size) if size >= 0 else "?" for size in sizes) or "scalar"


def _unnumbered(text: str) -> str:
    return re.sub(r"\d+", "*", text)


def _print_ports(signature: Item) -> None:
    def kind(port: Item) -> Hashable:
        return _unnumbered(port["name"]), port["type"], tuple(port["shape"])

    def row(side: str, group: list[Item]) -> list[object]:
        name = group[0]["name"]
        if len(group) > 1:
            name = f"{_common(_unnumbered(port['name']) for port in group)} ({len(group)})"
        alike = len(set(map(kind, group))) == 1
        form = [group[0]["type"], _shape(group[0]["shape"])] if alike else ["", ""]
        return [side, name, *form, f"{sum(port['bytes'] for port in group) / 1e6:.2f}"]

    print_table(
        ["", "tensor", "type", "shape", "MB"],
        (
            row(side, group)
            for side in ("in", "out")
            for group in _at_most(
                _MOST_PORT_ROWS, _groups(signature[f"{side}puts"], kind, lambda p: p["bytes"])
            )
        ),
    )


def _print_kernels(dispatches: list[Item], model: Any) -> None:
    if not dispatches:
        return
    totals = {key: max(sum(d[key] for d in dispatches), 1) for key in ("flops", "bytes")}

    def cost(dispatch: Item) -> float:
        return float(sum(dispatch[key] / total for key, total in totals.items()))

    def described(dispatch: Item) -> str:
        """Its first ops, and the shape of its last node's result."""
        graph, ops = model.subgraphs[dispatch["subgraph"]], dispatch["ops"]
        last = max(dispatch["nodes"], default=len(graph.operators))
        names = " ".join(ops[:_MOST_OPS_NAMED] + ["..."] * (len(ops) > _MOST_OPS_NAMED))
        if last >= len(graph.operators) or not graph.operators[last].outputs:
            return names
        tensor = graph.tensors[graph.operators[last].outputs[0]]
        shape = tensor.shape if tensor.shapeSignature is None else tensor.shapeSignature
        return f"{names} -> {_shape([] if shape is None else shape)}"

    def row(name: str, group: list[Item], example: str) -> list[object]:
        return [
            name,
            len(group),
            *(f"{sum(d[k] for d in group) / 1e6:.2f}" for k in totals),
            example,
        ]

    groups = _at_most(_MOST_KERNEL_ROWS, _groups(dispatches, lambda d: d["kernel"], cost))
    rows = [row(_common(d["kernel"] for d in g), g, described(max(g, key=cost))) for g in groups]
    print_table(
        ["kernel", "dispatches", "MFLOP", "MB moved", "the costliest"],
        [*rows, row("total", dispatches, "")],
    )


def _print_float32(dispatches: list[Item]) -> None:
    """Under precision=fp16, why tensors stay float32. There are few reasons."""
    kept = [d | {"why": why} for d in dispatches for why in dict.fromkeys(d["why_float32"])]
    for group in _groups(kept, lambda d: d["why"], lambda d: d["bytes"]):
        last = group[0]["label"].rpartition(" ")[2]
        example = f" (such as {last})" if last else ""
        print(printable(f"Float32 in {len(group)} of the dispatches{example}: {group[0]['why']}"))


def _print_reasons(subgraphs: list[Item]) -> None:
    """Why nodes are on the CPU, with those of partitions that moved there."""
    left = []
    for subgraph in subgraphs:
        for node in subgraph["nodes"]:
            if node["partition"] is None:
                left.append(node)
                continue
            partition = subgraph["partitions"][node["partition"]]
            if not partition["stages"] and (why := partition["fallback"] or partition["reason"]):
                left.append(node | {"reason": why})
    groups = _groups(left, lambda node: _unnumbered(node["reason"]), lambda _: 1)
    for group in _at_most(_MOST_REASON_ROWS, groups):
        ops = collections.Counter(node["op"] for node in group)
        names = [op for op, _ in ops.most_common(_MOST_OPS_NAMED)]
        names += ["..."] * (len(ops) > _MOST_OPS_NAMED)
        alike = len({_unnumbered(node["reason"]) for node in group}) == 1
        why = group[0]["reason"] if alike else "other reasons, which --all lists"
        print(printable(f"On the CPU, {counted(len(group), 'node')} ({' '.join(names)}): {why}"))
