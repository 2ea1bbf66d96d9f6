"""Arguments that several subcommands share."""

import argparse
import math
import os
import shlex
import sys
from pathlib import Path
from typing import Any

import numpy as np

from litegpu import inputs, media
from litegpu._library import LitegpuError, load_delegate
from litegpu.check.oracle import Recorded
from litegpu.feed import Feed
from litegpu.frames import Fit, Preparation
from litegpu.media.sound import Features, Listening
from litegpu.runner import Array, Runner

_OPTIONS = {
    "backend": "auto, vulkan or opencl",
    "device": "gpu, any, an index or part of a name",
    "precision": "fp32 or fp16",
    "fallback": "cpu or error",
    "placement": "profitable or all",
    "sizes": "auto, or fixed for programs of its own for every input size",
    "tuning": "stored, search or off",
    "tuning_seconds": "how long a search may take for each graph",
    "defaults": "auto, or a GPU profile whose kernels to run, such as h100 or mali-g610",
    "disable": "none, or features with commas between, such as matrices,subgroups",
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


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError(text)
    return float(text)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _from_environment() -> dict[str, str]:
    """The library reads these too, but a command's own defaults would win over them there."""
    reader = shlex.shlex(os.environ.get("LITEGPU_OPTIONS", ""), posix=True)
    # As in the library, so that a path keeps its backslashes.
    reader.whitespace_split, reader.escape, reader.commenters = True, "", ""
    try:
        words = list(reader)
    except ValueError:
        raise LitegpuError("LITEGPU_OPTIONS: a quote is not closed") from None
    pairs = (word.partition("=") for word in words)
    return {key.lower().replace("-", "_"): value for key, _, value in pairs}


def add_options(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    chosen = defaults | _from_environment()
    group = parser.add_argument_group("delegate options")
    for key, values in _OPTIONS.items():
        group.add_argument(
            *dict.fromkeys([f"--{key.replace('_', '-')}", f"--{key}"]),
            default=chosen.get(key),
            help=values + (f" (default: {defaults[key]})" if key in defaults else ""),
            metavar="VALUE",
        )


def add_model(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    parser.add_argument("model", help="a .tflite file, or a language model's bundle")
    parser.add_argument("--signature", help="which of the model's signatures to use")
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="an image, video, sound, folder, .npy or .npz; repeat it (default: random values)",
    )
    pictures = parser.add_argument_group("pictures (default: what the model says or implies)")
    pictures.add_argument(
        "--mean", type=numbers, help="the model gets (pixel - mean) / std; one number, or R,G,B"
    )
    pictures.add_argument("--std", type=numbers)
    pictures.add_argument("--fit", type=Fit, choices=list(Fit), help="how to resize")
    pictures.add_argument(
        "--bgr", action=argparse.BooleanOptionalAction, help="the model takes blue first"
    )
    sound = parser.add_argument_group("sound (default: what the model says or implies)")
    sound.add_argument("--features", type=Features, choices=list(Features))
    sound.add_argument("--sample-rate", type=count, metavar="HERTZ", help="the model's")
    sound.add_argument("--hop", type=positive, metavar="SECONDS", help="from window to window")
    add_options(parser, defaults)


def options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in _OPTIONS} | {"progress": sys.stderr.isatty()}


def delegate_of(arguments: argparse.Namespace, **overrides: str | None) -> Any:
    return load_delegate(**options_of(arguments) | overrides)


def precision_of(arguments: argparse.Namespace) -> str:
    return str(arguments.precision or "fp32").strip().lower()


def feed_of(arguments: argparse.Namespace, content: bytes, signature: str | None) -> Feed:
    return Feed(
        content,
        signature,
        arguments.input,
        Preparation(arguments.fit, arguments.mean, arguments.std, arguments.bgr),
        Listening(arguments.features, arguments.sample_rate, arguments.hop),
    )


def inputs_of(arguments: argparse.Namespace, content: bytes, runner: Runner) -> list[Array]:
    if arguments.input:
        return feed_of(arguments, content, arguments.signature).first_call()
    return inputs.random_inputs(runner.inputs, 0)


def calls_of(
    arguments: argparse.Namespace, content: bytes, runner: Runner, number: int
) -> Recorded:
    """Inputs that differ from call to call: random ones, or the user's and shifted copies."""
    if not arguments.input:
        return Recorded(inputs.random_inputs(runner.inputs, seed) for seed in range(number))
    given = list(zip(runner.inputs, inputs_of(arguments, content, runner), strict=True))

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
    """Refuses to write over a file that the command reads, or among the pictures that it reads."""
    if not destination:
        return
    read = [
        arguments.model,
        *others,
        *arguments.input,
        *(file.partition("=")[2] for file in arguments.input),
    ]
    target = Path(destination).expanduser().resolve()
    for path in (Path(file).expanduser().resolve() for file in read if file):
        holds_pictures = path.suffix.lower() in media.IMAGE_ENDINGS and path.parent == target
        if target == path or holds_pictures or (target.parent == path and target.exists()):
            raise LitegpuError(f"the output {destination!r} would overwrite an input")
