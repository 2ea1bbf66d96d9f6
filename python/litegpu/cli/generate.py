"""Stream a language model's reply to a prompt."""

import argparse
import itertools
import math
import sys
import time

from litegpu import native_log
from litegpu._library import environment_of, library_path, report
from litegpu.cli import arguments as shared
from litegpu.cli.output import (
    counted,
    device_line,
    placement_line,
    placement_of,
    print_json,
    printable,
)
from litegpu.language.bundle import Bundle
from litegpu.language.chat import Chat
from litegpu.language.decoder import Decoder
from litegpu.language.sampling import Sampler
from litegpu.runner import Array


def temperature(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def seed(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a .litertlm bundle")
    parser.add_argument("--prompt", required=True, metavar="TEXT")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", metavar="TEXT", help="a system message before the prompt")
    form.add_argument("--raw", action="store_true", help="continue the prompt, with no template")
    parser.add_argument("--max-tokens", type=shared.count, metavar="COUNT", default=256)
    parser.add_argument(
        "--temperature", type=temperature, default=0.0, help="default: 0, the likeliest token"
    )
    parser.add_argument(
        "--top-k", type=shared.count, metavar="COUNT", help="draw from the likeliest tokens only"
    )
    parser.add_argument("--seed", type=seed, help="makes the draws repeatable")
    # The signatures share the cache, so they belong on the same side.
    shared.add_options(parser, {"placement": "all"})


def _show(text: str) -> None:
    """A reply keeps its lines and tabs, and cannot send the terminal other control codes."""
    print("".join(c if c in "\n\t" else printable(c) for c in text), end="", flush=True)


def execute(arguments: argparse.Namespace) -> int:
    with native_log.without_the_hosts_notes():
        summary = _generate(arguments)
    for line in summary:
        print(line, file=sys.stderr)
    return 0


def _generate(arguments: argparse.Namespace) -> list[str]:
    """Prints the reply, and gives the lines that follow it."""
    bundle = Bundle(arguments.model)
    chat = Chat(bundle.metadata(), bundle.tokenizer())
    question = arguments.prompt
    prompt = chat.tokens(question if arguments.raw else chat.question(question, arguments.system))
    delegate = shared.delegate_of(arguments)
    with bundle.model_file() as path:
        decoder = Decoder(path, environment_of(delegate, library_path()))
    sample = Sampler(arguments.temperature, arguments.top_k, arguments.seed)
    tokens: list[int] = []
    times: list[float] = []

    def pick(logits: Array) -> int:
        tokens.append(sample(logits))
        times.append(time.perf_counter())
        return tokens[-1]

    start = time.perf_counter()
    decoder.prefill(prompt, chat.padding)
    text = ""
    reply = itertools.islice(decoder.generate(prompt[-1], pick), arguments.max_tokens)
    for piece in chat.reply(reply):
        text += piece
        if not arguments.json:
            _show(piece)

    # The first token also waits for the prompt, and for kernels to compile.
    first_seconds = times[0] - start
    rate = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else None
    cache_full = decoder.position == decoder.capacity
    state = report(delegate)
    if arguments.json:
        print_json(
            {
                "text": text,
                "tokens": tokens,
                "prompt_tokens": prompt,
                "cache_full": cache_full,
                "first_token_seconds": first_seconds,
                "tokens_per_second": rate,
                "device": state["device"],
                "placement": placement_of(state["subgraphs"]),
            }
        )
        return []
    print(flush=True)
    reached = "; the cache is full" if cache_full else ""
    speed = f", {rate:.1f} tokens a second" if rate else ""
    return [
        device_line(state["device"]),
        placement_line(state),
        f"Prompt: {counted(len(prompt), 'token')}, {first_seconds:.2f} s to the reply's first",
        f"Reply: {counted(len(tokens), 'token')}{speed}{reached}",
    ]
