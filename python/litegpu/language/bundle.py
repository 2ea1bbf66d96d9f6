"""The .litertlm or .task file that holds a model, its tokenizer and its chat template."""

import contextlib
import enum
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from litegpu._library import LitegpuError
from litegpu.language import library, messages, task_metadata
from litegpu.language.mapping import MappedBytes
from litegpu.language.tokenizer import HuggingFace, SentencePiece, Tokenizer

_MAGIC = b"LITERTLM"
_ZIP_MAGIC = b"PK\3\4"
# The lengths of a zip member's name and extra field end its header.
_ZIP_HEADER = struct.Struct("<26xHH")
# A compressed tokenizer starts with its full size.
_SIZE_BYTES = 8


class Part(enum.Enum):
    MODEL = "language model"
    EMBEDDER = "embedder"
    PER_LAYER_EMBEDDER = "per-layer embedder"
    WEIGHTS = "weights"
    METADATA = "metadata"
    EXECUTOR_METADATA = "executor metadata"
    SENTENCEPIECE = "SentencePiece tokenizer"
    TOKENIZER = "tokenizer"


# By a section's model type, or else its data type; or by a zip member's name.
_PARTS = {
    "tf_lite_prefill_decode": Part.MODEL,
    "tflitemodel": Part.MODEL,
    "tf_lite_embedder": Part.EMBEDDER,
    "tf_lite_per_layer_embedder": Part.PER_LAYER_EMBEDDER,
    "llmmetadataproto": Part.METADATA,
    "metadata": Part.METADATA,
    "executormetadataproto": Part.EXECUTOR_METADATA,
    "sp_tokenizer": Part.SENTENCEPIECE,
    "tokenizer_model": Part.SENTENCEPIECE,
    "hf_tokenizer_zlib": Part.TOKENIZER,
}


def is_bundle(content: bytes) -> bool:
    start = content[: len(_MAGIC)]
    # MediaPipe puts zeros before its archive. A .tflite file may end with one.
    return start == _MAGIC or start.lstrip(b"\0").startswith(_ZIP_MAGIC)


def _model_type(section: Any, schema: Any) -> str | None:
    for item in map(section.Items, range(section.ItemsLength())):
        if item.Key().lower() == b"model_type":
            text = schema.StringValue()
            text.Init(item.Value().Bytes, item.Value().Pos)
            return str(text.Value().decode())
    return None


class Bundle:
    def __init__(self, path: str | Path) -> None:
        self._path, self._name = Path(path).expanduser(), repr(str(path))
        start = self._read(range(len(_MAGIC)))
        if not is_bundle(start):
            raise LitegpuError(f"{self._name} is not a .litertlm or .task bundle")
        self._is_task = start != _MAGIC
        self._parts: dict[Part | None, range] = {}
        with self.reading("header"):
            for part, offsets in self._members() if self._is_task else self._sections():
                if offsets.stop > self._path.stat().st_size:
                    raise LitegpuError(f"the bundle {self._name} is cut short")
                self._parts.setdefault(part, offsets)

    def _sections(self) -> Iterator[tuple[Part | None, range]]:
        peek = library("litert_lm_builder.litertlm_peek")
        kinds = peek.schema.AnySectionDataType
        names = {code: name for name, code in vars(kinds).items() if isinstance(code, int)}
        table = peek.read_litertlm_header(str(self._path), io.StringIO()).SectionMetadata()
        for section in map(table.Objects, range(table.ObjectsLength())):
            kind = section.DataType()
            name = names.get(kind, "")
            if kind in (kinds.TFLiteModel, kinds.TFLiteWeights):
                name = _model_type(section, peek.schema) or names[kinds.TFLiteModel]
            part = _PARTS.get(name.lower())
            if part and kind == kinds.TFLiteWeights:
                part = Part.WEIGHTS
            yield part, range(section.BeginOffset(), section.EndOffset())

    def _members(self) -> Iterator[tuple[Part | None, range]]:
        with zipfile.ZipFile(self._path) as archive:
            members = archive.infolist()
        for member in members:
            part = _PARTS.get(member.filename.lower())
            if part and member.compress_type != zipfile.ZIP_STORED:
                raise LitegpuError(f"{member.filename} is compressed in the bundle {self._name}")
            header = range(member.header_offset, member.header_offset + _ZIP_HEADER.size)
            start = header.stop + sum(_ZIP_HEADER.unpack(self._read(header)))
            yield part, range(start, start + member.compress_size)

    @contextlib.contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Whatever fails in the block is put down to that part of the file."""
        try:
            yield
        except LitegpuError:
            raise
        except Exception as error:  # Each library has its own, and `tokenizers` the plain one.
            raise LitegpuError(f"the {what} of {self._name} cannot be read: {error}") from None

    def __contains__(self, part: Part) -> bool:
        return part in self._parts

    def _offsets(self, part: Part) -> range:
        if part not in self:
            raise LitegpuError(f"the bundle {self._name} has no {part.value}")
        return self._parts[part]

    def _read(self, offsets: range) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offsets.start)
            return file.read(len(offsets))

    def _section(self, part: Part) -> bytes:
        return self._read(self._offsets(part))

    def _model_offsets(self, part: Part) -> range:
        if Part.WEIGHTS in self:
            raise LitegpuError(f"the bundle {self._name} keeps its weights outside its model")
        offsets = self._offsets(part)
        if self._read(offsets[4:8]) != b"TFL3":
            raise LitegpuError(f"the {part.value} of {self._name} is not a TFLite model")
        return offsets

    def model(self) -> bytes:
        return self._read(self._model_offsets(Part.MODEL))

    def mapped(self, part: Part) -> MappedBytes:
        return MappedBytes(self._path, self._model_offsets(part))

    def metadata(self) -> Any:
        """LiteRT-LM's LlmMetadata message."""
        with self.reading("metadata"):
            content = self._section(Part.METADATA)
            if self._is_task and (converted := task_metadata.converted(content)):
                return converted
            return messages("llm_metadata").LlmMetadata.FromString(content)

    def sliding_window(self) -> int:
        """How many positions a layer with a mask of its own sees; 0 if the bundle does not say."""
        if Part.EXECUTOR_METADATA not in self:
            return 0
        with self.reading(Part.EXECUTOR_METADATA.value):
            content = self._section(Part.EXECUTOR_METADATA)
            metadata = messages("executor_metadata").ExecutorMetadata.FromString(content)
        return int(metadata.llm_executor_metadata.attention_mask_settings.sliding_window_size)

    def tokenizer(self) -> Tokenizer:
        with self.reading("tokenizer"):
            if Part.SENTENCEPIECE in self:
                return SentencePiece(self._section(Part.SENTENCEPIECE))
            packed = self._section(Part.TOKENIZER)
            return HuggingFace(zlib.decompress(packed[_SIZE_BYTES:]).decode())
