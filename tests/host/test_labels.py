"""Each form of labels file gives the clean file's names, or a message with its name and fault."""

import json

import pytest

from litegpu import LitegpuError
from litegpu.labels import Labels

NAMES = ["background", "tench, Tinca tinca", "Egyptian cat", "cougar", "café"]
CLEAN = "\n".join(NAMES) + "\n"


def numbered(form, start=0):
    return "".join(form.format(i, name) + "\n" for i, name in enumerate(NAMES, start))


def names(text, count=5):
    data = text if isinstance(text, bytes) else text.encode()
    return Labels.parse(data, "'labels.txt'").for_classes(count)


SAME = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "padded": CLEAN.replace("\n", " \t\n  "),
    "blank first": "\n" + CLEAN,
    "blank inside": CLEAN.replace("cat\n", "cat\n\n"),
    "blank last": CLEAN + "\n\n",
    "double spaced": CLEAN.replace("\n", "\n\n"),
    "no background": CLEAN.removeprefix("background\n"),
    "coral": numbered("{}  {}"),
    "aligned": numbered("{:4} {}"),
    "colons": numbered("{}:{}"),
    "tabs": numbered("{}\t{}"),
    "csv": "index,name\n" + numbered('{},"{}"'),
    "spreadsheet": numbered("{}.0;{}").replace(" ", "\N{NO-BREAK SPACE}"),
    "from one": numbered("{}. {}", 1),
    "shuffled": "".join(reversed(numbered("{} {}").splitlines(keepends=True))),
    "python": "{" + numbered("{}: {!r},").rstrip(",\n") + "}",
    "python on one line": str(dict(enumerate(NAMES))),
    "python list": str(NAMES),
    "ultralytics": str({"task": "detect", "nms": False, "names": dict(enumerate(NAMES))}),
    "yamnet": "index,mid,display_name\r\n" + numbered('{0},/m/0{0}x,"{1}"'),
    "table with a title": "Classes\n\nName;Colour;ID\n" + numbered("{1};red;{0}") + ";;\n",
    "table of tabs": "id\tlabel\tcount\n" + numbered("{}\t{}\t7"),
    "json list": json.dumps(NAMES),
    "json by index": json.dumps(dict(enumerate(NAMES)), indent=1),
    "keras": json.dumps({i: [f"n{i}", name] for i, name in enumerate(NAMES)}),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_names(form):
    assert names(SAME[form]) == dict(enumerate(NAMES))


@pytest.mark.parametrize(
    ("text", "count", "expected"),
    [
        ("???\ncat\ndog", 2, {0: "cat", 1: "dog"}),
        ("???\ncat\n\ndog", 2, {0: "cat", 1: "dog"}),
        ("0 person\n1 bicycle\n4 bus", 6, {0: "person", 1: "bicycle", 4: "bus"}),
        ("0 person\n1 bicycle\n2 brush", 2, {0: "person", 1: "bicycle", 2: "brush"}),
        ("person\n\n\nbus", 4, {0: "person", 3: "bus"}),
        ("background\n\nbus", 3, {0: "background", 2: "bus"}),
        ("7\n5\n3", 3, {0: "7", 1: "5", 2: "3"}),
        ("1 euro\n2 euro", 2, {0: "1 euro", 1: "2 euro"}),
        ("[noise]\nyes", 2, {0: "[noise]", 1: "yes"}),
        ("a\x0cb\nc\u2028d", 2, {0: "a\x0cb", 1: "c\u2028d"}),
    ],
)
def test_gaps_backgrounds_and_names_that_look_like_syntax(text, count, expected):
    assert names(text, count) == expected


@pytest.mark.parametrize(
    ("text", "count", "cause"),
    [
        (CLEAN.encode("cp1252"), 5, "UTF-8"),
        (CLEAN.encode("utf-16"), 5, "UTF-8"),
        ("a\nb".encode("utf-16-le"), 2, "UTF-8"),
        ("\n \n", 5, "no labels"),
        (CLEAN, 9, "5 labels, but the model has 9"),
        (CLEAN, 6, "5 labels, but the model has 6"),
        ("cat\ndog\nbus", 2, "3 labels, but the model has 2"),
        ("cat\n\ndog", 3, "line 2 .* is blank"),
        ("cat\n\ndog", None, "line 2 .* is blank"),
        ("0 cat\n1 dog\n1 bus", 3, "line 3 .* repeats"),
        ("0 cat\n1 dog\nbus", 3, "line 3 .* no index"),
        ("name,index\ncat,0\ndog,1", 3, "an index, then a name"),
        ("0 cat\n900 dog", 2, "901 labels"),
        ('["cat", ', 2, "not JSON"),
        ("0,/m/09x0r,Speech\n1,/m/0ytgt,Shout", 2, "several columns"),
        ("index,mid,word\n0,/m/09x0r,Speech\n1,/m/0ytgt,Shout", 2, "several columns"),
        ("{0: 'cat', 1: open('x')}", 2, "not a Python literal"),
        ("{'names': 3}", 2, "names by index"),
        ('{"cat": 0}', 2, "names by index"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_name(text, count, cause):
    with pytest.raises(LitegpuError, match=cause) as refusal:
        names(text, count)
    assert "labels.txt" in str(refusal.value)
