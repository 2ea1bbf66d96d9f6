"""The metadata of a .task bundle, which is MediaPipe's LlmParameters message."""

from typing import Any

from litegpu._library import LitegpuError
from litegpu.language import library, messages

# The numbers of its fields, and of those of its PromptTemplates and PromptTemplate.
_START_ID, _STOPS, _START_TEXT, _NORMALIZATIONS, _ONE_TEMPLATE, _TEMPLATES = 4, 5, 6, 7, 8, 17
_ROLES = {"user": 1, "model": 2, "system": 3}
_PREFIX, _SUFFIX = 2, 3


def _values(message: bytes, number: int) -> list[Any]:
    """No package that we use has MediaPipe's schema, so all fields are read as unknown ones."""
    parsed = library("google.protobuf.empty_pb2").Empty.FromString(message)
    fields = library("google.protobuf.unknown_fields").UnknownFieldSet(parsed)
    return [field.data for field in fields if field.field_number == number]


def _field(message: bytes, number: int) -> bytes:
    return b"".join(_values(message, number))


def _affixes(template: bytes) -> dict[str, str]:
    return {
        "prefix": _field(template, _PREFIX).decode(),
        "suffix": _field(template, _SUFFIX).decode(),
    }


def converted(content: bytes) -> Any:
    """As LiteRT-LM's LlmMetadata. None if it has no stop texts, and so may be that already."""
    stops = tuple(stop.decode() for stop in _values(content, _STOPS) if isinstance(stop, bytes))
    if not stops:
        return None
    if _values(content, _NORMALIZATIONS):
        raise LitegpuError("the bundle's tokenizer maps bytes to letters, which is not supported")
    if templates := _field(content, _TEMPLATES):
        affixes = {role: _affixes(_field(templates, number)) for role, number in _ROLES.items()}
    else:
        # The user's suffix ends that turn and starts the model's, which ends in the same way.
        user = _affixes(_field(content, _ONE_TEMPLATE))
        ending = "".join(user["suffix"].partition("\n")[:2])
        affixes = {"user": user, "model": {"suffix": ending if ending.startswith(stops) else ""}}
    ids, text = _values(content, _START_ID), _field(content, _START_TEXT).decode()
    return messages("llm_metadata").LlmMetadata(
        start_token={"token_ids": {"ids": ids}} if ids else {"token_str": text},
        stop_tokens=[{"token_str": stop} for stop in stops],
        prompt_templates=affixes,
    )
