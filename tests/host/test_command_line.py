import json
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from litegpu import cli
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import python, small_convnet

AWKWARD = "a\"b'\n*/ [bold]<x>\x1b[31m:0:1"
VULKAN = ["--backend=vulkan", "--device=any"]


@pytest.fixture
def litegpu(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.tflite").write_bytes(small_convnet())

    def run(*words, status=0):
        assert cli.main(list(words)) == status
        out, err = capfd.readouterr()
        return json.loads(out) if "--json" in words else err if status == 2 else out

    return run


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
        ("run m.tflite --input x.npy", "[1, 8, 8, 3], but [2, 2]"),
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
    (line,) = (line for line in error.splitlines() if not line.startswith("INFO"))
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
