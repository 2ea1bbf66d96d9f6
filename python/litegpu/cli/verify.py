"""Check each output against the CPU; the exit status is 1 on a mismatch."""

import argparse
import dataclasses
from typing import Any

from litegpu import model_file
from litegpu._library import report
from litegpu.cli.arguments import (
    CHECKING,
    add_model,
    calls_of,
    count,
    delegate_of,
    precision_of,
)
from litegpu.cli.output import (
    device_line,
    placement_line,
    print_json,
    print_table,
    printable,
    progress,
)
from litegpu.comparison import Comparison
from litegpu.runner import Cpu, Runner, signatures_of

ORACLES = {"reference": [Cpu.REFERENCE, Cpu.XNNPACK], "xnnpack": [Cpu.XNNPACK]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, CHECKING)
    parser.add_argument(
        "--calls", type=count, default=5, help="how many inputs to try (default: 5)"
    )
    parser.add_argument(
        "--oracle",
        type=str.lower,
        choices=ORACLES,
        default="reference",
        help="xnnpack is quicker, but is no oracle for integer models",
    )
    parser.add_argument(
        "--nodes", action="store_true", help="check each node even if the outputs are right"
    )
    parser.add_argument(
        "--locate", action="store_true", help="on a mismatch, find the first node that departs"
    )


def execute(arguments: argparse.Namespace) -> int:
    content = model_file.read(arguments.model)
    one = arguments.signature or arguments.input
    result: dict[str, Any] = {"outputs": [], "signatures": []}
    for signature in [arguments.signature] if one else signatures_of(content):
        state = _verify(arguments, content, signature, result)
    result |= {"device": state["device"], "right": all(s["right"] for s in result["signatures"])}
    progress("")
    if arguments.json:
        print_json(result)
    else:
        print(device_line(state["device"]))
        print(placement_line(state))
        _print(result)
    return 0 if result["right"] else 1


def _verify(
    arguments: argparse.Namespace, content: bytes, signature: str | None, result: dict[str, Any]
) -> dict[str, Any]:
    """Adds one signature's verdicts to `result`, and gives the delegate's report."""
    runner = Runner(content, delegate_of(arguments), signature=signature)
    comparison = Comparison(
        content,
        runner,
        signature,
        calls_of(arguments, content, runner, arguments.calls),
        precision_of(arguments),
        ORACLES[arguments.oracle],
        new_delegate=lambda: delegate_of(arguments),
        progress=lambda text: progress(f"verifying {signature or 'the model'}: {text}"),
    )
    state = report(runner.delegate)
    del runner  # Frees the device's memory for the checks of nodes.
    comparison.settle()
    if arguments.nodes:
        comparison.check_nodes()
    locate = arguments.locate and not comparison.right
    fault = comparison.locate() if locate else comparison.wrong_node
    if (fault or locate) and not result.get("first_departure"):
        result["first_departure"] = fault and {
            "node": fault.node,
            "op": fault.op,
            **dataclasses.asdict(fault.verdict),
        }
    result["outputs"] += [
        {"signature": signature, **dataclasses.asdict(verdict), "right": verdict.right}
        for verdict in comparison.verdicts
    ]
    result["signatures"].append(
        {
            "signature": signature,
            "nodes_checked": comparison.nodes_checked,
            "right": comparison.right,
        }
    )
    return state


def _print(result: dict[str, Any]) -> None:
    several = len(result["signatures"]) > 1
    print_table(
        ["signature"] * several + ["output", "measure", "error", "limit", "result"],
        (
            [o["signature"]] * several
            + [o["output"], o["measure"], f"{o['error']:.3g}", f"{o['limit']:.3g}"]
            + [("right" if o["right"] else "WRONG") + (o["note"] and f": {o['note']}")]
            for o in result["outputs"]
        ),
    )
    if found := result.get("first_departure"):
        print(
            printable(
                f"First to depart: node {found['node']} ({found['op']}), "
                f"tensor {found['output']!r}, {found['measure']} {found['error']:.3g}"
            )
        )
    elif "first_departure" in result:
        print("No node departs when fewer nodes run, or when each is checked alone.")
    elif any(signature["nodes_checked"] for signature in result["signatures"]):
        print("Each node was checked too, and is right on the same inputs as the CPU's.")
    print("The results are right." if result["right"] else "The results are WRONG.")
