"""A cache that is filled ahead of time, and then used by another user who cannot write to it."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from litegpu import profile, report
from support import delegate, floats, on_device, python, small_convnet

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it changes users")

# The checkout may lie where only root can read, so all is loaded before the user changes.
SERVICE = """
import ctypes, json, os, sys
import litegpu, support
content = support.small_convnet()
calls = [[support.floats(1, int(n), int(n), 3)] for n in sys.argv[3:]]
litegpu.devices()
library = ctypes.CDLL(str(support.BUILD / "liblitegpu.so"))
os.setgroups([]); os.setgid(65534); os.setuid(65534)
runner = support.on_device(content, sys.argv[1], cache_dir=sys.argv[2])
runner.allocate()
support.assert_right(content, runner, calls)
print(json.dumps(litegpu.report(runner.delegate)))
"""


@pytest.fixture
def image():
    """A folder that every user can reach."""
    folder = Path(tempfile.mkdtemp(prefix="litegpu-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def tuning_file(**changes):
    """A result for the convolution of `small_convnet` on this device, which is no default."""
    device = report(delegate("vulkan"))["device"]
    key = {name: device[name] for name in ("backend", "class", "name", "driver")}
    result = {"problem": "convolution 1x3x3 stride 1x1x1, float32, float constant"}
    result |= {"sizes": [8, 8, 3, 16], "variant": "gemm_register", "parameters": {"width": 4}}
    key |= {
        "vendor": device["vendor_id"],
        "results": [result | {"microseconds": 1, "finished": True}],
    }
    Path("tuned.json").write_text(json.dumps({"format": 2, "devices": [key | changes]}))
    return "tuned.json"


def serve(backend, cache, *sides):
    scratch = cache.parent / "scratch"
    scratch.mkdir(exist_ok=True)
    scratch.chmod(0o777)
    # PoCL unpacks even a binary into its folder, which it would make for root alone.
    done = python(
        "-c",
        SERVICE,
        backend,
        cache,
        *sides,
        XDG_CACHE_HOME=str(scratch),
        POCL_CACHE_DIR=str(scratch),
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), [line for line in done.stderr.splitlines() if "litegpu" in line]


def prepare(backend, cache, *flags):
    """In a process of its own, since a process checks a driver only once."""
    words = ["prepare", "m.tflite", "--json", "--device=any", "--placement=all", *flags]
    done = python("-m", "litegpu", *words, f"--backend={backend}", f"--cache-dir={cache}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["models"][0]


@needs_root
def test_another_user_compiles_nothing_and_gets_the_tuned_kernels(litegpu, image, umask):
    cache = image / "cache"
    flags = ["--backend=vulkan", f"--cache-dir={cache}"]
    litegpu("tune", "--import", tuning_file(), *flags)
    prepared = prepare("vulkan", cache)
    assert prepared["programs_compiled"] > 0 == prepared["programs_loaded"]
    state, warnings = serve("vulkan", cache, 8)
    assert (state["programs_compiled"], warnings) == (0, [])
    assert state["programs_loaded"] == prepared["programs_compiled"]
    first = profile.dispatches(state)[0]
    assert (first["kernel"], first["tuning"]) == ("gemm_register", "tuned")

    cache.joinpath("programs").chmod(0o700)
    state, warnings = serve("vulkan", cache, 8)
    assert state["programs_loaded"] == 0
    assert len(warnings) == 1 and "programs: Permission denied" in warnings[0]


@needs_root
@pytest.mark.parametrize("backend", ["vulkan", pytest.param("opencl", marks=pytest.mark.extended)])
def test_two_sizes_prepare_for_all(litegpu, image, umask, backend):
    prepare(backend, image / "cache", "--shape=1x16x16x3", "--shape=image=1x24x20x3")
    state, warnings = serve(backend, image / "cache", 21, 12, 16, 9)
    assert (state["programs_compiled"], warnings) == (0, [])


@pytest.mark.parametrize(
    ("mask", "mode"), [(0o022, 0o644), (0o027, 0o640), (0o077, 0o600), (0, 0o644)]
)
def test_files_honour_the_umask(litegpu, umask, mask, mode):
    source = tuning_file()
    umask(mask)
    litegpu("tune", "--import", source, "--export=out.json", "--backend=vulkan", "--cache-dir=c")
    assert {Path(name).stat().st_mode & 0o777 for name in ("out.json", "c/tuning.json")} == {mode}
    assert Path("c/programs").stat().st_mode & 0o666 == mode


def test_a_folder_that_others_can_write_to_is_passed_over_with_one_line(litegpu, capfd):
    Path("c/programs").mkdir(parents=True)
    Path("c/programs").chmod(0o777)
    on_device(small_convnet(), "vulkan", cache_dir="c")([floats(1, 8, 8, 3)])
    assert capfd.readouterr().err.count("only this user or root can write to") == 1
    assert not list(Path("c/programs").iterdir())
    flags = ["--device=any", "--backend=vulkan", "--cache-dir=c"]
    assert "cannot be filled" in litegpu("prepare", "m.tflite", *flags, status=2)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--shape=1x8", "has 4 axes"),
        ("--shape=picture=1x8x8x3", "inputs are ['image']"),
        ("--shape=1x8x8x3,1x8x8x3", "inputs are ['image']"),
        ("--shape=1x-8x8x3", "not of the form"),
        ("--cache-dir=none", "needs a cache_dir"),
    ],
)
def test_prepare_names_a_mistake(litegpu, flag, words):
    assert words in litegpu(
        "prepare", "m.tflite", "--device=any", "--backend=vulkan", flag, status=2
    )


@pytest.mark.parametrize(
    ("changes", "words", "choice"),
    [
        ({}, "1 for this device and driver, 0 that it can borrow, 0 that", "1 tuned"),
        ({"driver": "older"}, "0 for this device and driver, 1 that it can borrow, 0", "0 tuned"),
        ({"backend": "opencl"}, "0 that it can borrow, 1 that do not fit", "0 tuned"),
    ],
)
def test_an_import_says_how_many_results_fit(litegpu, changes, words, choice):
    source = tuning_file(**changes)
    assert words in litegpu("tune", "--import", source, "--backend=vulkan")
    flags = ["m.tflite", "--backend=vulkan", "--placement=all"]
    assert f"Kernel choices: {choice}" in litegpu("explain", *flags)
    first = profile.dispatches(litegpu("explain", *flags, "--json"))[0]
    assert (first["kernel"] == "gemm_register") == ("backend" not in changes)
    assert "driver" not in changes or first["tuning"] == "borrowed"


def test_an_import_of_an_unknown_backend_is_refused(litegpu):
    source = tuning_file(backend="metal")
    flags = ["--backend=vulkan", "--cache-dir=c"]
    assert "unknown backend 'metal'" in litegpu("tune", "--import", source, *flags, status=2)
    assert not Path("c/tuning.json").exists()
