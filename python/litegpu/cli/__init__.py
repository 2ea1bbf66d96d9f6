"""The `litegpu` command. Each module here is one subcommand."""

import argparse
import io
import sys
from typing import NoReturn

from litegpu import native_log
from litegpu._library import LitegpuError, version
from litegpu.cli import (
    bench,
    chat,
    conformance,
    devices,
    explain,
    generate,
    prepare,
    run,
    tune,
    verify,
)
from litegpu.cli.output import printable, progress

_FAILED = 2
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LitegpuError(f"{message} (see `{self.prog} --help`)")


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="litegpu", description="Run LiteRT models on a GPU.")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in (devices, run, generate, chat, explain, verify, bench, tune, prepare):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
        if words[:1] == [name]:
            # Files may stand before, between and after the flags.
            return command.parse_intermixed_args(words[1:])
    parser.add_argument("--version", action="version", version=f"litegpu {version()}")
    commands.add_parser("conformance", help=conformance.__doc__)
    return parser.parse_args(words)


def main(argv: list[str] | None = None) -> int:
    status = _execute(sys.argv[1:] if argv is None else argv)
    if argv is None and sys.argv[1:2] in (["generate"], ["chat"]):
        native_log.exit_before_the_hosts_last_notes(status)
    return status


def _execute(words: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may have letters that the terminal lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if words[:1] == ["conformance"]:
            conformance.replace_process(words[1:])
        arguments = _parse(words)
        native_log.spend_the_hosts_notice()
        try:
            return int(arguments.execute(arguments))
        finally:
            progress("")
    except BrokenPipeError:
        return _FAILED
    except OSError as error:
        message = f"{error.filename!r}: {error.strerror}" if error.filename else str(error)
    except (ValueError, RuntimeError, MemoryError) as error:
        # The host raises these for a model that it cannot load or run.
        message = " ".join(str(error).split()) or "the host ran out of memory"
    except KeyboardInterrupt:
        return _INTERRUPTED
    print(f"litegpu: {printable(message.removeprefix('litegpu: '))}", file=sys.stderr)
    return _FAILED
