"""The .litertlm file that holds a model, its tokenizer and its chat template."""

import contextlib
import dataclasses
import io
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


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """Neither function adds or drops special tokens, as far as the tokenizer's kind allows."""

    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]


class Bundle:
    def __init__(self, path: str | Path, content: bytes) -> None:
        self._name = repr(str(path))
        if not content.startswith(MAGIC):
            raise LitegpuError(f"{self._name} is not a .litertlm bundle")
        peek = library("litert_lm_builder.litertlm_peek")
        self._kinds = peek.schema.AnySectionDataType
        self._sections: dict[int, memoryview] = {}
        with self._reading("header"):
            header = peek.read_litertlm_header(str(Path(path).expanduser()), io.StringIO())
            table = header.SectionMetadata()
            for section in map(table.Objects, range(table.ObjectsLength())):
                if section.EndOffset() > len(content):
                    raise LitegpuError(f"the bundle {self._name} is cut short")
                if peek.get_model_type(section) in (None, _LANGUAGE_MODEL):
                    data = memoryview(content)[section.BeginOffset() : section.EndOffset()]
                    self._sections.setdefault(section.DataType(), data)

    @contextlib.contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except LitegpuError:
            raise
        except Exception as error:  # Each library has its own, and `tokenizers` the plain one.
            raise LitegpuError(f"the {part} of {self._name} cannot be read: {error}") from None

    def _section(self, kind: int, part: str) -> bytes:
        if kind not in self._sections:
            raise LitegpuError(f"the bundle {self._name} has no {part}")
        return bytes(self._sections[kind])

    def model(self) -> bytes:
        if self._kinds.TFLiteWeights in self._sections:
            raise LitegpuError(f"the bundle {self._name} keeps its weights outside its model")
        return self._section(self._kinds.TFLiteModel, "language model")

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
