"""The two kinds of tokenizer that bundles hold. Neither adds tokens of its own."""

import abc
import re
from typing import Any

from litegpu.language import library

# Unicode keeps this code for a program's own use.
_QUOTE = "\ufdd0"


class Tokenizer(abc.ABC):
    @abc.abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abc.abstractmethod
    def decode(self, tokens: list[int]) -> str: ...

    @abc.abstractmethod
    def token_named(self, name: str) -> int | None: ...

    def quoted(self, text: str) -> str:
        """A message's text, as it must stand in a prompt for `encode`."""
        return text

    def name_of(self, token: int) -> str:
        return self.decode([token])

    def tokens_of(self, given: Any) -> list[int]:
        """The tokens of one of the metadata's TokenUnion messages."""
        if not given.token_str:
            return list(given.token_ids.ids)
        token = self.token_named(given.token_str)
        return self.encode(given.token_str) if token is None else [token]


class HuggingFace(Tokenizer):
    def __init__(self, definition: str) -> None:
        self._tokenizer = library("tokenizers").Tokenizer.from_str(definition).compile()

    def encode(self, text: str) -> list[int]:
        options = {"add_special_tokens": False, "padding": None, "truncation": None}
        return list(self._tokenizer.encode(text, **options).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def token_named(self, name: str) -> int | None:
        token: int | None = self._tokenizer.token_to_id(name)
        return token


class SentencePiece(Tokenizer):
    """The library spells out a control piece, such as <bos>. Here only a quoted one is."""

    def __init__(self, definition: bytes) -> None:
        self._pieces = library("sentencepiece").SentencePieceProcessor(model_proto=definition)
        self._count = len(self._pieces)
        names = map(self.name_of, filter(self._pieces.is_control, range(self._count)))
        choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        self._control = re.compile(f"({_QUOTE}?(?:{choices}))")

    def quoted(self, text: str) -> str:
        return self._control.sub(_QUOTE + r"\1", text)

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        plain, *rest = self._control.split(text)
        for name, following in zip(rest[::2], rest[1::2], strict=True):
            if name.startswith(_QUOTE):
                plain += name[1:] + following
            else:
                tokens += [*self._pieces.encode(plain), self._pieces.piece_to_id(name)]
                plain = following
        return [*tokens, *self._pieces.encode(plain)]

    def decode(self, tokens: list[int]) -> str:
        # A model may have more logits than there are pieces.
        return str(self._pieces.decode([token for token in tokens if token < self._count]))

    def token_named(self, name: str) -> int | None:
        token: int = self._pieces.piece_to_id(name)
        return token if self.name_of(token) == name else None

    def name_of(self, token: int) -> str:
        return str(self._pieces.id_to_piece(token)) if 0 <= token < self._count else ""
