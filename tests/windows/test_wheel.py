"""The installed wheel, in Python for Windows. Every path has a space and other scripts in it."""

import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pillow_heif
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import bundles
import litegpu
from bench import loops, networks
from bench.to_tflite import to_tflite
from compiled import CompiledRunner
from litegpu.runner import Cpu, Runner
from published import assert_whole, five_calls
from streams import streaming_convolution
from support import ROOT, STRICT, assert_right, floats, partitions, small_convnet

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="scripts/test windows runs these")
on_both_backends = pytest.mark.parametrize("backend", ["vulkan", "opencl"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "Мои 写真"
    folder.mkdir()
    (folder / "model.tflite").write_bytes(small_convnet())
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LOCALAPPDATA", str(folder))
    monkeypatch.setenv("LITEGPU_OPTIONS", "device=any placement=all fallback=error")
    return folder


def command(*words, status=0):
    program = Path(sys.executable).with_name("litegpu.exe")
    done = subprocess.run([program, *words], input="", capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stdout


@on_both_backends
def test_the_readmes_example_runs_through_both_interfaces(backend, monkeypatch):
    monkeypatch.setenv("LITEGPU_OPTIONS", f"{os.environ['LITEGPU_OPTIONS']} backend={backend}")
    names, readme = {}, (ROOT / "README.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], names)
    interpreter, model, image = names["interpreter"], names["model"], floats(1, 8, 8, 3)
    (wanted,) = Runner(small_convnet(), cpu=Cpu.REFERENCE)([image])

    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
    interpreter.invoke()
    actual = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(actual, wanted, 1e-5)
    assert litegpu.report(interpreter._delegates[0])["subgraphs"][0]["partitions"]

    ins, outs = model.create_input_buffers(0), model.create_output_buffers(0)
    ins[0].write(image)
    model.run_by_index(0, ins, outs)
    np.testing.assert_allclose(outs[0].read(wanted.size, np.float32), wanted[0], 1e-5)
    assert litegpu.report(model._environment.delegate)["resident_copied_in_bytes"] == image.nbytes


MODELS = {
    "mobilenet_v2": lambda: to_tflite(networks.mobilenet_v2()),
    "lstm_loop": lambda: loops.lstm(100, 2, 5, 8),
    "stream": streaming_convolution,
}


@on_both_backends
@pytest.mark.parametrize("model", MODELS)
def test_a_model_is_whole_and_right(backend, model):
    content = MODELS[model]()
    runner = Runner(content, litegpu.load_delegate(backend=backend))
    assert_right(content, runner, five_calls(runner))
    assert_whole(runner)


def test_a_loop_is_whole_from_a_file_too():
    Path("loop.tflite").write_bytes(loops.lstm(9, 1, 3, 4))
    delegate = litegpu.load_delegate()
    interpreter = Interpreter("loop.tflite", experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    assert_whole(SimpleNamespace(delegate=delegate))


@on_both_backends
def test_a_language_model_is_whole_and_right(backend, folder):
    # Wine 8 cannot load the tokenizers package.
    model = str(folder / bundles.write_bundle(pieces=bundles.sentence_pieces()))
    flags = ["--prompt=Hello", "--max-tokens=20", f"--backend={backend}", "--json"]
    result = command("generate", model, *flags)
    assert result["tokens"] == bundles.greedy(result["prompt_tokens"], 20)
    assert re.match(r"(\d+) of \1 nodes on the device", result["placement"])


def test_two_environments_keep_their_options():
    environments = [litegpu.environment(backend=name) for name in ("vulkan", "opencl")]
    for environment in environments:
        runner = CompiledRunner(small_convnet(), environment, None)
        assert_right(small_convnet(), runner)
        assert len(partitions(runner)) == 1


def test_outputs_are_resized_on_threads_that_then_end():
    content, results = small_convnet((-1, 8, 8, 3)), {}

    def work(batch):
        runner = Runner(content, litegpu.load_delegate(**STRICT))
        results[batch] = runner([floats(batch, 8, 8, 3)])
        # A long message, in the thread's own storage.
        with contextlib.suppress(litegpu.LitegpuError):
            litegpu.load_delegate(backend="none such" * 99)

    for batch in (1, 2, 3):
        thread = threading.Thread(target=work, args=[batch])
        thread.start()
        thread.join()
        wanted = Runner(content, cpu=Cpu.REFERENCE)([floats(batch, 8, 8, 3)])
        np.testing.assert_allclose(results[batch], wanted, 1e-5)


@on_both_backends
def test_programs_are_kept_in_local_app_data(backend, folder):
    def entries():
        command("verify", str(folder / "model.tflite"), f"--backend={backend}")
        return {file: file.stat().st_ino for file in folder.glob("litegpu/programs/*")}

    assert entries() == entries() != {}


def test_a_folder_that_others_can_write_to_is_no_cache(folder):
    programs = folder / "litegpu/programs"
    programs.mkdir(parents=True)
    descriptor, security = ctypes.c_void_p(), ctypes.windll.advapi32
    security.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        "D:(A;OICI;FA;;;WD)", 1, ctypes.byref(descriptor), None
    )
    assert security.SetFileSecurityW(str(programs), 4, descriptor)
    command("verify", "model.tflite")
    assert not any(programs.iterdir())


def test_tuning_results_go_out_and_come_back(folder, monkeypatch):
    monkeypatch.setenv("LITEGPU_OPTIONS", f'device=any cache_dir="{folder / "кэш 1"}"')
    command("tune", "--import", str(ROOT / "tests/data/tuning_format_1_pocl.json"))
    command("tune", "--export", str(folder / "结果.json"))
    assert (folder / "结果.json").read_bytes() == (folder / "кэш 1/tuning.json").read_bytes()


def test_the_readmes_commands(folder):
    (folder / "photos").mkdir()
    pillow_heif.register_heif_opener()
    for name in ("кот.png", "猫.heic"):
        Image.new("RGB", (64, 64), "red").save(folder / "photos" / name)
    Path("labels.txt").write_text("\n".join(f"été {i}" for i in range(16)), "utf-8")
    assert "vulkan" in command("devices").lower()
    assert (
        command("run", "model.tflite", "photos\\", "--labels=labels.txt", "--save=out\\").count(
            "été"
        )
        == 2
    )
    assert sorted(file.name for file in Path("out").iterdir()) == ["кот.png", "猫.png"]
    assert "3 of 3 nodes" in command("explain", "model.tflite")
    assert "XNNPACK" in command("bench", "model.tflite")
    command("tune", "model.tflite", "--budget=20")


@on_both_backends
def test_quick_conformance(backend, folder):
    every, results = os.environ.get("LITEGPU_EVERY", "1"), folder / "结果.json"
    flags = [f"--backend={backend}", "--quick", f"--every={every}", f"--json={results}"]
    command("conformance", *flags)
    whole = json.loads(results.read_bytes())
    assert len(whole["cases"]) == whole["coverage"]["selected"]


def test_conformance_goes_on_after_a_case_that_hangs(folder):
    Path("случаи.txt").write_text(
        "BATCH_MATMUL f32[3000,3000] f32[3000,3000] -> f32\nNEG f32[3] -> f32"
    )
    text = command("conformance", "--cases=случаи.txt", "--jobs=1", "--timeout=4", status=1)
    assert "it hung for 4 s" in text and "ran 2 of 2" in text
