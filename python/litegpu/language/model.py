"""A language model that holds conversations; see docs/language-models.md."""

import dataclasses
import enum
import itertools
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from litegpu import _library
from litegpu._library import LitegpuError
from litegpu.language.bundle import Bundle, Part
from litegpu.language.context import set_length
from litegpu.language.decoder import Decoder
from litegpu.language.ports import Input
from litegpu.language.sampling import Sampler, Settings
from litegpu.language.stops import Stops
from litegpu.language.template import Message, Role, Template

_EMBEDDERS = {Input.EMBEDDINGS: Part.EMBEDDER, Input.PER_LAYER_EMBEDDINGS: Part.PER_LAYER_EMBEDDER}


class Finish(str, enum.Enum):
    STOP = "stop"
    MAX_TOKENS = "max_tokens"
    CONTEXT = "context"
    CANCELLED = "cancelled"


class LanguageModel:
    """A .litertlm or .task bundle on the device. `options` are those of `load_delegate`.

    Its chats share one KV cache, which keeps the tokens that were last fed.
    """

    def __init__(self, path: str | Path, *, context: int | None = None, **options: object) -> None:
        if context is not None and not (isinstance(context, int) and context > 0):
            raise LitegpuError(f"context must be a whole number from 1 up, not {context!r}")
        bundle = Bundle(path)
        self._metadata, self.tokenizer = bundle.metadata(), bundle.tokenizer()
        self._template = Template(self._metadata, self.tokenizer)
        self._settings = Settings.of_bundle(self._metadata.sampler_params)
        padding = self.tokenizer.tokens_of(self._metadata.pad_token)
        self._padding = padding[0] if len(padding) == 1 else None
        source = bundle.mapped(Part.MODEL)
        with bundle.reading(Part.MODEL.value):
            set_length(source.view, context, self._metadata.max_num_tokens)
        embedders = {kind: bundle.mapped(p) for kind, p in _EMBEDDERS.items() if p in bundle}
        # The signatures share the cache, so they belong on the same side.
        environment = _library.environment(
            **options | {"placement": options.get("placement") or "all"}
        )
        self.delegate = environment.delegate
        try:
            self._decoder = Decoder(
                source,
                environment,
                embedders=embedders,
                sliding_window=bundle.sliding_window(),
                empty=self._metadata.kv_cache_init_value,
            )
        except RuntimeError as error:
            # Its frames hold the model, and its last line the cause.
            cause = str(error.with_traceback(None)).rpartition(
                "\N{BOX DRAWINGS LIGHT UP AND RIGHT} "
            )[2]
            raise LitegpuError(f"LiteRT cannot load the model of {str(path)!r}: {cause}") from None
        self.context = context or self._decoder.capacity
        if self.context > self._decoder.capacity:
            raise LitegpuError(
                f"a context of {context} tokens is above the {self._decoder.capacity} "
                "that the model was exported for"
            )
        suppressed = list(self._metadata.suppress_tokens.ids)
        self._sampler = Sampler(self._decoder.decode, suppressed, environment)
        # None once the device has failed, as that may have cost it the cache.
        self._cached: list[int] | None = []
        self._lock = threading.Lock()

    def chat(
        self, system: str | None = None, *, thinking: bool | None = None, **settings: Any
    ) -> "Chat":
        return Chat(self, system, thinking, self._settings.changed(settings))

    def complete(self, text: str, **settings: Any) -> "Reply":
        """Continues the text as it is, with no chat template."""
        chosen = self._settings.changed(settings)
        return Reply(self, self._template.started(_checked(text)), chosen)

    def _check_prompt(self, tokens: list[int]) -> None:
        if not tokens:
            raise LitegpuError("the prompt has no tokens")
        if len(tokens) > self.context:
            raise LitegpuError(
                f"the prompt has {len(tokens)} tokens, and the model's cache holds {self.context}"
            )
        if odd := [token for token in tokens if not 0 <= token < self._sampler.vocabulary]:
            raise LitegpuError(f"the tokenizer gives the token {odd[0]}, which the model lacks")

    def _token_after(
        self, tokens: list[int], settings: Settings, random: np.random.Generator
    ) -> tuple[int, int]:
        """Also gives how many of `tokens` the cache already had."""
        with self._lock:
            if self._cached is None:
                self._decoder.clear()
            cached, common = self._cached or [], len(tokens) - 1
            if cached != tokens[:common]:
                pairs = zip(cached, tokens[:common], strict=False)
                common = sum(1 for _ in itertools.takewhile(lambda two: two[0] == two[1], pairs))
            self._cached = None
            self._decoder.rewind(common)
            kept = self._decoder.position
            self._cached = tokens[:kept]
            try:
                self._decoder.prefill(tokens[kept:], self._padding)
                self._decoder.step(tokens[-1])
                self._cached = tokens
                return self._sampler(settings, random), kept
            except Exception:
                self._cached = None
                raise


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a message must be a str, not {type(text).__name__}")
    if any("\ud800" <= letter <= "\udfff" for letter in text):
        raise LitegpuError("the text is not valid Unicode")
    return text


class Reply:
    """An iterator over the pieces of a reply's text, which are computed as they are asked for."""

    def __init__(self, model: LanguageModel, prompt: list[int], settings: Settings) -> None:
        model._check_prompt(prompt)
        self.prompt_tokens = prompt
        self.cached_tokens = 0
        self.text = ""
        self.tokens: list[int] = []
        # For each token. The first also waits for the prompt, and for kernels to compile.
        self.seconds: list[float] = []
        self.finish: Finish | None = None
        self._model, self._settings = model, settings
        self._stops = Stops(model._metadata, model.tokenizer, settings.stop)
        self._random = np.random.default_rng(settings.seed)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        while not self.finish:
            piece = self._stops.add(self._next_token())
            if limit := self._limit():
                self.finish, piece = limit, piece + self._stops.rest()
            if piece:
                self.text += piece
                return piece
        raise StopIteration

    def read(self) -> str:
        """Computes the rest, and gives the whole text."""
        for _ in self:
            pass
        return self.text

    def stop(self) -> None:
        """Ends the reply with the text that it has. Any thread may call this."""
        self.finish = self.finish or Finish.CANCELLED

    @property
    def answer(self) -> str:
        """The text without the model's thoughts."""
        text = self.text
        for channel in self._model._metadata.channels:
            # The prompt may have opened the channel.
            if channel.end and channel.end in text:
                text = text.rpartition(channel.end)[2].lstrip()
            if channel.start:
                text = text.partition(channel.start)[0]
        return text

    def _next_token(self) -> int:
        start = time.perf_counter()
        token, kept = self._model._token_after(
            self.prompt_tokens + self.tokens, self._settings, self._random
        )
        if not self.tokens:
            self.cached_tokens = kept
        self.seconds.append(time.perf_counter() - start)
        self.tokens.append(token)
        return token

    def _limit(self) -> Finish | None:
        if self._stops.reached:
            return Finish.STOP
        if len(self.prompt_tokens) + len(self.tokens) > self._model.context:
            return Finish.CONTEXT
        return Finish.MAX_TOKENS if len(self.tokens) == self._settings.max_tokens else None

    def _spelled(self) -> tuple[list[int], str]:
        """The tokens of the text, and the rest of it where it ends within a token."""
        tokens, decode = list(self.tokens), self._model.tokenizer.decode
        while not self.text.startswith(start := decode(tokens)):
            tokens.pop()
        # A control token, such as a stop, has no text.
        while tokens and decode(tokens[:-1]) == start:
            tokens.pop()
        return tokens, self.text[len(start) :]


@dataclasses.dataclass(frozen=True)
class Turn:
    message: str
    reply: Reply


class Chat:
    def __init__(
        self, model: LanguageModel, system: str | None, thinking: bool | None, settings: Settings
    ) -> None:
        self._model, self._settings = model, settings
        self._system = [] if system is None else [Message(Role.SYSTEM, _checked(system))]
        self.thinking = thinking
        self.turns: list[Turn] = []

    def send(self, message: str, **settings: Any) -> Reply:
        """Starts the next turn. A reply that is still unfinished ends with the text that it has."""
        chosen = self._settings.changed(settings)
        reply = Reply(self._model, self._prompt(_checked(message)), chosen)
        if self.turns:
            self.turns[-1].reply.stop()
        self.turns.append(Turn(message, reply))
        return reply

    def rewind(self, turns: int = 1) -> None:
        """Forgets the last messages and their replies."""
        if not 0 <= turns <= len(self.turns):
            raise LitegpuError(f"cannot rewind {turns} of the chat's {len(self.turns)} turns")
        for _ in range(turns):
            self.turns.pop().reply.stop()

    def _prompt(self, message: str) -> list[int]:
        messages = list(self._system)
        for turn in self.turns:
            messages += [
                Message(Role.USER, turn.message),
                Message(Role.ASSISTANT, turn.reply.answer),
            ]
        messages.append(Message(Role.USER, message))
        last = self.turns[-1].reply if self.turns else None
        # Models are trained with no thoughts in earlier turns.
        if last is None or last.answer != last.text:
            return self._model._template.whole(messages, self.thinking)
        # The reply's own tokens are in the cache, and its text might be encoded as others.
        tokens, rest = last._spelled()
        following = self._model._template.after_reply(messages, self.thinking, rest)
        return last.prompt_tokens + tokens + following
