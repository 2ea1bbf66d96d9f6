"""Compile some models' programs for a device into cache_dir, so that later runs compile nothing."""

import argparse
import contextlib
from typing import Any

from litegpu import inputs, model_file
from litegpu._library import LitegpuError, report
from litegpu.cli.arguments import add_options, delegate_of
from litegpu.cli.output import device_line, print_json, print_table, progress
from litegpu.runner import Runner, signatures_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a .tflite file")
    parser.add_argument("--signature", help="prepare only this signature (default: all)")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="[NAME=]SHAPE[,...]",
        help="the inputs of one call to expect, such as 1x320x320x3 or ids=1x64,mask=1x64; "
        "repeat it, since two sizes prepare for all (default: the stored shapes)",
    )
    # The library's own defaults, since they decide which programs an application needs.
    add_options(parser, {})


def execute(arguments: argparse.Namespace) -> int:
    delegate = delegate_of(arguments, prepare="true")
    before = report(delegate)
    if before["device"] is None:
        raise LitegpuError(f"there is no device to prepare for: {before['problem']}")
    result: dict[str, Any] = {"device": before["device"], "models": []}
    for path in arguments.models:
        progress(f"preparing {path}")
        content = model_file.read(path)
        # The second interpreter finds what the first has left, as the application's will.
        for _ in range(2 if len(arguments.shape) > 1 else 1):
            runner = Runner(content, delegate)
            for name in [arguments.signature] if arguments.signature else signatures_of(content):
                _run_each(runner, name, arguments.shape)
            runner.require_device()
        after = report(delegate)
        counts = {key: after[key] - before[key] for key in ("programs_compiled", "programs_loaded")}
        result["models"].append({"model": path, **counts})
        before = after
        del runner
    progress("")

    if arguments.json:
        print_json(result)
    else:
        print(device_line(result["device"]))
        print_table(
            ["model", "programs compiled", "already in the cache"],
            (list(model.values()) for model in result["models"]),
        )
    return 0


def _run_each(runner: Runner, signature: str | None, shapes: list[str]) -> None:
    runner.select(signature)
    if shapes:
        # Many applications allocate before they resize, though the stored shapes may fit no op.
        with contextlib.suppress(RuntimeError):
            runner.allocate()
    elif any(-1 in tensor["shape_signature"][1:] for tensor in runner.inputs):
        raise LitegpuError("the model has dynamic inputs; give the sizes to expect with --shape")
    for text in shapes or [""]:
        runner(inputs.random_inputs(inputs.with_shapes(runner, text), 0))
