"""From a prompt to tokens, and from tokens to the text of a reply."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from litegpu._library import LitegpuError
from litegpu.language import library
from litegpu.language.bundle import Tokenizer

# What a tokenizer gives for the first bytes of a character.
_UNFINISHED = "\N{REPLACEMENT CHARACTER}"


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


class Chat:
    def __init__(self, metadata: Any, tokenizer: Tokenizer) -> None:
        self._metadata, self._tokenizer = metadata, tokenizer
        self._start, padding = (
            list(given.token_ids.ids) or tokenizer.encode(given.token_str)
            for given in (metadata.start_token, metadata.pad_token)
        )
        self.padding = padding[0] if len(padding) == 1 else None
        stops = metadata.stop_tokens
        self._stop_tokens = [list(stop.token_ids.ids) for stop in stops if stop.token_ids.ids]
        # The exporter repeats each text behind punctuation, which belongs to the reply.
        texts = {stop.token_str for stop in stops if stop.token_str}
        self._stop_texts = [text for text in texts if text[1:] not in texts]

    def question(self, prompt: str, system: str | None) -> str:
        """The text that asks the model for a reply to `prompt`."""
        turns = [("user", prompt)] if system is None else [("system", system), ("user", prompt)]
        if not self._metadata.jinja_prompt_template:
            affixes = self._metadata.prompt_templates
            wrapped = (
                getattr(affixes, r).prefix + t + getattr(affixes, r).suffix for r, t in turns
            )
            return "".join([*wrapped, affixes.model.prefix])
        # A template is a program that came with the model. The settings are those of transformers.
        sandbox = library("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            text: str = sandbox.from_string(self._metadata.jinja_prompt_template).render(
                messages=[{"role": role, "content": text} for role, text in turns],
                add_generation_prompt=True,
                bos_token="",
                eos_token=self._tokenizer.decode(next(iter(self._stop_tokens), [])),
                raise_exception=_refuse,
                strftime_now=time.strftime,
            )
        except Exception as error:
            raise LitegpuError(f"the bundle's chat template failed: {error}") from None
        return text

    def tokens(self, text: str) -> list[int]:
        tokens = self._tokenizer.encode(text)
        return tokens if tokens[: len(self._start)] == self._start else self._start + tokens

    def reply(self, tokens: Iterable[int]) -> Iterator[str]:
        """Text as soon as it is certain, up to the first stop."""
        seen: list[int] = []
        text, shown = "", 0
        for token in tokens:
            seen.append(token)
            if stop := next((s for s in self._stop_tokens if seen[-len(s) :] == s), None):
                text = self._tokenizer.decode(seen[: -len(stop)])
                break
            text = self._tokenizer.decode(seen)
            if ends := [text.index(stop) for stop in self._stop_texts if stop in text]:
                text = text[: min(ends)]
                break
            if any(seen[-n:] == s[:n] for s in self._stop_tokens for n in range(1, len(s))):
                continue
            certain = self._without_start_of_stop(text.rstrip(_UNFINISHED))
            yield certain[shown:]
            shown = max(shown, len(certain))
        yield text[shown:]

    def _without_start_of_stop(self, text: str) -> str:
        starts = (stop[:n] for stop in self._stop_texts for n in range(1, len(stop)))
        return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))
