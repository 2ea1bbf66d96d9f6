"""The examples and links of the README and the docs.

Examples run on lavapipe, in a folder that has the files which they name.
"""

import contextlib
import dataclasses
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tiny_llama
from bench.compilers.places import TOOLS
from bench.llama_tflite import to_tflite
from bench.loops import lstm
from bundles import write_bundle
from litegpu import cli
from streams import Stateful
from support import BUILD, ROOT, SHARED, floats, python, small_convnet
from test_sound import tone, write_sound

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLISHED = {
    "deeplabv3.tflite": "models/deeplabv3_mnv2_dm05_uint8.tflite",
    "ssd_mobilenet_v1.tflite": "models/ssd_mobilenet_v1_coco_uint8.tflite",
    "okay_nabu.tflite": "models/microwakeword_okay_nabu_v2.tflite",
    "cat.png": "inputs/cat.png",
}
SLOW = re.compile(r"--quick|--deadline|litegpu tune|--profile --trace|deeplabv3|-m bench\b|\.venv/")
# These would change the machine or the checkout, run the tests within the tests, or need a program
# or a model that is not here. Only the scripts and flags that they name are checked.
CANNOT_RUN = re.compile(
    r"scripts/|pip install|^source |^cmake |field-kit/|pytest|^benchmark_model|litert_torch"
    r"|map_long|softsign|whisper_tiny|^python -m bench\.language"
)
# What the fragments of C++ take for granted.
CPP_CONTEXT = """
#include <iostream>
#include "litegpu/litegpu.hpp"
struct {
  void ModifyGraphWithDelegate(TfLiteDelegate*);
  void SetBufferHandle(int tensor, int handle, TfLiteDelegate*);
  void SetAllowBufferHandleOutput(bool);
}* interpreter;
void *context, *device_id, *frame;
int input, bytes;
"""


@dataclasses.dataclass
class Example:
    page: Path
    line: int
    language: str
    text: str


def examples(*languages):
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for found in re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
            if not languages or found[1] in languages:
                line = text.count("\n", 0, found.start()) + 1
                yield Example(page, line, found[1], textwrap.dedent(found[2]))


def each(*languages, slow=lambda example: False):
    return [
        pytest.param(
            example,
            id=f"{example.page.stem}:{example.line}",
            marks=[pytest.mark.extended] if slow(example) else [],
        )
        for example in examples(*languages)
    ]


def streaming_model():
    model = Stateful()
    model.initialize(total=floats(1, 160))
    total = model.op("ADD", model.read("total", [1, 160]), model.input([1, 160]))
    model.assign("total", total)
    return model.build(total, signature="listen")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with contextlib.chdir(folder):
        write_bundle(to_tflite(tiny_llama.TINY, cache=200, prefill=12))
    (folder / "m.litertlm").rename(folder / "model.litertlm")
    for name, content in {
        "model.tflite": small_convnet((1, 16, 16, 3)),
        "other.tflite": small_convnet(),
        "llama.tflite": tiny_llama.build(1),
        "lstm.tflite": lstm(5, 1, 4, 8),
        "streaming.tflite": streaming_model(),
    }.items():
        (folder / name).write_bytes(content)
    (folder / "out").mkdir()
    shutil.copyfile(folder / "model.litertlm", folder / "out/model.litertlm")
    (folder / "labels.txt").write_text("\n".join(f"class {i}" for i in range(16)))
    (folder / "voc_labels.txt").write_text("0 background\n8 cat\n20 screen\n")
    (folder / "photos").mkdir()
    for name in ("cat.png", "photos/1.png", "photos/2.jpg"):
        Image.fromarray(np.full((30, 40, 3), 99, np.uint8)).save(folder / name)
    write_sound(folder / "kitchen.wav", tone())
    for name, source in PUBLISHED.items():
        if (SHARED / source).exists():
            shutil.copyfile(SHARED / source, folder / name)
    for name, target in {"build": BUILD, ".venv": Path(sys.prefix)}.items():
        (folder / name).symlink_to(target)
    return folder


@pytest.fixture(autouse=True)
def as_a_user(files, monkeypatch):
    monkeypatch.chdir(files)
    options = f"device=any backend=vulkan placement=all cache_dir={shlex.quote(str(files / 'c'))}"
    monkeypatch.setenv("LITEGPU_OPTIONS", options)
    # The drivers and compilers that examples use are found there. Programs go to `cache_dir`.
    monkeypatch.setenv("XDG_CACHE_HOME", str(TOOLS.parent))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}{os.pathsep}{ROOT / 'python'}")


def check_names(command):
    words = shlex.split(command, comments=True)
    for script in (word for word in words if word.startswith("scripts/")):
        source = (ROOT / script).read_text(encoding="utf-8")
        flags = words[words.index(script) + 1 : words.index("&&") if "&&" in words else None]
        assert all(flag in source for flag in flags if flag.startswith("--")), command


def run(commands, capfd):
    """Gives what they print."""
    for command in filter(CANNOT_RUN.search, commands):
        check_names(command)
    commands = [command for command in commands if not CANNOT_RUN.search(command)]
    if not commands:
        pytest.skip("it cannot run within the tests")
    for name in PUBLISHED:
        if name in " ".join(commands) and not Path(name).exists():
            pytest.skip("it needs a published model from ../shared")
    if all(re.fullmatch(r"litegpu (?!conformance)[^|<>$]*", command) for command in commands):
        # In this process, which saves Python's start for each. `conformance` would replace it.
        for command in commands:
            assert cli.main(shlex.split(command, comments=True)[1:]) == 0, capfd.readouterr()
    else:
        subprocess.run(["bash", "-ec", "\n".join(commands)], check=True, stdin=subprocess.DEVNULL)
    printed = capfd.readouterr()
    assert "models run on the CPU" not in printed.err
    return printed.out


@pytest.mark.parametrize("example", each("sh", slow=lambda example: SLOW.search(example.text)))
def test_commands(example, capfd):
    run(example.text.replace("\\\n", "").splitlines(), capfd)


def without_figures(text):
    return [" ".join(re.sub(r"\d[\d.]*", "#", line).split()) for line in text.splitlines()]


@pytest.mark.parametrize("example", each("console", slow=lambda example: ".tflite" in example.text))
def test_a_command_prints_what_is_shown(example, capfd):
    command, _, shown = example.text.removeprefix("$ ").partition("\n")
    printed = without_figures(run([command], capfd))
    # The others show another machine's devices, or a recording or a model that is not here.
    if re.search("deeplabv3|ssd_mobilenet", command):
        assert set(without_figures(shown)) - {"..."} <= set(printed)
    assert printed


def needs_another_package(example):
    return re.search(r"ultralytics|\btf\.", example.text)


@pytest.mark.parametrize("page", sorted({example.page.name for example in examples("python")}))
def test_the_python_of_a_page(page):
    found = [example for example in examples("python") if example.page.name == page]
    for example in found:
        compile(example.text, page, "exec")
    program = "\n".join(example.text for example in found if not needs_another_package(example))
    done = python("-c", program)
    assert done.returncode == 0 and " on the CPU" not in done.stderr, done.stderr


@pytest.mark.parametrize(
    "example", each("cpp", slow=lambda example: "OwnedDelegate" not in example.text)
)
def test_cpp_compiles(example):
    if "OwnedDelegate" in example.text:
        source = f"{CPP_CONTEXT}void Example() {{\n{example.text}}}"
    elif "#include" in example.text:
        source = example.text
    else:
        body = f"OpList rows = {{{example.text}}};" if example.text[0] == "{" else example.text
        declared = "absl::Status LowerSoftsign(NodeContext&);\nusing enum Opcode;"
        source = f'#include "delegate/ops/families.h"\nnamespace litegpu {{\n{declared}\n{body}}}'
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{ROOT}/include", "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize("example", each("json"))
def test_a_tuning_file_is_imported(example, tmp_path):
    (tmp_path / "shown.json").write_text(example.text, encoding="utf-8")
    words = ["tune", "--import", str(tmp_path / "shown.json"), "--cache-dir", str(tmp_path / "c")]
    assert cli.main(words) == 0
    stored = json.loads((tmp_path / "c/tuning.json").read_text(encoding="utf-8"))
    assert stored["devices"][0]["results"] == json.loads(example.text)["devices"][0]["results"]


def test_no_example_is_in_another_language():
    # The last four are a kernel, another program's settings, output, and diagrams or notation.
    known = {"sh", "console", "python", "cpp", "json", "c", "yaml", "text", ""}
    assert {example.language for example in examples()} <= known


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https:)(.*?)\)", text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in anchors, link
