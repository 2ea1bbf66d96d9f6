"""Arguments that several subcommands share."""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np

from litegpu import inputs
from litegpu._library import LitegpuError, load_delegate
from litegpu.check.oracle import Recorded
from litegpu.runner import Array, Runner

_OPTIONS = {
    "backend": "auto, vulkan or opencl",
    "device": "gpu, any, an index or part of a name",
    "precision": "fp32 or fp16",
    "fallback": "cpu or error",
    "placement": "profitable or all",
    "tuning": "stored, search or off",
    "tuning_seconds": "how long a search may take for each graph",
    "defaults": "auto, or a GPU profile whose kernels to run, such as h100 or mali-g610",
    "auto_cast": "false or true",
    "cache_dir": "a path, or none",
    "log": "warning, error, info or debug",
}
# Under the library's defaults, a machine with no GPU would compare the CPU with itself.
CHECKING = {"device": "any", "fallback": "error", "placement": "all"}


def positive(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise ValueError(text)
    return value


def count(text: str) -> int:
    return int(positive(str(int(text))))


def add_options(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    group = parser.add_argument_group("delegate options")
    for key, values in _OPTIONS.items():
        group.add_argument(
            *dict.fromkeys([f"--{key.replace('_', '-')}", f"--{key}"]),
            default=defaults.get(key),
            help=values + (f" (default: {defaults[key]})" if key in defaults else ""),
            metavar="VALUE",
        )


def add_model(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    parser.add_argument("model", help="a .tflite file")
    parser.add_argument("--signature", help="which of the model's signatures to use")
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="a .npy, .npz or image file; repeat it for several (default: seeded random values)",
    )
    parser.add_argument(
        "--mean", type=float, default=127.5, help="a float image is (pixel - mean) / std"
    )
    parser.add_argument("--std", type=positive, default=127.5, help="both are 127.5 by default")
    add_options(parser, defaults)


def delegate_of(arguments: argparse.Namespace, **overrides: str | None) -> Any:
    return load_delegate(**{key: getattr(arguments, key) for key in _OPTIONS} | overrides)


def precision_of(arguments: argparse.Namespace) -> str:
    return str(arguments.precision or "fp32").strip().lower()


def inputs_of(arguments: argparse.Namespace, runner: Runner, seed: int = 0) -> list[Array]:
    if arguments.input:
        return inputs.load_inputs(runner, arguments.input, arguments.mean, arguments.std)
    return inputs.random_inputs(runner.inputs, seed)


def calls_of(arguments: argparse.Namespace, runner: Runner, number: int) -> Recorded:
    """Inputs that differ from call to call: random ones, or the user's and shifted copies."""
    if not arguments.input:
        return Recorded(inputs_of(arguments, runner, seed) for seed in range(number))
    given = list(zip(runner.inputs, inputs_of(arguments, runner), strict=True))

    def shifted(value: Array, by: int) -> Array:
        long_axes = [axis for axis, size in enumerate(value.shape) if size > 1]
        return np.roll(value, by, long_axes[0]) if long_axes else value

    # Plain integers may be shapes or positions, and stay as they are.
    return Recorded(
        [
            shifted(value, call) if value.dtype.kind == "f" or tensor["quantization"][0] else value
            for tensor, value in given
        ]
        for call in range(number)
    )


def check_destination(
    arguments: argparse.Namespace, destination: str | None, *others: str | None
) -> None:
    """Refuses to write over a file that the command reads."""
    read = [
        arguments.model,
        *others,
        *arguments.input,
        *(file.partition("=")[2] for file in arguments.input),
    ]
    if destination and any(
        Path(file).expanduser().resolve() == Path(destination).resolve() for file in read if file
    ):
        raise LitegpuError(f"the output would overwrite the input {destination!r}")
