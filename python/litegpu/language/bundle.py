"""The .litertlm file that holds a model, its tokenizer and its chat template."""

import contextlib
import dataclasses
import io
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from litegpu._library import LitegpuError
from litegpu.language import library

MAGIC = b"LITERTLM"
_LANGUAGE_MODEL = "tf_lite_prefill_decode"
# A compressed tokenizer starts with its full size.
_SIZE_BYTES = 8
_COPIED_AT_ONCE = 1 << 20


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """Neither function adds or drops special tokens, as far as the tokenizer's kind allows."""

    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]


class Bundle:
    def __init__(self, path: str | Path) -> None:
        self._path, self._name = Path(path).expanduser(), repr(str(path))
        if self._read(range(len(MAGIC))) != MAGIC:
            raise LitegpuError(f"{self._name} is not a .litertlm bundle")
        peek = library("litert_lm_builder.litertlm_peek")
        self._kinds = peek.schema.AnySectionDataType
        self._sections: dict[int, range] = {}
        with self._reading("header"):
            header = peek.read_litertlm_header(str(self._path), io.StringIO())
            table = header.SectionMetadata()
            for section in map(table.Objects, range(table.ObjectsLength())):
                if section.EndOffset() > self._path.stat().st_size:
                    raise LitegpuError(f"the bundle {self._name} is cut short")
                if peek.get_model_type(section) in (None, _LANGUAGE_MODEL):
                    offsets = range(section.BeginOffset(), section.EndOffset())
                    self._sections.setdefault(section.DataType(), offsets)

    @contextlib.contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except LitegpuError:
            raise
        except Exception as error:  # Each library has its own, and `tokenizers` the plain one.
            raise LitegpuError(f"the {part} of {self._name} cannot be read: {error}") from None

    def _offsets(self, kind: int, part: str) -> range:
        if kind not in self._sections:
            raise LitegpuError(f"the bundle {self._name} has no {part}")
        return self._sections[kind]

    def _read(self, offsets: range) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offsets.start)
            return file.read(len(offsets))

    def _section(self, kind: int, part: str) -> bytes:
        return self._read(self._offsets(kind, part))

    def _model_offsets(self) -> range:
        if self._kinds.TFLiteWeights in self._sections:
            raise LitegpuError(f"the bundle {self._name} keeps its weights outside its model")
        return self._offsets(self._kinds.TFLiteModel, "language model")

    def model(self) -> bytes:
        return self._read(self._model_offsets())

    @contextlib.contextmanager
    def model_file(self) -> Iterator[Path]:
        """The host maps only a whole file. What it has mapped stays once the file is removed."""
        offsets = self._model_offsets()
        with tempfile.NamedTemporaryFile(prefix="litegpu-", suffix=".tflite") as file:
            for start in range(0, len(offsets), _COPIED_AT_ONCE):
                file.write(self._read(offsets[start : start + _COPIED_AT_ONCE]))
            file.flush()
            yield Path(file.name)

    def metadata(self) -> Any:
        """LiteRT-LM's LlmMetadata message."""
        messages = library("litert_lm_builder.runtime.proto.llm_metadata_pb2")
        with self._reading("metadata"):
            return messages.LlmMetadata.FromString(
                self._section(self._kinds.LlmMetadataProto, "metadata")
            )

    def tokenizer(self) -> Tokenizer:
        with self._reading("tokenizer"):
            if self._kinds.SP_Tokenizer in self._sections:
                pieces = library("sentencepiece").SentencePieceProcessor(
                    model_proto=self._section(self._kinds.SP_Tokenizer, "tokenizer")
                )
                return Tokenizer(pieces.encode, pieces.decode)
            packed = self._section(self._kinds.HF_Tokenizer_Zlib, "tokenizer")
            text = zlib.decompress(packed[_SIZE_BYTES:]).decode()
            tokenizer = library("tokenizers").Tokenizer.from_str(text).compile()
            return Tokenizer(
                lambda text: (
                    tokenizer.encode(
                        text, add_special_tokens=False, padding=None, truncation=None
                    ).ids
                ),
                lambda tokens: tokenizer.decode(tokens, skip_special_tokens=False),
            )
