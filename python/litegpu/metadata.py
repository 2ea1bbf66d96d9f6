"""What a model says about itself: its labels, and what its inputs expect.

It stands in a FlatBuffer of TFLite Support's metadata_schema.fbs, for which the LiteRT wheel has no
reader, and in a zip archive at the end of the file.
"""

import dataclasses
import enum
import io
import struct
import zipfile
import zlib
from typing import Any

import flatbuffers

from litegpu import model_file
from litegpu._library import LitegpuError
from litegpu.labels import Labels, literal_in

_NORMALIZATION_OPTIONS = 1
_AUDIO_PROPERTIES = 4
_LABEL_FILE_TYPES = (2, 3)  # TENSOR_AXIS_LABELS and TENSOR_VALUE_LABELS
# The last holds a Python literal, and is listed as the output's labels.
_ULTRALYTICS_FILES = ("metadata.json", "TFLITE_ULTRALYTICS_METADATA.json", "temp_meta.txt")
_MOST_PACKED_BYTES = 16 << 20


class _Field(enum.IntEnum):
    """The positions of fields in their tables."""

    MODEL_SUBGRAPHS = 3
    SUBGRAPH_INPUTS = 2
    SUBGRAPH_OUTPUTS = 3
    TENSOR_CONTENT = 3
    TENSOR_PROCESS_UNITS = 4
    TENSOR_FILES = 6
    UNION_TYPE = 0
    UNION_VALUE = 1
    MEAN = 0
    STD = 1
    SAMPLE_RATE = 0
    FILE_NAME = 0
    FILE_TYPE = 2


@dataclasses.dataclass
class InputMetadata:
    mean: list[float] | None = None
    std: list[float] | None = None
    sample_rate: int | None = None


@dataclasses.dataclass
class Metadata:
    # By tensor index, in the first subgraph.
    inputs: dict[int, InputMetadata] = dataclasses.field(default_factory=dict)
    labels: Labels | None = None
    # "detect", "classify" and so on, if Ultralytics exported the model.
    ultralytics_task: str | None = None

    def of_input(self, tensor: int) -> InputMetadata:
        return self.inputs.get(tensor, InputMetadata())


class _Table:
    def __init__(self, data: bytes, pointer: int) -> None:
        self._table = flatbuffers.Table(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def _offset(self, field: _Field) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def number(self, field: _Field, form: str) -> int:
        offset, table = self._offset(field), self._table
        return struct.unpack_from(form, table.Bytes, table.Pos + offset)[0] if offset else 0

    def text(self, field: _Field) -> str:
        offset = self._offset(field)
        return self._table.String(self._table.Pos + offset).decode() if offset else ""

    def floats(self, field: _Field) -> list[float] | None:
        offset, kind = self._offset(field), flatbuffers.number_types.Float32Flags
        return self._table.GetVectorAsNumpy(kind, offset).tolist() or None if offset else None

    def table(self, field: _Field) -> "_Table | None":
        offset = self._offset(field)
        return _Table(self._table.Bytes, self._table.Pos + offset) if offset else None

    def tables(self, field: _Field) -> list["_Table"]:
        offset, table = self._offset(field), self._table
        count = table.VectorLen(offset) if offset else 0
        return [_Table(table.Bytes, table.Vector(offset) + 4 * i) for i in range(count)]

    def union(self, member: int) -> "_Table | None":
        is_member = self.number(_Field.UNION_TYPE, "B") == member
        return self.table(_Field.UNION_VALUE) if is_member else None


def read(content: bytes, subgraph: int = 0) -> Metadata:
    """Only the first subgraph has any."""
    found = Metadata()
    if subgraph != 0:
        return found
    model = model_file.unpack(content)
    try:
        for entry in model.metadata or []:
            if entry.name == b"TFLITE_METADATA":
                root = _Table(bytes(model.buffers[entry.buffer].data), 0)
                for graph in root.tables(_Field.MODEL_SUBGRAPHS)[:1]:
                    _read_subgraph(graph, model.subgraphs[0].inputs, content, found)
        for name in _ULTRALYTICS_FILES:
            if packed := _packed_file(content, name):
                _read_ultralytics(literal_in(packed.decode(), f"the metadata in {name!r}"), found)
    except LitegpuError:
        raise
    except (struct.error, LookupError, TypeError, ValueError, zipfile.error, zlib.error) as error:
        raise LitegpuError(f"the model's metadata is damaged: {error}") from None
    return found


def _read_subgraph(graph: _Table, inputs: list[int], content: bytes, found: Metadata) -> None:
    for index, tensor in zip(inputs, graph.tables(_Field.SUBGRAPH_INPUTS), strict=False):
        expects = found.inputs[index] = InputMetadata()
        for unit in tensor.tables(_Field.TENSOR_PROCESS_UNITS):
            if options := unit.union(_NORMALIZATION_OPTIONS):
                expects.mean, expects.std = options.floats(_Field.MEAN), options.floats(_Field.STD)
        holds = tensor.table(_Field.TENSOR_CONTENT)
        if holds and (audio := holds.union(_AUDIO_PROPERTIES)):
            expects.sample_rate = audio.number(_Field.SAMPLE_RATE, "<I") or None
    names = (
        file.text(_Field.FILE_NAME)
        for tensor in graph.tables(_Field.SUBGRAPH_OUTPUTS)
        for file in tensor.tables(_Field.TENSOR_FILES)
        if file.number(_Field.FILE_TYPE, "b") in _LABEL_FILE_TYPES
    )
    # Later files are translations.
    if (name := next(names, None)) and (packed := _packed_file(content, name)):
        found.labels = Labels.parse(packed, f"the model's own {name!r}")


def _read_ultralytics(description: Any, found: Metadata) -> None:
    if isinstance(description, dict) and {"task", "names"} <= description.keys():
        found.ultralytics_task = str(description["task"])
        found.labels = Labels.from_json(description["names"], "the model's own list")


def _packed_file(content: bytes, name: str) -> bytes | None:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if name not in archive.namelist():
            return None
        if archive.getinfo(name).file_size > _MOST_PACKED_BYTES:
            raise LitegpuError(f"the model's own {name!r} is over {_MOST_PACKED_BYTES >> 20} MiB")
        return archive.read(name)
