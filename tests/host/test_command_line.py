import functools
import json
import multiprocessing
import os
import signal
import sys
import types
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from litegpu import cli, model_file, report
from litegpu.cli import bench, tune
from litegpu.cli.arguments import delegate_of
from litegpu.cli.time_limit import results_in_time
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import ROOT, floats, on_device, python, small_convnet

AWKWARD = "a\"b'\n*/ [bold]<x>\x1b[31m:0:1"
VULKAN = ["--backend=vulkan", "--device=any"]


def test_devices(litegpu):
    assert {d["backend"] for d in litegpu("devices", "--json")["devices"]} == {"vulkan", "opencl"}


def test_run_reads_arrays_and_images_and_saves(litegpu, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    image = ((pixels - 127.5) / 127.5)[None]
    (expected,) = Runner(small_convnet(), cpu=Cpu.REFERENCE)([image.astype(np.float32)])
    Image.fromarray(pixels).convert("RGBA").save("x.png")
    np.save("x.npy", np.asfortranarray(image))
    np.savez("x.npz", image=image)
    (tmp_path / "labels").write_text("".join(f"l{i}\r\n" for i in range(16)), "utf-8-sig")
    for file in ("x.png", "x.npy", "x.npz", "image=x.npy"):
        result = litegpu(
            "run", "m.tflite", *VULKAN, "--input", file, "--save=y.npz", "--labels=labels", "--json"
        )
        np.testing.assert_allclose(*np.load("y.npz").values(), expected, atol=1e-5)
        assert result["top"][0]["label"] == f"l{expected.argmax()}"


@pytest.mark.parametrize(
    ("reference", "index"), [("a:b", 1), ("a:b:0", 1), ("a:b:1", 2), ("2", 2), ("second", 2)]
)
def test_run_takes_any_tensor(litegpu, tmp_path, reference, index):
    model = ModelBuilder()
    tensors = [model.input([4]), model.tensor([2], name="a:b"), model.tensor([2], name="second")]
    model.node("SPLIT", [np.int32(0), tensors[0]], tensors[1:], num_splits=2)
    (tmp_path / "m.tflite").write_bytes(model.build(model.op("ADD", *tensors[1:])))
    np.save("x.npy", np.arange(4))
    result = litegpu("run", "m.tflite", *VULKAN, "--input=x.npy", "--output", reference, "--json")
    assert result["outputs"][0]["first_values"] == [2 * index - 2, 2 * index - 1]


def test_explain_verify_and_bench(litegpu, tmp_path):
    assert "3 of 3 nodes" in litegpu("explain", "m.tflite", *VULKAN, "--node-data=nodes.json")
    assert len(json.loads((tmp_path / "nodes.json").read_text())["results"]) == 3
    assert litegpu("verify", "m.tflite", *VULKAN, "--json")["right"]
    text = litegpu(
        "bench", "m.tflite", "--backend=opencl", "--seconds=0.01", "--profile", "--trace=t.json"
    )
    assert all(word in text for word in ("XNNPACK", "GFLOP/s", "CONV_2D#0 RELU#1"))
    assert [e["ph"] for e in json.loads((tmp_path / "t.json").read_text())["traceEvents"]] == [
        "X"
    ] * 2
    *rows, total = (line.split() for line in text.splitlines() if "%" in line)
    times, shares = ([float(row[i].rstrip("%")) for row in rows] for i in (0, 1))
    assert times == sorted(times, reverse=True) and len(times) > 1
    assert sum(shares) == pytest.approx(100, abs=0.5)
    assert float(total[0]) == pytest.approx(sum(times), abs=0.5) and "total" in total


@pytest.mark.parametrize(
    ("ours", "words"),
    [(57.2, "CPU wins: litegpu is 57\u00d7 slower"), (0.4, "2.5\u00d7 faster"), (1.04, "about as")],
)
def test_bench_says_who_wins(ours, words):
    assert words in bench.outcome(ours, 1)


@pytest.mark.parametrize(
    ("changed", "after", "words"),
    [(0, 70, "no kernel changed; 64"), (2, 62, "no measurable gain"), (2, 50, "64.000 -> 50.000")],
)
def test_tune_prints_no_noise_as_a_gain(changed, after, words):
    outcome = {"dispatches_changed": changed, "milliseconds": {"before": 64, "after": after}}
    assert words in tune.outcome_text(outcome | {"searched": True})


def one_result_and_then(ending):
    yield "first"
    ending()


def test_work_that_hangs_is_ended_with_its_time():
    work, left = functools.partial(one_result_and_then, signal.pause), [0, 600]
    assert list(results_in_time(work, left.pop)) == ["first"]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (functools.partial(int, "x"), "invalid literal"),
        (functools.partial(os._exit, 3), "status 3"),
    ],
)
def test_work_that_fails_is_not_taken_for_slow(ending, words):
    with pytest.raises(ValueError, match=words):
        list(results_in_time(functools.partial(one_result_and_then, ending), lambda: 600))


def tune_in_this_process(monkeypatch):
    monkeypatch.setattr(tune, "results_in_time", lambda work, _: work())


def test_tune_says_whether_another_run_would_go_on(litegpu, tmp_path, capfd, monkeypatch):
    model = ModelBuilder()
    content = model.build(model.op("NEG", model.input([64])))
    (tmp_path / "m.tflite").write_bytes(content)
    hurried = on_device(content, "vulkan", tuning="search", tuning_seconds="1e-9")
    hurried.allocate()
    assert report(hurried.delegate)["unfinished_searches"] == 1
    text = litegpu("tune", "m.tflite", *VULKAN, "--budget=0.001")
    assert "larger budget" in text and "Another run goes on" in text
    tune_in_this_process(monkeypatch)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert cli.main(["tune", "m.tflite", *VULKAN, "--budget=3000"]) == 0
    out, err = capfd.readouterr()
    assert "The search is finished" in out and "ops finished" in err


def test_tune_shares_its_budget_among_signatures(litegpu, tmp_path, monkeypatch):
    """On a clock of its own, by which the first signature needs a second and the others all."""
    first = ModelBuilder()
    for name, model in (("a", first), ("b", ModelBuilder(first)), ("c", ModelBuilder(first))):
        model.finish(model.op("NEG", model.input([4])), signature=name)
    (tmp_path / "m.tflite").write_bytes(model_file.pack(first.model))
    searches = []

    def search(arguments, tuning_seconds=None, **options):
        if tuning_seconds:
            searches.append(float(tuning_seconds) if searches else 1)
        return delegate_of(arguments, **options | {"tuning": "off"})

    tune_in_this_process(monkeypatch)
    monkeypatch.setattr(tune, "delegate_of", search)
    monkeypatch.setattr(tune, "time", types.SimpleNamespace(perf_counter=lambda: sum(searches)))
    litegpu("tune", "m.tflite", *VULKAN, "--budget=100")
    assert searches == pytest.approx([1, 49, 49], abs=1)


def decoder(layers):
    """Two signatures with a cache and a node for the CPU in each layer."""
    first = ModelBuilder()
    for name, model in (("prefill", first), ("decode", ModelBuilder(first))):
        x, caches = model.input([1, 8]), []
        for layer in range(layers):
            caches.append(model.op("ADD", model.input([31250, 8]), x))
            x = model.op("FULLY_CONNECTED", x, floats(8, 8, seed=layer), None)
            x = model.op("CAST", model.op("CAST", x, dtype="float64"))
        model.finish(x, *caches, signature=name)
    return model_file.pack(first.model)


def test_explain_does_not_grow_with_the_layers(litegpu, tmp_path):
    lines = {}
    for layers in (3, 30):
        (tmp_path / "m.tflite").write_bytes(decoder(layers))
        text = litegpu("explain", "m.tflite", "--target=h100", "--placement=all")
        lines[layers] = len(text.splitlines())
        assert all(f"Signature {name}" in text for name in ("prefill", "decode"))
        assert text.count(f"{layers}.00 MB to the device, {layers}.00 MB back") == 2
        assert text.count(f"On the CPU, {layers} nodes (CAST)") == 4
    assert lines[3] == lines[30] <= 60
    listed = litegpu("explain", "m.tflite", "--target=h100", "--placement=all", "--all")
    assert listed.count("FULLY_CONNECTED#") == 60


def test_options_from_the_environment_win_over_a_commands_defaults(litegpu, monkeypatch):
    monkeypatch.setenv("LITEGPU_OPTIONS", "backend=vulkan Precision=FP16")
    assert litegpu("verify", "m.tflite", "--json")["outputs"][0]["limit"] == 2e-2
    assert (
        litegpu("verify", "m.tflite", "--precision=fp32", "--json")["outputs"][0]["limit"] == 1e-4
    )
    monkeypatch.setenv("LITEGPU_OPTIONS", "backend=vulkan device='none such'")
    assert "none such" in litegpu("verify", "m.tflite", status=2)


def test_progress_shows_on_a_terminal_and_a_pipe_stays_silent(litegpu, capfd, monkeypatch):
    piped = python("-m", "litegpu", "verify", "m.tflite", *VULKAN, "--cache-dir=none")
    assert (piped.returncode, piped.stderr) == (0, "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert cli.main(["verify", "m.tflite", *VULKAN]) == 0
    shown = capfd.readouterr().err
    assert "compiling programs" in shown and "call 5 on the CPU" in shown
    assert shown.endswith("\r\x1b[K")


@pytest.mark.parametrize("profile", ["h100", "v3d"])
def test_explain_plans_for_a_gpu_with_no_driver(litegpu, tmp_path, backend, profile):
    result = python(
        *["-m", "litegpu", "explain", tmp_path / "m.tflite", "--json", "--dump", tmp_path / "out"],
        *[f"--backend={backend}", f"--target={profile}"],
        VK_ICD_FILENAMES=str(tmp_path / "absent"),
        OCL_ICD_VENDORS=str(tmp_path / "absent"),
    )
    state = json.loads(result.stdout)
    assert (state["device"]["backend"], state["failure"]) == (backend, None)
    (stage,) = state["subgraphs"][0]["partitions"][0]["stages"]
    assert stage["dispatches"]
    for dispatch in stage["dispatches"]:
        assert np.prod(dispatch["groups"]) * np.prod(dispatch["group_size"]) > 0
        mark = "__kernel" if backend == "opencl" else "#version"
        assert mark in Path(dispatch["source_file"]).read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run absent.tflite", "No such file"),
        ("run x.npy", "not a TFLite model"),
        ("run cut.tflite", "model"),
        ("run cut.tflite --output 1", "cut.tflite"),
        ("run m.tflite --labels x.npy", "UTF-8"),
        ("run m.tflite --input x.npy", "[1, 8, 8, 3], but 'x.npy' has [2, 2]"),
        ("run m.tflite --input cut.tflite", "image"),
        ("run m.tflite --save m.tflite", "overwrite"),
        ("run m.tflite --output nothing", "no tensor"),
        ("verify m.tflite --precision fp64", "fp32, fp16"),
        ("bench m.tflite --speed 3", "--speed"),
        ("bench m.tflite --device nothing --fallback cpu", "no node ran"),
        ("tune --import absent.json", "absent.json"),
    ],
)
def test_bad_input_gives_one_clear_line(litegpu, tmp_path, words, cause):
    np.save("x.npy", np.zeros((2, 2)))
    (tmp_path / "cut.tflite").write_bytes(small_convnet()[:100])
    error = litegpu(*words.split(), *VULKAN[:1], "--log=error", status=2)
    (line,) = error.splitlines()
    assert cause in line


def test_names_stay_text_and_never_reach_a_kernel(litegpu, tmp_path):
    model = ModelBuilder()
    x = model.op("NEG", model.input([4], name=AWKWARD))
    wide = model.op("CAST", x, dtype="float64")
    model.graph.tensors[wide].name = AWKWARD
    (tmp_path / "m.tflite").write_bytes(model.build(wide))
    for command in (["run"], ["verify"], ["explain", "--dump=sources"]):
        text = litegpu(*command, "m.tflite", *VULKAN, "--placement=all")
        assert "\\n*/ [bold]<x>" in text and "\x1b" not in text
    assert litegpu("run", "m.tflite", *VULKAN, "--json")["outputs"][0]["name"] == AWKWARD
    (source,) = (tmp_path / "sources").iterdir()
    assert "bold" not in source.read_text()


def test_the_version_is_the_headers_in_every_report(litegpu):
    header = (ROOT / "include/litegpu/litegpu.h").read_text()
    version = python("-c", "import litegpu; print(litegpu.__version__, end='')").stdout
    assert f'#define LITEGPU_VERSION "{version}"' in header
    assert python("-m", "litegpu", "--version").stdout == f"litegpu {version}\n"
    assert litegpu("devices", "--json")["version"] == version
    for command in ("run", "explain", "verify"):
        assert litegpu(command, "m.tflite", *VULKAN, "--json")["version"] == version


def test_conformance_reports_and_exit_statuses(tmp_path):
    def conformance(*flags):
        return python("-m", "litegpu", "conformance", "--backend=vulkan", *flags)

    assert conformance("--filter=logical_not", "--json", tmp_path / "r.json").returncode == 0
    assert json.loads((tmp_path / "r.json").read_text())["passed"] == 8
    failing = conformance("--case", "NEG f32[4] -> f32 @invalid", "--junit", tmp_path / "r.xml")
    assert failing.returncode == 1 and "--case 'NEG f32[4]" in failing.stdout
    assert ET.parse(tmp_path / "r.xml").getroot().get("failures") == "1"
    for flags in ("--filter=no such op", "--seed=x", "--device=nothing", "--bogus"):
        assert conformance(flags).returncode == 2


def test_a_path_in_the_environment_keeps_its_backslashes(litegpu, monkeypatch, tmp_path):
    monkeypatch.setenv("LITEGPU_OPTIONS", r"cache_dir=a\b#c backend=vulkan")
    litegpu("verify", "m.tflite")
    assert (tmp_path / r"a\b#c/programs").is_dir()
