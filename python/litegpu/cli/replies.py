"""What `generate` and `chat` share."""

import argparse
import dataclasses
import sys
import unicodedata
from typing import Any

from litegpu._library import report
from litegpu.cli import arguments as shared
from litegpu.cli.output import counted, device_line, placement_line, placement_of, printable
from litegpu.language.model import Finish, LanguageModel, Reply
from litegpu.language.sampling import Settings


def add_arguments(parser: argparse.ArgumentParser, max_tokens: int | None) -> None:
    parser.add_argument("model", help="a .litertlm or .task bundle")
    parser.add_argument("--system", metavar="TEXT", help="a system message")
    parser.add_argument(
        "--thinking", action=argparse.BooleanOptionalAction, help="default: the template's"
    )
    parser.add_argument(
        "--context", type=shared.count, metavar="COUNT", help="how many tokens the KV cache holds"
    )
    parser.add_argument(
        "--max-tokens", type=shared.count, metavar="COUNT", default=max_tokens, help="of a reply"
    )
    parser.add_argument("--stop", action="append", metavar="TEXT", help="ends a reply; repeat it")
    sampling = parser.add_argument_group("sampling (default: the bundle's, or else greedy)")
    sampling.add_argument("--temperature", type=float, help="0 takes the likeliest token")
    sampling.add_argument(
        "--top-k", type=int, metavar="COUNT", help="draw from the likeliest tokens only; 0 for all"
    )
    sampling.add_argument(
        "--top-p", type=float, metavar="SHARE", help="draw from the fewest tokens that have this"
    )
    sampling.add_argument("--seed", type=int, help="makes the draws repeatable")
    shared.add_options(parser, {"placement": "all"})


def settings_of(arguments: argparse.Namespace) -> dict[str, Any]:
    return {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Settings)}


def model_of(arguments: argparse.Namespace) -> LanguageModel:
    # A wrong setting is told before the wait for the model.
    Settings().changed(settings_of(arguments))
    return LanguageModel(arguments.model, context=arguments.context, **shared.options_of(arguments))


def _is_control(letter: str) -> bool:
    return unicodedata.category(letter) == "Cc" and letter not in "\n\t"


def show(reply: Reply) -> None:
    """A reply keeps its lines and tabs, and cannot send a terminal other control codes."""
    for piece in reply:
        if sys.stdout.isatty():
            piece = "".join(printable(c) if _is_control(c) else c for c in piece)
        print(piece, end="", flush=True)
    print(flush=True)


def _rate(reply: Reply) -> float | None:
    later = reply.seconds[1:]
    return len(later) / sum(later) if later else None


def record_of(reply: Reply) -> dict[str, Any]:
    return {
        "text": reply.text,
        "tokens": reply.tokens,
        "prompt_tokens": reply.prompt_tokens,
        "cached_tokens": reply.cached_tokens,
        "finish": reply.finish,
        "cache_full": reply.finish is Finish.CONTEXT,
        "first_token_seconds": next(iter(reply.seconds), None),
        "tokens_per_second": _rate(reply),
    }


def lines_on(reply: Reply) -> list[str]:
    prompt = counted(len(reply.prompt_tokens), "token")
    cached = f" ({reply.cached_tokens} cached)" if reply.cached_tokens else ""
    speed = f", {rate:.1f} tokens a second" if (rate := _rate(reply)) else ""
    reached = "; the cache is full" if reply.finish is Finish.CONTEXT else ""
    return [
        f"Prompt: {prompt}{cached}, {reply.seconds[0]:.2f} s to the reply's first",
        f"Reply: {counted(len(reply.tokens), 'token')}{speed}{reached}",
    ]


def placement_record(model: LanguageModel) -> dict[str, Any]:
    state = report(model.delegate)
    return {"device": state["device"], "placement": placement_of(state["subgraphs"])}


def placement_lines(model: LanguageModel) -> list[str]:
    state = report(model.delegate)
    return [device_line(state["device"]), placement_line(state)]
