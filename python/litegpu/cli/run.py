"""Run a model on pictures, video, sound or arrays, and show or save what it finds."""

import argparse
import dataclasses
import functools
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from litegpu import inputs, metadata, model_file
from litegpu._library import LitegpuError, report
from litegpu.cli import saving
from litegpu.cli.arguments import (
    add_model,
    check_destination,
    count,
    delegate_of,
    feed_of,
    share,
)
from litegpu.cli.output import counted, device_line, print_json, print_table, printable, progress
from litegpu.frames import ImageInput
from litegpu.labels import Labels
from litegpu.layout import Size
from litegpu.media import Frame
from litegpu.results import Boxes, Classes, Finding, Mask, NewImage, Result
from litegpu.results.tasks import Interpretation, Reader, Task
from litegpu.runner import Array, Cpu, Details, Runner

_SOME_FILES_UNREADABLE = 1
_JSON_KEYS = {Classes: "top", Boxes: "boxes", Mask: "mask"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, {})
    parser.add_argument("files", nargs="*", metavar="FILE", help="the same as --input FILE")
    parser.add_argument(
        "--output",
        action="append",
        metavar="TENSOR",
        help="any tensor, by name, name:port or index; repeat it for several",
    )
    parser.add_argument(
        "--save",
        metavar="FILE",
        help="draw the result in a picture, a video or a folder/, or write .npz or .npy",
    )
    results = parser.add_argument_group("results")
    results.add_argument("--labels", metavar="FILE", help="one a line (default: the model's own)")
    results.add_argument(
        "--task", type=Task, choices=list(Task), help="how to read the outputs (default: by shape)"
    )
    results.add_argument("--top", type=count, default=5, help="classes to show (default: 5)")
    results.add_argument(
        "--threshold", type=share, default=0.5, help="the least score that counts (default: 0.5)"
    )
    state = parser.add_argument_group("state")
    state.add_argument(
        "--state",
        action="append",
        default=[],
        metavar="INPUT=OUTPUT",
        help="give an input the last frame's output (default: paired by shape)",
    )
    state.add_argument("--reset", action="store_true", help="start each file with fresh state")


class _Run:
    """The model's calls, each with its frame, its outputs and their meaning."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        original = model_file.read(arguments.model)
        labels = Labels.read(arguments.labels) if arguments.labels else None
        ports = Runner(original, cpu=Cpu.BUILTIN, signature=arguments.signature)
        content = original
        if arguments.output:
            model, graph = model_file.unpack(original), ports.subgraph
            chosen = [model_file.find_tensor(model, name, graph) for name in arguments.output]
            content = model_file.with_outputs(model, list(dict.fromkeys(chosen)), graph)
        self.outputs = Runner(content, cpu=Cpu.BUILTIN, signature=arguments.signature).outputs
        if not self.outputs:
            raise LitegpuError("the model has no outputs; choose tensors with --output")

        self._feed = feed_of(arguments, original, arguments.signature)
        stream = self._feed.stream
        self.unreadable: list[dict[str, str]] = []
        self._frames = stream.frames(self._pass_over) if stream else iter([])
        ahead = list(itertools.islice(self._frames, 2))
        self._frames = itertools.chain(ahead, self._frames)
        self.several = len(ahead) + len(self.unreadable) > 1
        self.reading = str(stream.reader) if stream else None
        if arguments.output and arguments.state:
            raise LitegpuError("--output replaces the outputs that --state reads")
        is_timed = any(frame.seconds is not None for frame in ahead)
        by_shape = (self.several or is_timed) and not arguments.output
        self.state = self._feed.carry_state(arguments.state, by_shape)
        # Each as the flag that would overrule it.
        self.guesses = stream.reader.guesses() if stream else []
        self.guesses += [f"--state={pair}" for pair in self.state[len(arguments.state) :]]
        self.state += ["its own variables"] * (self.several and self._feed.has_variables)

        image = stream.reader if stream and isinstance(stream.reader, ImageInput) else None
        self._content = image.attached_to(content) if image else content
        self._interpretation = Interpretation(
            model_file.unpack(content),
            ports.subgraph,
            self.outputs[0]["index"],
            metadata.Metadata() if arguments.output else metadata.read(original, ports.subgraph),
            image,
            labels,
            arguments.top,
            arguments.threshold,
        )

    def _pass_over(self, path: Path, why: str) -> None:
        progress("")
        print(printable(f"litegpu: {why}"), file=sys.stderr)
        self.unreadable.append({"file": str(path), "error": why})

    @functools.cached_property
    def delegate(self) -> Any:
        return delegate_of(self._arguments)

    def _new_runner(self) -> Runner:
        return Runner(self._content, self.delegate, signature=self._arguments.signature)

    def _calls(self) -> Iterator[tuple[Frame | None, list[Array]]]:
        if self._feed.stream:
            yield from self._feed.results(self._frames, self._new_runner, self._arguments.reset)
            return
        runner = self._new_runner()
        given = self._arguments.input
        yield (
            None,
            runner(self._feed.first_call() if given else inputs.random_inputs(runner.inputs, 0)),
        )

    def _reader(self, reals: list[Array], size: Size) -> Reader | None:
        arguments = self._arguments
        # Nobody asked what an inner tensor, or the answer to noise, means.
        wanted = arguments.labels or (arguments.input and not arguments.output)
        task = arguments.task or (self._interpretation.recognise(reals, size) if wanted else None)
        if task and not arguments.task:
            self.guesses.append(f"--task={task}")
        return self._interpretation.reader(task, reals, size) if task else None

    def __iter__(self) -> Iterator[tuple[Frame | None, list[Array], Result | None]]:
        for number, (frame, values) in enumerate(self._calls()):
            reals = list(map(inputs.real_values, self.outputs, values))
            size = frame.picture.size if frame and frame.picture else Size(1, 1)
            with np.errstate(all="ignore"):
                if number == 0:
                    reader = self._reader(reals, size)
                result = reader(reals, size) if reader else None
            yield frame, values, result


def execute(arguments: argparse.Namespace) -> int:
    arguments.input = arguments.input + arguments.files
    check_destination(arguments, arguments.save, arguments.labels)
    run = _Run(arguments)
    keys = _archive_keys(run.outputs)
    timeline, records = _Timeline(arguments.threshold), []
    with saving.writer_for(arguments.save, run.several) as write:
        for number, (frame, values, result) in enumerate(run):
            write(frame, dict(zip(keys, values, strict=True)), result)
            outputs = list(map(_summary, run.outputs, values))
            if arguments.json:
                progress(str(frame or ""))
                records.append(_record(frame, outputs, result))
                continue
            if number == 0:
                _print_heading(run)
            if frame and run.several:
                timeline.add(frame, outputs, result)
            else:
                _print_call(outputs, result)
    if arguments.json:
        progress("")
        device = report(run.delegate)["device"]
        whole = {"device": device, "input": run.reading, "state": run.state}
        whole |= {"guessed": run.guesses, "unreadable": run.unreadable}
        print_json(whole | ({"frames": records} if run.several else records[0]))
    else:
        timeline.finish()
    if run.unreadable:
        print(f"litegpu: {counted(len(run.unreadable), 'file')} could not be read", file=sys.stderr)
        return _SOME_FILES_UNREADABLE
    return 0


def _archive_keys(outputs: list[Details]) -> list[str]:
    names = [tensor["name"] for tensor in outputs]
    return [
        name if name.isprintable() and name and names.count(name) == 1 else f"out{position}"
        for position, name in enumerate(names)
    ]


def _summary(tensor: Details, value: Array) -> dict[str, Any]:
    first = [
        float(f"{x:.6g}") if isinstance(x, float) else x if isinstance(x, int) else str(x)
        for x in value.ravel()[:6].tolist()
    ]
    return {
        "name": tensor["name"],
        "type": str(value.dtype),
        "shape": list(value.shape),
        "first_values": first,
    }


def _record(
    frame: Frame | None, outputs: list[dict[str, Any]], result: Result | None
) -> dict[str, Any]:
    record: dict[str, Any] = {"outputs": outputs}
    if frame:
        record = {"file": str(frame.path), "seconds": frame.seconds} | record
    if result and not isinstance(result, NewImage):
        record[_JSON_KEYS[type(result)]] = [
            {key: value for key, value in dataclasses.asdict(found).items() if value is not None}
            for found in result.findings
        ]
    return record


def _print_heading(run: _Run) -> None:
    print(device_line(report(run.delegate)["device"]))
    if run.reading:
        print(f"Input: {run.reading}")
    if run.state:
        print(printable(f"State carried from frame to frame: {', '.join(run.state)}"))
    if run.guesses:
        print(printable(f"Guessed, unless you give these flags: {' '.join(run.guesses)}"))


def _print_call(outputs: list[dict[str, Any]], result: Result | None) -> None:
    print_table(["output", "type", "shape", "first values"], ([*o.values()] for o in outputs))
    if result is None or isinstance(result, NewImage):
        return
    if not result.findings:
        print("No box has a score as high as --threshold.")
        return
    print_table(
        ["share" if isinstance(result, Mask) else "score", "index", "label"]
        + ["left", "top", "right", "bottom"] * isinstance(result, Boxes),
        (
            [f"{found.score:.4f}", found.index, found.label, *map(round, found.box or [])]
            for found in result.findings
        ),
    )


class _Timeline:
    """A line for each image, and for each change in what a video or a sound holds."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._last: object = None
        self._count = 0
        self._highest: tuple[Frame, Finding] | None = None

    def add(self, frame: Frame, outputs: list[dict[str, Any]], result: Result | None) -> None:
        self._count += 1
        if result is None or isinstance(result, NewImage):
            first = outputs[0]
            text, holds = f"{first['name']} {first['shape']} {first['first_values']}", None
        else:
            found = self._worth_showing(frame, result)
            text = ", ".join(f"{one.label} {one.score:.2f}" for one in found) or "nothing"
            holds = (frame.path, sorted(one.index for one in found))
        if frame.seconds is None or holds is None or holds != self._last:
            print(printable(f"{frame}: {text}"), flush=True)
        self._last = holds

    def _worth_showing(self, frame: Frame, result: Classes | Boxes | Mask) -> list[Finding]:
        if not isinstance(result, Classes):
            return result.findings
        best = result.findings[0]
        if frame.seconds is None:
            return [best]
        if self._highest is None or best.score > self._highest[1].score:
            self._highest = frame, best
        return [best] if best.score >= self._threshold else []

    def finish(self) -> None:
        if self._highest:
            frame, best = self._highest
            print(printable(f"Highest score: {best.label} {best.score:.2f}, in {frame}"))
        if self._count:
            print(f"{self._count} frames")
