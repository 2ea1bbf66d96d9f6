"""Feeds a model from files, frame by frame, and carries its state from each to the next."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from litegpu import inputs, media, metadata, model_file
from litegpu._library import LitegpuError
from litegpu.frames import ImageInput, Preparation
from litegpu.media import Frame
from litegpu.media.sound import Listening, SoundInput
from litegpu.runner import Array, Cpu, Details, Runner


@dataclasses.dataclass
class Source:
    """The files of pictures or sound for one input."""

    paths: list[Path]
    tensor: Details
    reader: ImageInput | SoundInput

    def frames(self, on_unreadable: Callable[[Path, str], None] | None = None) -> Iterator[Frame]:
        """Of several files, one that cannot be read goes to `on_unreadable`, with the reason."""
        any_frame = False
        for path in self.paths:
            try:
                for frame in self._frames_of(path):
                    any_frame = True
                    yield frame
            except (LitegpuError, OSError) as error:
                if on_unreadable is None or len(self.paths) == 1:
                    raise
                why = f"{str(path)!r}: {error.strerror}" if isinstance(error, OSError) else error
                on_unreadable(path, str(why))
        if not any_frame:
            raise LitegpuError(f"none of the {len(self.paths)} files can be read")

    def _frames_of(self, path: Path) -> Iterator[Frame]:
        if isinstance(self.reader, SoundInput):
            for frame in self.reader.frames_of(path):
                frame.value = inputs.fit(frame.value, self.tensor, path)
                yield frame
        else:
            # Only pictures need Pillow, which the field kit goes without.
            from litegpu.media import pictures

            yield from pictures.frames_of(path, self.reader.layout)

    def first_value(self) -> Array:
        if len(self.paths) > 1:
            raise LitegpuError(
                f"{str(self.paths[1])!r} is one file too many for input {self.tensor['name']!r}"
            )
        value = next(self._frames_of(self.paths[0])).value
        return self.reader.prepared(value) if isinstance(self.reader, ImageInput) else value


class Feed:
    """What some files give each input of a signature."""

    def __init__(
        self,
        content: bytes,
        signature: str | None,
        files: list[str],
        preparation: Preparation,
        listening: Listening,
    ) -> None:
        self._ports = ports = Runner(content, cpu=Cpu.BUILTIN, signature=signature)
        given = inputs.assign(ports, files)
        self._missing = [i for i in range(len(ports.inputs)) if i not in given]
        self.has_variables = any(
            tensor.isVariable or tensor.type == schema.TensorType.RESOURCE
            for tensor in model_file.unpack(content).subgraphs[ports.subgraph].tensors
        )
        # The output that each input of state takes its next value from, by their positions.
        self._state: dict[int, int] = {}
        self._arrays: dict[int, Array] = {}
        self._sources: dict[int, Source] = {}
        for position, item in given.items():
            if isinstance(item, list):
                tensor = ports.inputs[position]
                reader = self._reader(content, tensor, item, preparation, listening)
                self._sources[position] = Source(item, tensor, reader)
            else:
                self._arrays[position] = item

    def _reader(
        self,
        content: bytes,
        tensor: Details,
        paths: list[Path],
        preparation: Preparation,
        listening: Listening,
    ) -> ImageInput | SoundInput:
        for path in paths:
            path.stat()  # A missing file is named before any work is done.
            if media.is_sound(path) != media.is_sound(paths[0]):
                raise LitegpuError(f"{str(paths[0])!r} and {str(path)!r} mix pictures with sound")
        try:
            if not media.is_sound(paths[0]):
                return ImageInput(content, self._ports, tensor, preparation)
            expects = metadata.read(content, self._ports.subgraph).of_input(tensor["index"])
            rate = listening.sample_rate or expects.sample_rate
            keeps_state = self.has_variables or bool(self._missing)
            return SoundInput(tensor, dataclasses.replace(listening, sample_rate=rate), keeps_state)
        except LitegpuError as error:
            raise LitegpuError(f"{str(paths[0])!r} cannot be used: {error}") from None

    @property
    def stream(self) -> Source | None:
        """The first input given pictures or sound. The others keep one value throughout."""
        return next(iter(self._sources.values()), None)

    def first_call(self) -> list[Array]:
        """Each input's value, with pictures prepared on the CPU."""
        values = self._steady_values(self._sources)
        return [values[i] for i in sorted(values)]

    def _steady_values(self, sources: dict[int, Source]) -> dict[int, Array]:
        details = self._ports.inputs
        for position in self._missing:
            if position not in self._state:
                raise LitegpuError(f"no value was given for input {details[position]['name']!r}")
        values = self._arrays | {i: source.first_value() for i, source in sources.items()}
        for position in self._state.keys() - values.keys():
            tensor = details[position]
            values[position] = np.full(tensor["shape"], tensor["quantization"][1], tensor["dtype"])
        return values

    def carry_state(self, pairs: Sequence[str], by_shape: bool) -> list[str]:
        """Pairs inputs with outputs as INPUT=OUTPUT says, and gives all pairs in that form.

        With `by_shape`, inputs that have no value are paired with outputs of their shape and type.
        """
        ports, positions = self._ports, inputs.positions_by_name(self._ports)
        ins, outs = ports.input_names, ports.output_names
        outputs = {tensor["name"]: i for i, tensor in enumerate(ports.outputs)}
        outputs |= {name: i for i, name in enumerate(outs)}
        for pair in pairs:
            name, _, output = pair.partition("=")
            if name not in positions or output not in outputs:
                raise LitegpuError(f"the state {pair!r} must join one of {ins} to one of {outs}")
            self._state[positions[name]] = outputs[output]
        if by_shape:
            spare = collections.defaultdict(list)
            for name in media.in_natural_order(outs):
                if outputs[name] not in self._state.values():
                    spare[_kind(ports.outputs[outputs[name]])].append(name)
            wanting = collections.defaultdict(list)
            for name in media.in_natural_order(ins[i] for i in self._missing):
                if positions[name] not in self._state:
                    wanting[_kind(ports.inputs[positions[name]])].append(name)
            for kind, names in wanting.items():
                if len(names) == len(spare[kind]):
                    for name, output in zip(names, spare[kind], strict=True):
                        self._state[positions[name]] = outputs[output]
        return [f"{ins[i]}={outs[o]}" for i, o in self._state.items()]

    def results(
        self, frames: Iterator[Frame], new_runner: Callable[[], Runner], reset: bool
    ) -> Iterator[tuple[Frame, list[Array]]]:
        """The outputs for each frame of the stream. With `reset`, each file starts afresh."""
        position, *others = self._sources
        start = self._steady_values({i: self._sources[i] for i in others})
        runner, path = None, None
        for frame in frames:
            if runner is None or (reset and frame.path is not path):
                runner, values, path = new_runner(), dict(start), frame.path
                ins, outs = runner.inputs, runner.outputs
            values[position] = frame.value
            outputs = runner([values[i] for i in sorted(values)])
            for i, o in self._state.items():
                same = ins[i]["quantization"] == outs[o]["quantization"]
                state = outputs[o] if same else inputs.real_values(outs[o], outputs[o])
                values[i] = inputs.fit(state, ins[i], frame.path)
            yield frame, outputs


def _kind(tensor: Details) -> tuple[object, ...]:
    return (tensor["dtype"], *tensor["shape"].tolist())
