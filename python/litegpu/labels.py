"""The names of a model's classes, from a file with one a line."""

import ast
import csv
import dataclasses
import json
import re
from pathlib import Path
from typing import Any

from litegpu._library import LitegpuError

_NUMBERED = re.compile(r"""[{"' ]*(\d{1,9})(?:\.0)?["']?(?:(?:\s*[:,;=|]|[.)]?\s)\s*(.*)|$)""")
_INDEX_HEADING = re.compile(r"""(^|[,;\t])["\s]*(id|index)["\s]*([,;\t]|$)""", re.IGNORECASE)
# The headings of a table's column of names, the likeliest first.
_NAME_HEADINGS = ("displayname", "label", "labelname", "classname", "name", "class", "category")
_JSON = re.compile(r'\s*[\[{]\s*"')
_PYTHON_LITERAL = re.compile(r"""\s*([\[{]\s*'|\{\s*\d+\s*:\s*["'])""")
_BACKGROUND = re.compile(r"[\W_]*(background|dummy|unlabell?ed|\?\?\?)[\W_]*", re.IGNORECASE)


@dataclasses.dataclass
class Labels:
    source: str
    # By the file's own numbers, or else by position among the lines that are not blank.
    names: dict[int, str]
    numbered: bool = False
    # The lines, counted from 0, that are blank and have a label after them.
    blanks: list[int] = dataclasses.field(default_factory=list)

    @classmethod
    def read(cls, path: str) -> "Labels":
        return cls.parse(Path(path).expanduser().read_bytes(), repr(path))

    @classmethod
    def parse(cls, data: bytes, source: str) -> "Labels":
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise LitegpuError(f"the labels in {source} are not UTF-8 text; save them as UTF-8")
        if (value := literal_in(text, f"the labels in {source}")) is not None:
            return cls.from_json(value, source)
        lines = [
            line.replace("\N{NO-BREAK SPACE}", " ").strip()
            for line in re.split("\r\n?|\n", text.rstrip())
        ]
        filled = {number: line for number, line in enumerate(lines) if line}
        if not filled:
            raise LitegpuError(f"there are no labels in {source}")
        filled = _without_other_columns(filled, source)
        if (names := _by_number(filled, source)) is not None:
            return cls(source, names, numbered=True)
        if _INDEX_HEADING.search(next(iter(filled.values()))):
            raise LitegpuError(f"the table in {source} needs an index, then a name, on each line")
        blanks = [number for number, line in enumerate(lines) if not line]
        return cls(source, dict(enumerate(filled.values())), blanks=blanks)

    @classmethod
    def from_json(cls, value: Any, source: str) -> "Labels":
        """A list of names, or names by index. Keras gives each as a code and a name."""
        if isinstance(value, dict) and "names" in value:  # As Ultralytics describes a model.
            value = value["names"]
        items = dict(enumerate(value)) if isinstance(value, list) else value
        if (
            not items
            or not isinstance(items, dict)
            or not all(str(key).isdecimal() for key in items)
        ):
            raise LitegpuError(f"the labels in {source} are not a list, nor names by index")
        names = {
            int(key): str(name[-1] if name and isinstance(name, list) else name)
            for key, name in items.items()
        }
        return cls(source, names, numbered=not isinstance(value, list))

    def for_classes(self, count: int | None) -> dict[int, str]:
        """The names by class, for a model with `count` classes, if that is known.

        Lists and models differ in whether class 0 is the background.
        """
        names = self._with_gaps() if self._blanks_are_gaps(count) else self.names
        if count is None:
            return names
        length = max(names) + 1
        has_background = bool(_BACKGROUND.fullmatch(names.get(0, "background")))
        if length == count + 1 and has_background:
            return {index - 1: name for index, name in names.items() if index > 0}
        if length == len(names) == count - 1 and not has_background:
            return {0: "background"} | {index + 1: name for index, name in names.items()}
        # A numbered list may leave classes out, and a widely copied one for COCO has one too many.
        if length == count or (self.numbered and length <= count + 1):
            return names
        raise LitegpuError(f"{self.source} has {length} labels, but the model has {count} classes")

    def _with_gaps(self) -> dict[int, str]:
        lines = sorted(set(range(len(self.names) + len(self.blanks))) - set(self.blanks))
        return dict(zip(lines, self.names.values(), strict=True))

    def _blanks_are_gaps(self, count: int | None) -> bool:
        """Whether blank lines stand for classes with no name, or are only stray."""
        if not self.blanks or count not in (None, len(self.names) + len(self.blanks)):
            return False
        if count is not None and (
            len(self.blanks) > 1 or self.blanks == [0] or _BACKGROUND.fullmatch(self.names[0])
        ):
            return True
        raise LitegpuError(
            f"line {self.blanks[0] + 1} of {self.source} is blank, and may or may not stand for a "
            "class; delete it, or write a name there"
        )


def literal_in(text: str, what: str) -> Any:
    """The list or table that a text holds, as JSON or as Python prints it; or else None."""
    try:
        if _JSON.match(text):
            return json.loads(text)
        return ast.literal_eval(text.strip()) if _PYTHON_LITERAL.match(text) else None
    except (ValueError, SyntaxError, TypeError, RecursionError) as error:
        kind = "JSON" if _JSON.match(text) else "a Python literal"
        raise LitegpuError(f"{what} are not {kind}: {error}") from None


def _without_other_columns(lines: dict[int, str], source: str) -> dict[int, str]:
    """A table of three or more columns becomes lines of an index and a name. Others stay."""
    for delimiter in ",;\t":
        try:
            rows = {n: next(csv.reader([line], delimiter=delimiter)) for n, line in lines.items()}
        except csv.Error as error:
            raise LitegpuError(f"the labels in {source} cannot be read: {error}") from None
        wide = {n: row for n, row in rows.items() if sum(bool(cell.strip()) for cell in row) > 2}
        for start, row in list(wide.items())[:1]:
            heading = [re.sub(r"[\W_]", "", cell).lower() for cell in row]
            index = next((heading.index(one) for one in ("index", "id") if one in heading), None)
            name = next((heading.index(one) for one in _NAME_HEADINGS if one in heading), None)
            if index is not None and name is not None:
                below = {n: row + [""] * len(heading) for n, row in rows.items() if n > start}
                return {n: f"{row[index]}\t{row[name]}" for n, row in below.items()} or lines
        numbered = {n for n, row in rows.items() if re.fullmatch(r"\d+(\.0)?", row[0].strip())}
        if len(numbered) > len(rows) / 2 and numbered <= wide.keys():
            raise LitegpuError(
                f"the table in {source} has several columns; give it a first line that calls one "
                "`index` and one `name`"
            )
    return lines


def _by_number(lines: dict[int, str], source: str) -> dict[int, str] | None:
    """None if the lines do not start with their indices."""
    matches = {number: _NUMBERED.fullmatch(line) for number, line in lines.items()}
    # Names such as "1 star" and "2 stars" only look numbered.
    if len({match[2] for match in matches.values() if match and match[2]}) <= len(lines) / 2:
        return None
    names: dict[int, str] = {}
    for number, match in matches.items():
        where = f"line {number + 1} of {source}"
        if match is None:
            is_heading = not names
            if is_heading or lines[number].startswith("#") or not re.search(r"\w", lines[number]):
                continue
            raise LitegpuError(f"{where} has no index, and the other lines have")
        if int(match[1]) in names:
            raise LitegpuError(f"{where} repeats the index {match[1]}")
        names[int(match[1])] = (match[2] or "").strip("\t \"',;}")
    return names
