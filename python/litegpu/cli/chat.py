"""Hold a conversation with a language model."""

import argparse
import contextlib
import importlib
import sys
from collections.abc import Iterator

from litegpu import native_log
from litegpu._library import LitegpuError
from litegpu.cli import replies
from litegpu.cli.output import print_json, printable
from litegpu.language.model import Chat

_HELP = "/undo forgets the last turn, /clear all, and /exit ends. Ctrl-C stops a reply."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Each line of standard input is a message. {_HELP}"
    replies.add_arguments(parser, max_tokens=None)


def _note(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from (line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer)
        return
    # It lets `input` edit a line and recall earlier ones. Windows does that without it.
    with contextlib.suppress(ImportError):
        importlib.import_module("readline")
    while True:
        try:
            yield input("> " if sys.stdout.isatty() else "")
        except KeyboardInterrupt:
            _note("", "/exit or Ctrl-D ends the chat.")
        except EOFError:
            _note("")
            return


def _answer(chat: Chat, message: str, quietly: bool) -> None:
    reply = chat.send(message)
    try:
        with native_log.without_the_hosts_notes():
            reply.read() if quietly else replies.show(reply)
    except KeyboardInterrupt:
        if not sys.stdin.isatty():
            raise
        reply.stop()
        _note("")
    if not reply.tokens:
        chat.rewind()
    elif not quietly:
        _note(". ".join(replies.lines_on(reply)))


def _obey(chat: Chat, line: str, quietly: bool) -> None:
    match line.strip():
        case "/undo" | "/clear" as command:
            chat.rewind(len(chat.turns[-1:] if command == "/undo" else chat.turns))
        case "/help":
            _note(_HELP)
        case "":
            pass
        case _:
            _answer(chat, line, quietly)


def execute(arguments: argparse.Namespace) -> int:
    with native_log.without_the_hosts_notes():
        model = replies.model_of(arguments)
    settings = replies.settings_of(arguments)
    chat = model.chat(arguments.system, thinking=arguments.thinking, **settings)
    if not arguments.json:
        _note(*replies.placement_lines(model), *([_HELP] if sys.stdin.isatty() else []))
    for line in _lines():
        if line.strip() == "/exit":
            break
        try:
            _obey(chat, line, arguments.json)
        except LitegpuError as error:
            # A message that is too long must not cost a person the conversation.
            if not sys.stdin.isatty():
                raise
            _note(f"litegpu: {printable(str(error))}", _HELP)
    if arguments.json:
        turns = [{"message": t.message} | replies.record_of(t.reply) for t in chat.turns]
        print_json({"turns": turns} | replies.placement_record(model))
    with native_log.without_the_hosts_notes():
        del chat, model
    return 0
