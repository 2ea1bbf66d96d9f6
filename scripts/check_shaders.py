"""Checks that a macro in shaders/ stands for a constant, a type or an expression, and no more.

Only the dialect itself may have macros that declare a variable, hide a loop or a barrier, or use a
name of their caller's.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SHADERS = Path(__file__).resolve().parent.parent / "shaders"

_MACRO = re.compile(r"^[ \t]*#[ \t]*define (\w+)(?:\(([^)]*)\))?((?:.*\\\n)*.*)", re.MULTILINE)
_STATEMENT = re.compile(r"[;{}]|\b(?:for|while|do|if|return|BARRIER|SHARED)\b|(?<![=!<>])=(?!=)")
# A name in lower case that is neither called, a field nor pasted.
_VARIABLE = re.compile(r"(?<![\w.#])[a-z]\w*\b(?![(#])")
_LANGUAGE = re.compile(r"(?:u?int|float|half|long|char|bool)\d*|true|false|const|gl_\w+|buffer\d")
# What any function may name: shared arrays, functions and other macros.
_GLOBAL = re.compile(r"^(?:SHARED\(\w+, |FUNCTION \w+ |#define )(\w+)", re.MULTILINE)


def faults(text: str, known: set[str]) -> Iterator[str]:
    """What is wrong with the macros of one file. `known` has the names at file scope."""
    for macro in _MACRO.finditer(text):
        name, parameters, body = macro.groups("")
        line = text.count("\n", 0, macro.start()) + 1
        body = body.partition("//")[0].strip()
        own = known | set(re.findall(r"\w+", parameters))
        if statement := _STATEMENT.search(body):
            yield f"{line}: {name} holds a statement ({statement[0]}); make it a function"
        # The op_ macros of math/ name functions of the language.
        elif not name.startswith("op_"):
            for word in _VARIABLE.findall(body):
                if word not in own and not _LANGUAGE.fullmatch(word):
                    yield f"{line}: {name} uses its caller's `{word}`; pass it"


def check(folder: Path) -> list[str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    texts = {path: path.read_text(encoding="utf-8") for path in files}
    known = {name for text in texts.values() for name in _GLOBAL.findall(text)}
    return [
        f"{path}:{fault}"
        for path, text in texts.items()
        if path.parent.name != "dialect"
        for fault in faults(text, known)
    ]


if __name__ == "__main__":
    sys.exit("\n".join(check(SHADERS)) or None)
