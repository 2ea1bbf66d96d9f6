"""Stream a language model's reply to a prompt."""

import argparse
import sys

from litegpu import native_log
from litegpu._library import LitegpuError
from litegpu.cli import replies
from litegpu.cli.output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prompt", metavar="TEXT", help="default: standard input, in UTF-8")
    parser.add_argument("--raw", action="store_true", help="continue the prompt, with no template")
    replies.add_arguments(parser, max_tokens=256)


def _prompt_of(arguments: argparse.Namespace) -> str:
    if arguments.prompt is not None:
        return str(arguments.prompt)
    content = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n")
    except UnicodeDecodeError as error:
        raise LitegpuError(f"standard input is not UTF-8: {error}") from None
    if not text:
        raise LitegpuError("give --prompt or pipe a prompt in, or use `litegpu chat`")
    return text


def execute(arguments: argparse.Namespace) -> int:
    if arguments.raw and (arguments.system is not None or arguments.thinking is not None):
        raise LitegpuError("--system and --thinking need the template, which --raw leaves out")
    prompt = _prompt_of(arguments)
    with native_log.without_the_hosts_notes():
        summary = _generate(arguments, prompt)
    for line in summary:
        print(line, file=sys.stderr)
    return 0


def _generate(arguments: argparse.Namespace, prompt: str) -> list[str]:
    """Prints the reply, and gives the lines that follow it."""
    model, settings = replies.model_of(arguments), replies.settings_of(arguments)
    if arguments.raw:
        reply = model.complete(prompt, **settings)
    else:
        reply = model.chat(arguments.system, thinking=arguments.thinking).send(prompt, **settings)
    if arguments.json:
        reply.read()
        print_json(replies.record_of(reply) | replies.placement_record(model))
        return []
    replies.show(reply)
    return [*replies.placement_lines(model), *replies.lines_on(reply)]
