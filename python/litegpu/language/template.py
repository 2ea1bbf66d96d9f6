"""From messages to the tokens that ask for a reply."""

import dataclasses
import enum
import functools
import itertools
import json
import re
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from litegpu._library import LitegpuError
from litegpu.language import library
from litegpu.language.tokenizer import Tokenizer

# LiteRT-LM knows a Gemma that does not name its family by this token.
_GEMMA_TOKEN, _GEMMA_START = 105, "<start_of_turn>"
# Jinja lacks these tags, which only mark what a model is trained on.
_GENERATION_TAG = re.compile(r"\{%-?\s*(end)?generation\s*-?%\}")


class Role(str, enum.Enum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"


@dataclasses.dataclass(frozen=True)
class Message:
    role: Role
    text: str


# Gives the text of a conversation, up to where the next reply starts.
_Renderer = Callable[[Sequence[Message], bool | None], str]


def _placeholder(number: int) -> str:
    """Stands for a message's text. Unicode keeps these codes for a program's own use."""
    return f"\ufdd1{number}\ufdd2"


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _jinja_renderers(source: str, eos_token: str) -> list[_Renderer]:
    """One for each form of message that templates are written for."""
    # A template is a program that came with the model. The settings are LiteRT-LM's.
    sandbox = library("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        extensions=["jinja2.ext.loopcontrols"],
    )
    sandbox.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    sandbox.globals |= {"raise_exception": _refuse, "strftime_now": time.strftime}
    template = functools.cache(lambda: sandbox.from_string(_GENERATION_TAG.sub("", source)))

    def render(parts: bool, replier: str, turns: Sequence[Message], thinking: bool | None) -> str:
        messages = [
            {
                "role": replier if turn.role is Role.ASSISTANT else turn.role.value,
                "content": [{"type": "text", "text": turn.text}] if parts else turn.text,
            }
            for turn in turns
        ]
        variables = {"add_generation_prompt": True, "bos_token": "", "eos_token": eos_token}
        if thinking is not None:
            variables["enable_thinking"] = thinking
        return str(template().render(messages=messages, **variables))

    forms = itertools.product((False, True), ("assistant", "model"))
    return [functools.partial(render, *form) for form in forms]


def _with_affixes(affixes: Any, turns: Sequence[Message], _thinking: bool | None) -> str:
    by_role = {Role.SYSTEM: affixes.system, Role.USER: affixes.user, Role.ASSISTANT: affixes.model}
    texts = (by_role[turn.role].prefix + turn.text + by_role[turn.role].suffix for turn in turns)
    return "".join([*texts, affixes.model.prefix])


def _as_gemma(has_developer: bool, turns: Sequence[Message], _thinking: bool | None) -> str:
    names = {Role.SYSTEM: "developer", Role.USER: "user", Role.ASSISTANT: "model"}
    text = preface = ""
    for turn in turns:
        if turn.role is Role.SYSTEM and not has_developer:
            preface = f"{turn.text}\n\n"
        else:
            text += f"{_GEMMA_START}{names[turn.role]}\n{preface}{turn.text.strip()}<end_of_turn>\n"
            preface = ""
    return f"{text}{_GEMMA_START}model\n"


def _renderers(metadata: Any, tokenizer: Tokenizer) -> list[_Renderer]:
    if metadata.jinja_prompt_template:
        stops = map(tokenizer.tokens_of, metadata.stop_tokens)
        eos_token = next((tokenizer.name_of(stop[0]) for stop in stops if len(stop) == 1), "")
        return _jinja_renderers(metadata.jinja_prompt_template, eos_token)
    family = metadata.llm_model_type.WhichOneof("model_type")
    if family is None and tokenizer.token_named(_GEMMA_START) == _GEMMA_TOKEN:
        family = "gemma3"
    if family in ("gemma3", "gemma3n", "function_gemma"):
        return [functools.partial(_as_gemma, family == "function_gemma")]
    return [functools.partial(_with_affixes, metadata.prompt_templates)]


class Template:
    def __init__(self, metadata: Any, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._start = tokenizer.tokens_of(metadata.start_token)
        self._renderers = _renderers(metadata, tokenizer)

    def started(self, text: str) -> list[int]:
        """The tokens of a text that starts the context."""
        tokens = self._tokenizer.encode(text)
        return tokens if tokens[: len(self._start)] == self._start else self._start + tokens

    def whole(self, turns: Sequence[Message], thinking: bool | None) -> list[int]:
        return self.started(self._render(turns, thinking))

    def after_reply(self, turns: Sequence[Message], thinking: bool | None, rest: str) -> list[int]:
        """What follows the last reply among `turns`, of which `rest` has no tokens yet."""
        *earlier, _, question = turns
        place = _placeholder(len(turns))
        text = self._render([*earlier, Message(Role.ASSISTANT, place), question], thinking)
        return self._tokenizer.encode(rest + text.rpartition(place)[2])

    def _render(self, turns: Sequence[Message], thinking: bool | None) -> str:
        """In the first form of message for which the template leaves nothing out."""
        turns = [Message(turn.role, self._tokenizer.quoted(turn.text)) for turn in turns]
        # A short text may be in the result by chance, and a placeholder is not.
        probes = [Message(turn.role, _placeholder(number)) for number, turn in enumerate(turns)]
        failures, omissions = [], []
        for render in self._renderers:
            try:
                probed, text = render(probes, thinking), render(turns, thinking)
            except Exception as error:
                failures.append(f"failed: {error}")
                continue
            lost = [probe for probe in probes if probe.text not in probed]
            lost += [turn for turn in turns[-1:] if turn.text.strip() not in text]
            if not lost:
                return text
            omissions.append(f"leaves out the {lost[0].role.value} message")
        raise LitegpuError(f"the bundle's chat template {(omissions or failures)[0]}")
